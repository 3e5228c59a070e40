#pragma once

// A block's view of a row that has been summarized. Its passes take a bound on the keys, and read
// only the groups whose maxima lie within it. All threads of the block call every method.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <new>

#include "gpu/primitives/record.cuh"
#include "gpu/primitives/warp.cuh"
#include "gpu/sampling/block_cdf.cuh"
#include "gpu/sampling/list_scanner.cuh"
#include "gpu/sampling/row_barrier.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {

// In device code, nvcc 13.0 silently compiles `std::bit_width` of 64 bits to 0.
__device__ inline int BitWidth(Key x) {
  const auto upper = static_cast<int>(x >> 32);
  return upper != 0 ? 64 - __clz(upper) : 32 - __clz(static_cast<int>(x));
}

// What a block needs to know of its row. It lives in shared memory, and so takes no registers.
struct RowSetup {
  // Two threads of different warps fill it. If a parameter or the row's index is out of range, it
  // records that.
  __device__ __forceinline__ static const RowSetup& Load(const Arguments& arguments,
                                                         std::uint32_t row, Share share,
                                                         bool scans_lists, bool is_raw = false) {
    alignas(RowSetup) __shared__ char bytes[sizeof(RowSetup)];
    auto& shared = *reinterpret_cast<RowSetup*>(bytes);
    if (threadIdx.x == 0) {
      const base::SamplingRequest request = arguments.data.RequestOf(row);
      core::Fault fault{{}, nullptr, 0, -1};
      request.Check(
          [&](core::Fault::Kind kind, Scalar value) { fault = {kind, nullptr, value, row}; });
      const std::int64_t source = arguments.data.SourceOf(row);
      if (source < 0 || source >= arguments.problem.source_rows)
        fault = {core::Fault::Kind::kIndexOutOfRange, nullptr, source,
                 arguments.problem.source_rows};
      shared.request = request;
      if (scans_lists) new (&shared.scanner) ListScanner(arguments, row, request, is_raw);
      shared.is_valid = fault.limit < 0;
      if (fault.limit >= 0) RecordFault(arguments.faults, fault.kind, fault.value, fault.limit);
    } else if (threadIdx.x == kLogicalWarp) {
      shared.reader = {arguments, row, is_raw};
      shared.summaries =
          is_raw ? arguments.scratch.RawSummaries(row) : arguments.scratch.Summaries(row);
      shared.masses = arguments.scratch.Masses(row);
      shared.state = &arguments.states[row];
      shared.exchange = &arguments.states[row].exchange;
      shared.share = share;
      if (arguments.merged_bins != nullptr)
        shared.merged_bins = arguments.merged_bins + std::int64_t{row} * arguments.scratch.groups;
      shared.vocabulary = arguments.problem.vocabulary;
      shared.groups = arguments.scratch.groups;
      shared.top_count = arguments.problem.top_count;
    }
    __syncthreads();
    return shared;
  }

  __device__ RowBarrier BarrierAt(unsigned RowExchange::* word) const {
    return {share, exchange, word};
  }

  base::SamplingRequest request;
  RowReader reader;
  ListScanner scanner;
  const Summary* summaries;
  Mass* masses;
  RowState* state;
  RowExchange* exchange;
  Share share;
  Mass* merged_bins;
  std::int32_t vocabulary, groups, top_count;
  bool is_valid;
};

class BlockRow {
 public:
  // The dynamic shared memory that it takes: the scanner's, and then each group's slot in the
  // queue.
  static constexpr std::size_t SharedBytes(bool scans_lists, unsigned threads) {
    if (!scans_lists) return 0;
    return threads * ListScanner::kBytesPerThread + kQueueCapacity * sizeof(std::uint16_t);
  }

