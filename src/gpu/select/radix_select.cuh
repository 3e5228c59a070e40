#pragma once

// Radix selection in rows that several blocks share.

#include <cstdint>

#include "gpu/select/key_range.cuh"
#include "gpu/sort/rows.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

inline constexpr unsigned kSearchThreads = 512;

// The packs that a block loads at once.
template <class Word>
constexpr std::int64_t kStep = kSearchThreads * Batch<Word>::kPacks;

// Which part of which row a block has.
struct Share {
  __device__ Share(const Rows& rows, unsigned chunks)
      : block(rows.Block()),
        row(chunks == 1 ? block : static_cast<unsigned>(block) / chunks),
        chunk(static_cast<unsigned>(block - row * chunks)),
        chunks(chunks) {}

  std::int64_t block, row;  // Rows are shared only while they are few.
  unsigned chunk, chunks;
};

// Calls `visit(batch, pack_at)` for this thread's part of the row. Odd passes go backwards, and so
// begin with what the cache still holds.
template <class Word, class Visit>
__device__ __forceinline__ void ForEachBatch(const Row<Word>& row, const OrderOf<Word>& order,
                                             const Share& share, unsigned pass,
                                             const Visit& visit) {
  const std::int64_t stride = share.chunks * kStep<Word>;
  const std::int64_t last = (row.packs() - 1) / stride * stride;
  for (std::int64_t done = 0; done <= last; done += stride) {
    const auto pack_at =
        PacksFrom((pass % 2 == 0 ? done : last - done) + share.chunk * kStep<Word> + threadIdx.x,
                  kSearchThreads);
    visit(Batch<Word>(row, order, pack_at), pack_at);
  }
}

// What is known of a row.
template <class Key>
struct Finding {
  Bracket<Key, Long> bracket;
  Long inverted_index;  // Of the first key inside the bracket, or 0 while none was seen.
  unsigned arrived;
};

template <class Key>
struct Candidate {
  Long index;
  Key key;
};

// For each block, the elements of its part of the row that were inside an earlier bracket.
template <class Key>
struct Shortlists {
  static constexpr unsigned kNone = ~0U;

  Candidate<Key>* candidates;
  unsigned* lengths;
  unsigned capacity;
};

template <class Word>
class Search {
 public:
  using Key = KeyOf<Word>;

  // Unless it `narrows`, the caller sets the findings.
  Search(const SortProblem& ranking, core::Workspace& workspace, bool narrows = true);

  // How many blocks share a row.
  unsigned chunks() const { return chunks_; }
  Finding<Key>* findings(const core::Context& context) const { return findings_.In(context); }

  // Gives each row a bracket around `goal` that is tight for `room`.
  void Narrow(const core::Context& context, const Data& data, Goal goal, std::int64_t room) const;

  // Writes the first element inside each row's bracket to the outputs.
  void Find(const core::Context& context, const Data& data) const;

 private:
  Shortlists<Key> shortlists(const core::Context& context) const {
    return {candidates_.In(context), lengths_.In(context), capacity_};
  }

  Rows rows_;
  OrderOf<Word> order_;
  unsigned chunks_;
  unsigned capacity_;
  core::Workspace::Part<Candidate<Key>> candidates_;
  core::Workspace::Part<unsigned> lengths_;
  core::Workspace::Part<Finding<Key>> findings_;
  core::Workspace::Part<Census<Key, Long>> censuses_;  // Behind the findings, if rows are shared.
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
