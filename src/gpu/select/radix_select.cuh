#pragma once

// Radix select in rows that stay in global memory. radix_select.cu has the kernels.

#include <cstdint>

#include "gpu/select/key_range.cuh"
#include "gpu/select/quantile_query.cuh"
#include "gpu/sort/rows.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

inline constexpr unsigned kSelectThreads = 512;

// A row is held in the registers of one block if that needs at most this many threads.
inline constexpr unsigned kMaxBlockThreads = 1024;
template <class Word>
std::int64_t ThreadsToHold(std::int64_t length) {
  return math::CeilDiv(RowView<Word>::MaxPacks(length), kLogicalWarp * KeyBatch<Word>::kPacks) *
         kLogicalWarp;
}

// The packs that a block loads at once.
template <class Word>
constexpr std::int64_t kPacksPerBlock = kSelectThreads * KeyBatch<Word>::kPacks;

// This block's place in a grid that gives each row `chunks` blocks.
struct RowChunk {
  __device__ RowChunk(const DeviceRows& rows, unsigned chunks)
      : block(rows.Block()),
        row(chunks == 1 ? block : static_cast<unsigned>(block) / chunks),
        index(static_cast<unsigned>(block - row * chunks)),
        chunks(chunks) {}

  std::int64_t block, row;  // Only a few rows are ever split, so 32 bits serve to divide.
  unsigned index, chunks;
};

// Calls `visit(batch, pack_at)` for this thread's part of the row. A row's blocks stride through it
// together. Odd passes go backwards, and so begin with what L2 still holds. On an H200, that saves
// up to 6% of the time.
template <class Word, class Visit>
__device__ __forceinline__ void ForEachBatch(const RowView<Word>& row, const OrderOf<Word>& order,
                                             const RowChunk& chunk, unsigned pass,
                                             const Visit& visit) {
  const std::int64_t stride = chunk.chunks * kPacksPerBlock<Word>;
  const std::int64_t last = (row.packs() - 1) / stride * stride;
  for (std::int64_t done = 0; done <= last; done += stride) {
    const auto pack_at = PacksFrom(
        (pass % 2 == 0 ? done : last - done) + chunk.index * kPacksPerBlock<Word> + threadIdx.x,
        kSelectThreads);
    visit(KeyBatch<Word>(row, order, pack_at), pack_at);
  }
}

// Whether this block is the last of `blocks` to get here. That block sees what the others wrote
// before, and resets `arrived` to 0.
__device__ inline bool ArrivesLast(unsigned* arrived, unsigned blocks) {
  __shared__ bool is_last;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) {
    is_last = atomicAdd(arrived, 1U) == blocks - 1;
    if (is_last) *arrived = 0;
  }
  __syncthreads();
  if (is_last) __threadfence();
  return is_last;
}

// The state of one row, which passes from kernel to kernel.
template <class Key>
struct SelectState {
  KeyRange<Key, UInt64> range;
  UInt64 inverted_index;  // ~index of the first key in the range, or 0 while none was seen.
  unsigned arrived;       // The counter of `ArrivesLast`.
};

template <class Key>
struct Candidate {
  UInt64 index;
  Key key;
};

// For each block, the elements of its chunk that were in an earlier range. Its length is `kNone`
// while the block has no list, and must read the row.
template <class Key>
struct CandidateLists {
  static constexpr unsigned kNone = ~0U;

  Candidate<Key>* candidates;
  unsigned* lengths;
  unsigned capacity;
};

template <class Word>
class RadixSelect {
 public:
  using Key = KeyOf<Word>;

  // If `narrows` is false, the caller fills `states` itself, and uses only `WriteFirstInRange`.
  RadixSelect(const SortProblem& problem, core::Workspace& workspace, bool narrows = true);

  // How many blocks share a row.
  unsigned chunks() const { return chunks_; }
  SelectState<Key>* states(const core::Context& context) const { return states_.In(context); }
  CandidateLists<Key> candidate_lists(const core::Context& context) const {
    return {candidates_.In(context), lengths_.In(context), capacity_};
  }

  // Narrows each row's range around `query` until `IsResolved(max_kept)`.
  void Narrow(const core::Context& context, const Data& data, RankQuery query,
              std::int64_t max_kept) const {
    Narrow(context, data, query, max_kept, {}, {});
  }
  void Narrow(const core::Context& context, const Data& data, const QuantileQuery& quantile,
              QuantileScratch scratch) const {
    Narrow(context, data, QuantileRank(), 0, quantile, scratch);
  }

  // Writes the first element in each row's range, and its index, to the outputs.
  void WriteFirstInRange(const core::Context& context, const Data& data) const;

 private:
  void Narrow(const core::Context& context, const Data& data, RankQuery query,
              std::int64_t max_kept, const QuantileQuery& quantile, QuantileScratch scratch) const;

  DeviceRows rows_;
  OrderOf<Word> order_;
  unsigned chunks_;
  unsigned capacity_;
  core::Workspace::Part<Candidate<Key>> candidates_;
  core::Workspace::Part<unsigned> lengths_;
  core::Workspace::Part<SelectState<Key>> states_;
  // These must follow `states_`, as one memset clears both. They are empty unless rows are split.
  core::Workspace::Part<Histogram<Key, UInt64>> histograms_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