  // Finds the largest and the smallest of the groups' maxima.
  // `scans_lists` is a constant of the kernel, so that the usual kernels have none of that code.
  __device__ __forceinline__ BlockRow(const RowSetup& setup, bool scans_lists)
      : setup_(setup),
        summaries_(setup.summaries),
        groups_(setup.groups),
        scans_lists_(scans_lists) {
    std::uint32_t first = ~0U;
    std::uint32_t last = 0;
#pragma unroll 1
    for (auto group = static_cast<std::int32_t>(2 * threadIdx.x); group < groups_;
         group += 2 * blockDim.x) {
      const float maxima[] = {summaries_[group].max,
                              summaries_[std::min(group + 1, groups_ - 1)].max};
#pragma unroll
      for (const float max : maxima) {
        const std::uint32_t key = Descending().Key(std::bit_cast<std::uint32_t>(max));
        first = std::min(first, key);
        if (max > -kInfinity) last = std::max(last, key);
      }
    }
    __shared__ std::uint32_t ends[2];
    __syncthreads();
    if (threadIdx.x < 2) ends[threadIdx.x] = ~0U;
    first = WarpMin(first);
    last = ~WarpMin(~last);
    __syncthreads();
    if (LaneId() < 2) atomicMin(&ends[LaneId()], LaneId() == 0 ? first : ~last);
    __syncthreads();
    max_ = std::bit_cast<float>(Descending().Bits(ends[0]));
    least_max_ = std::bit_cast<float>(Descending().Bits(~ends[1]));
  }

  __device__ const RowSetup& setup() const { return setup_; }
  __device__ bool scans_lists() const { return scans_lists_; }

  __device__ std::int32_t groups() const { return groups_; }
  __device__ const Summary& summary(std::int32_t group) const { return summaries_[group]; }
  __device__ float max() const { return max_; }
  // Of the groups that are not all -inf.
  __device__ float least_max() const { return least_max_; }

  // The mass of the row, by its summaries.
  __device__ __forceinline__ Mass WholeMass(const Weights& weights) const {
    return BlockCdf(groups_, [&](std::int32_t g) { return weights.OfGroup(summaries_[g]); })
        .total();
  }

  // Stores the mass that each group has up to `bound`, which `WeighedMass` returns after a barrier.
  // Each subwarp first calls `note(group, mass)`, and the pass may stop early if that returns true.
  // Returns how many groups the pass has to read.
  template <class Note>
  __device__ __forceinline__ unsigned Weigh(const Weights& weights, Key bound, Share share,
                                            const Note& note) const {
    const auto weigh = [&](Slice& slice, std::int32_t group, bool is_spare) {
      const float least = slice.CutAt(bound);
      Mass mass = 0;
#pragma unroll
      for (const float logit : slice.logits) mass += weights(logit >= least ? +logit : -kInfinity);
      SyncWarp();
      mass = SubwarpSum(mass);
      bool is_done = false;
      if (!is_spare && SubwarpLane() == 0) {
        is_done = note(group, mass);
        setup_.masses[group] = mass;
      }
      return Ballot(is_done) != 0;
    };
    return ForEachSlice(0, bound, share, weigh, /*clears_masses=*/true);
  }

  __device__ Mass WeighedMass(std::int32_t group) const { return setup_.masses[group]; }

