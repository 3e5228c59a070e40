#pragma once

// A block's view of a row that has been summarized. Its passes take a bound on the keys, and read
// only the groups whose maxima lie within it. All threads of the block call every method.

#include <cstdint>

#include "gpu/primitives/record.cuh"
#include "gpu/primitives/warp.cuh"
#include "gpu/sampling/block_cdf.cuh"
#include "gpu/sampling/row_reader.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {

// In device code, nvcc 13.0 silently compiles `std::bit_width` of 64 bits to 0.
__device__ inline int BitWidth(Key x) {
  const auto upper = static_cast<int>(x >> 32);
  return upper != 0 ? 64 - __clz(upper) : 32 - __clz(static_cast<int>(x));
}

// A block's part of a pass that several share.
struct Share {
  unsigned part = 0;
  unsigned parts = 1;
};

// What a block needs to know of its row. It lives in shared memory, and so takes no registers.
struct RowSetup {
  // Two threads make it. If a parameter or the row's index is out of range, it records that.
  __device__ __forceinline__ static const RowSetup& Load(const Arguments& arguments,
                                                         std::uint32_t row, bool is_raw) {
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
      shared.is_valid = fault.limit < 0;
      if (fault.limit >= 0) RecordFault(arguments.faults, fault.kind, fault.value, fault.limit);
    } else if (threadIdx.x == kLogicalWarp) {
      shared.reader = {arguments, row, is_raw};
      shared.summaries =
          is_raw ? arguments.scratch.RawSummaries(row) : arguments.scratch.Summaries(row);
      shared.masses = arguments.scratch.Masses(row);
      shared.state = &arguments.states[row];
      shared.vocabulary = arguments.problem.vocabulary;
      shared.groups = arguments.scratch.groups;
      shared.top_count = arguments.problem.top_count;
    }
    __syncthreads();
    return shared;
  }

  base::SamplingRequest request;
  RowReader reader;
  const Summary* summaries;
  Mass* masses;
  RowState* state;
  std::int32_t vocabulary, groups, top_count;
  bool is_valid;
};

class BlockRow {
 public:
  // Finds the largest and the smallest of the groups' maxima.
  __device__ __forceinline__ explicit BlockRow(const RowSetup& setup)
      : setup_(setup), summaries_(setup.summaries), groups_(setup.groups) {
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

  __device__ const RowReader& reader() const { return setup_.reader; }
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
  // Each team first calls `note(group, mass)`, and its warp stops early if that returns true.
  template <class Note>
  __device__ __forceinline__ void Weigh(const Weights& weights, Key bound, Share share,
                                        const Note& note) const {
    const Cut cut(bound);
    const std::int32_t last_group = TokenOf(bound) / kGroupSize;
    ForEachGroup(cut, share, [&](std::int32_t group, bool is_spare) {
      Slice slice = reader().Load(group);
      // Ties with the bound count in the groups before its own, and not in those after.
      const float least = LogitOf(group <= last_group ? bound : bound - kMaxVocabulary);
      if (group == last_group) {
#pragma unroll
        for (int i = 0; i < Slice::kSize; ++i) {
          if (!cut.Keeps(slice.logits[i], slice.TokenAt(i))) slice.logits[i] = -kInfinity;
        }
      }
      Mass mass = 0;
#pragma unroll
      for (const float logit : slice.logits) mass += weights(logit >= least ? +logit : -kInfinity);
      SyncWarp();
      mass = TeamSum(mass);
      bool is_done = false;
      if (!is_spare && TeamLane() == 0) {
        is_done = note(group, mass);
        setup_.masses[group] = mass;
      }
      return Ballot(is_done) != 0;
    });
  }

  __device__ Mass WeighedMass(std::int32_t group, const Cut& cut) const {
    return Matters(group, cut) ? setup_.masses[group] : 0;
  }

  // Calls `visit(key)` for the keys from `low` to `high`, in any order. If they are few, a loop
  // over them needs only one copy of `visit`. If they may be many, an unrolled one is 3 times as
  // fast.
  template <bool kMayBeMany, class Visit>
  __device__ __forceinline__ void ForEachKey(Key low, Key high, const Visit& visit) const {
    const float most = LogitOf(low);
    const float least = LogitOf(high);
    ForEachGroup(Cut(high), {}, [&](std::int32_t group, bool is_spare) {
      if (is_spare) return false;
      const Slice slice = reader().Load(group);
      const auto test = [&](float logit, int i) {
        const Key key = KeyOf(logit, slice.TokenAt(i));
        if (key >= low && key <= high) visit(key);
      };
      unsigned left = 0;
#pragma unroll
      for (int i = 0; i < Slice::kSize; ++i) {
        const bool is_near = slice.logits[i] >= least && slice.logits[i] <= most;
        if (kMayBeMany && is_near) test(slice.logits[i], i);
        left |= !kMayBeMany && is_near ? 1U << i : 0;
      }
      for (; left != 0; left &= left - 1) {
        const int i = __ffs(static_cast<int>(left)) - 1;
        test(slice.LogitAt(i), i);
      }
      return false;
    });
  }

 private:
  __device__ bool Matters(std::int32_t group, const Cut& cut) const {
    return cut.Keeps(summaries_[group].max, group * kGroupSize);
  }

  // Queues the groups that matter, which the teams then take in turn. A team that gets none repeats
  // another's as a spare, so that `visit(group, is_spare)` can shuffle. A warp leaves the queue
  // when that returns true to all its lanes.
  template <class Visit>
  __device__ __forceinline__ void ForEachGroup(const Cut& cut, Share share,
                                               const Visit& visit) const {
    static_assert(kMaxVocabulary / kGroupSize - 1 <= UINT16_MAX);
    const auto groups = static_cast<unsigned>(groups_);
    const unsigned team_in_warp = threadIdx.x % WarpSize() / kTeamLanes;
    GroupQueue& queue = SharedQueue();
#pragma unroll 1
    for (unsigned first = 0; first < groups; first += kQueueCapacity * share.parts) {
      __syncthreads();
      if (threadIdx.x == 0) queue.size = 0;
      __syncthreads();
      const unsigned end = std::min(first + kQueueCapacity * share.parts, +groups);
#pragma unroll 1
      for (unsigned group = first + threadIdx.x * share.parts + share.part; group < end;
           group += blockDim.x * share.parts) {
        if (Matters(static_cast<std::int32_t>(group), cut))
          queue.groups[atomicAdd(&queue.size, 1U)] = static_cast<std::uint16_t>(group);
      }
      __syncthreads();
      const unsigned size = queue.size;
#pragma unroll 1
      for (unsigned slot = threadIdx.x / kTeamLanes; slot - team_in_warp < size;
           slot += blockDim.x / kTeamLanes) {
        if (visit(queue.groups[std::min(+slot, size - 1)], slot >= size)) break;
      }
    }
  }

  struct GroupQueue {
    unsigned size;
    std::uint16_t groups[kQueueCapacity];
  };

  // One for all instantiations of `ForEachGroup`.
  __device__ static GroupQueue& SharedQueue() {
    __shared__ GroupQueue queue;
    return queue;
  }

  const RowSetup& setup_;
  const Summary* summaries_;
  std::int32_t groups_;
  float max_, least_max_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