  // Queues the groups of `share` that may have keys from `low` to `high`, and returns their number.
  // The subwarps take them in turns, and call `visit(slice, group, is_spare)`. A subwarp that gets
  // none repeats another's as a spare, so that `visit` can shuffle. It may end the pass early, by
  // returning true to all lanes of a warp. With `clears_masses`, the other groups get a mass of 0.
  template <class Visit>
  __device__ __forceinline__ unsigned ForEachSlice(Key low, Key high, Share share,
                                                   const Visit& visit,
                                                   bool clears_masses = false) const {
    static_assert(kMaxVocabulary / kGroupSize - 1 <= UINT16_MAX);
    // A range of ties lies in a run of groups.
    const bool is_tie = low >> kTokenBits == high >> kTokenBits;
    const unsigned first_group = is_tie ? TokenOf(low) / kGroupSize : 0;
    const unsigned groups = std::min(+groups_, is_tie ? TokenOf(high) / kGroupSize + 1 : +groups_);
    const Cut cut(high);
    const unsigned parts = share.parts.divisor();
    const bool scans = scans_lists_ && setup_.scanner.IsActive();
    GroupQueue& queue = SharedQueue();
    unsigned total = 0;
#pragma unroll 1
    for (unsigned first = 0; first < groups; first += kQueueCapacity * parts) {
      __syncthreads();
      if (threadIdx.x == 0) queue.size = queue.is_stopped = 0;
      __syncthreads();
      const unsigned span = std::min(kQueueCapacity * parts, groups - first);
#pragma unroll 1
      for (unsigned i = threadIdx.x; i * parts + share.part < span; i += blockDim.x) {
        const unsigned group = first + i * parts + share.part;
        unsigned slot = UINT16_MAX;
        if (group >= first_group && Matters(static_cast<std::int32_t>(group), cut)) {
          slot = atomicAdd(&queue.size, 1U);
          queue.groups[slot] = static_cast<std::uint16_t>(group);
        } else if (clears_masses) {
          setup_.masses[group] = 0;
        }
        if (scans) Slots()[i] = static_cast<std::uint16_t>(slot);
      }
      __syncthreads();
      total += queue.size;
      TakeTurns(scans, visit, [&](Slice& slice, unsigned taken) {
        setup_.scanner.Apply(slice, first, span, [&](unsigned i) -> unsigned {
          const auto place = share.parts.Divide(i);
          const unsigned slot =
              place.remainder == share.part ? Slots()[place.quotient] : UINT16_MAX;
          return slot - taken;
        });
      });
    }
    return total;
  }

 private:
  __device__ bool Matters(std::int32_t group, const Cut& cut) const {
    return cut.Keeps(summaries_[group].max, group * kGroupSize);
  }

  // Each warp goes at its own pace, unless the scanner needs the whole block.
  template <class Visit, class Edit>
  __device__ __forceinline__ void TakeTurns(bool scans, const Visit& visit,
                                            const Edit& edit) const {
    GroupQueue& queue = SharedQueue();
    const unsigned size = queue.size;
    const unsigned subwarps = blockDim.x / kSubwarpLanes;
    const unsigned subwarp = threadIdx.x / kSubwarpLanes;
    const unsigned first_subwarp = scans ? 0 : subwarp - threadIdx.x % WarpSize() / kSubwarpLanes;
#pragma unroll 1
    for (unsigned taken = 0; taken + first_subwarp < size; taken += subwarps) {
      const unsigned slot = taken + subwarp;
      if (slot + subwarps < size) setup_.reader.PrefetchGroup(queue.groups[slot + subwarps]);
      const std::int32_t group = queue.groups[std::min(+slot, size - 1)];
      Slice slice = setup_.reader.Load(group);
      if (scans) {
        __syncthreads();
        if (queue.is_stopped != 0) break;
        edit(slice, taken);
      }
      if (!visit(slice, group, slot >= size)) continue;
      if (!scans) break;
      atomicOr(&queue.is_stopped, 1U);
    }
  }

  __device__ static std::uint16_t* Slots() {
    return reinterpret_cast<std::uint16_t*>(static_cast<char*>(DynamicSharedMemory()) +
                                            blockDim.x * ListScanner::kBytesPerThread);
  }

  struct GroupQueue {
    unsigned size;
    unsigned is_stopped;
    std::uint16_t groups[kQueueCapacity];
  };

  // One for all instantiations of `ForEachSlice`.
  __device__ static GroupQueue& SharedQueue() {
    __shared__ GroupQueue queue;
    return queue;
  }

  const RowSetup& setup_;
  const Summary* summaries_;
  std::int32_t groups_;
  bool scans_lists_;
  float max_, least_max_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
