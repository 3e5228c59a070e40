// A stable counting sort of the slots by expert. Each block takes a tile of consecutive slots, and
// each of its warps a consecutive part of that. `CountTiles` writes a histogram for each tile.
// `PlaceSlots` counts again for each warp, scans over the experts, the tiles and the warps, and
// ranks each slot among its warp's peers by ballots. Atomics only count, so the order never varies.
// A small problem is one tile, and needs only the second kernel. A pass takes up to 512 experts.

#include <algorithm>
#include <utility>

#include "gpu/moe/moe.h"
#include "gpu/moe/tuning.h"
#include "gpu/moe/warp_tasks.cuh"
#include "gpu/primitives/block_scan.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::PartitionProblem;
using moe_tuning::kMaxPartitionThreads;

constexpr unsigned kMaxBins = kMaxPartitionThreads;
constexpr unsigned kMaxBlockWarps = kMaxPartitionThreads / kLogicalWarp;

// The histograms are [tiles / 4, experts, 4], so that one pack has an expert's count in four tiles.
constexpr unsigned kPackTiles = kPackBytes / sizeof(unsigned);

// The experts of one pass: a bin for each thread.
struct Window {
  __device__ Window(const PartitionProblem& problem, unsigned first)
      : first(first), size(std::min(static_cast<unsigned>(problem.experts) - first, +blockDim.x)) {}

  __device__ bool Holds(std::int64_t id) const {
    return static_cast<std::uint64_t>(id) - first < size;
  }
  __device__ unsigned BinOf(std::int64_t id) const { return static_cast<unsigned>(id) - first; }

  unsigned first, size;
};

// A thread's slots: every 32nd from `first` on, of which those below `end` exist.
struct ThreadSlots {
  __device__ ThreadSlots(const PartitionProblem& problem, const PartitionTiling& tiling)
      : first((blockIdx.x * blockDim.x + WarpId() * kLogicalWarp) * tiling.steps + LaneId()),
        end(std::min(first + tiling.steps * kLogicalWarp, static_cast<unsigned>(problem.slots))) {}

  template <class Body>
  __device__ __forceinline__ void ForEach(const Body& body) const {
#pragma unroll 1
    for (unsigned slot = first; slot < end; slot += kLogicalWarp) body(slot);
  }

  // Adds them to `counts`, which has a bin for each expert of the window.
  __device__ __forceinline__ void Count(const base::SlotIds& ids, Window window,
                                        unsigned* counts) const {
    ForEach([&](unsigned slot) {
      const std::int64_t id = ids[slot];
      if (window.Holds(id)) atomicAdd(counts + window.BinOf(id), 1U);
    });
  }

  unsigned first, end;
};

// While the ids are on their way from memory, it fills the aligned outputs with padding. The slots
// overwrite their places later.
__device__ __forceinline__ void Prepare(const PartitionProblem& problem, const ThreadSlots& slots,
                                        const PartitionProblem::Data& data) {
  data.ids.ids.Visit(
      [&](const auto* ids) { slots.ForEach([ids](unsigned slot) { Prefetch(ids + slot); }); });
  const auto fill = [](std::int32_t* out, std::int64_t size, std::int64_t value) {
#pragma unroll 1
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < static_cast<unsigned>(size);
         i += gridDim.x * blockDim.x)
      out[i] = static_cast<std::int32_t>(value);
  };
  fill(data.sorted, problem.sorted_size, problem.slots);
  fill(data.block_experts, problem.block_count, -1);
}

// There may be more blocks than tiles, to help with the padding.
__global__ void __launch_bounds__(kMaxPartitionThreads)
    CountTiles(const PartitionProblem problem, const PartitionTiling tiling,
               const PartitionProblem::Data data, unsigned* const histograms) {
  __shared__ unsigned counts[kMaxBins];
  const ThreadSlots slots(problem, tiling);
  GridDependencySync();
  Prepare(problem, slots, data);
  if (blockIdx.x >= tiling.tiles) return;
  for (unsigned first = 0; first < problem.experts; first += blockDim.x) {
    const Window window(problem, first);
    counts[threadIdx.x] = 0;
    __syncthreads();
    slots.Count(data.ids, window, counts);
    __syncthreads();
    const std::int64_t pack = blockIdx.x / kPackTiles * problem.experts + first + threadIdx.x;
    if (threadIdx.x < window.size)
      histograms[pack * kPackTiles + blockIdx.x % kPackTiles] = counts[threadIdx.x];
  }
}

// An expert's slots in the tiles before this block's, and in all tiles.
__device__ __forceinline__ Prefix<unsigned> SumTiles(const uint4* column, std::int64_t experts) {
  constexpr unsigned kInFlight = moe_tuning::kHistogramLoads;
  const unsigned packs = gridDim.x / kPackTiles;
  const unsigned own_pack = blockIdx.x / kPackTiles;
  const auto* const own = reinterpret_cast<const unsigned*>(column + own_pack * experts);
  Prefix<unsigned> sums{};
#pragma unroll 1
  for (unsigned first = 0; first < packs; first += kInFlight) {
    uint4 counts[kInFlight] = {};
#pragma unroll
    for (unsigned u = 0; u < kInFlight; ++u, column += experts) {
      if (first + u < packs) counts[u] = *column;
    }
#pragma unroll
    for (unsigned u = 0; u < kInFlight; ++u) {
      if (first + u == own_pack) sums.before = sums.total;
      sums.total += counts[u].x + counts[u].y + counts[u].z + counts[u].w;
    }
  }
#pragma unroll 1
  for (unsigned i = 0; i < blockIdx.x % kPackTiles; ++i) sums.before += own[i];
  return sums;
}

// Calls `body(warp)` for each warp of the block, whose size is a multiple of `kStreamingThreads`.
template <class Body>
__device__ __forceinline__ void ForEachWarp(const Body& body) {
#pragma unroll 1
  for (unsigned first = 0; first < blockDim.x / kLogicalWarp; first += kTaskWarps) {
#pragma unroll
    for (unsigned u = 0; u < kTaskWarps; ++u) body(first + u);
  }
}

// Gives each lane that `takes` the next position of its bin, in the order of the lanes.
__device__ __forceinline__ unsigned TakePosition(unsigned* cursors, bool takes, unsigned bin) {
  std::uint32_t peers = OwnWarpBits(Ballot(takes));
#pragma unroll
  for (unsigned bit = 1; bit < kMaxBins; bit *= 2) peers &= OwnWarpBits(MatchBit(bin, bit));
  const unsigned position = takes ? cursors[bin] + __popc(peers & ((1U << LaneId()) - 1)) : 0;
  SyncWarp();
  if (takes && peers >> LaneId() == 1) cursors[bin] = position + 1;  // The highest of the peers.
  SyncWarp();
  return position;
}

// Without `histograms`, there is one block. `kAligns` says which of the outputs are wanted.
template <bool kAligns>
__global__ void __launch_bounds__(kMaxPartitionThreads)
    PlaceSlots(const PartitionProblem problem, const PartitionTiling tiling,
               const PartitionProblem::Data data, const uint4* const histograms,
               const FaultSink faults) {
  alignas(kPackBytes) __shared__ unsigned cursors[kMaxBlockWarps][kMaxBins];
  unsigned* const own_cursors = cursors[WarpId()];
  const auto by_block_size = kAligns ? tiling.by_block_size : math::Divider<unsigned>();
  const ThreadSlots slots(problem, tiling);
  GridDependencySync();
  if (histograms == nullptr) Prepare(problem, slots, data);

  unsigned placed = 0;
  for (unsigned first = 0; first < problem.experts; first += blockDim.x) {
    // Count.
    const Window window(problem, first);
#pragma unroll 1
    for (unsigned bin = 4 * LaneId(); bin < window.size; bin += 4 * kLogicalWarp)
      *reinterpret_cast<uint4*>(own_cursors + bin) = uint4{0, 0, 0, 0};
    SyncWarp();
    slots.Count(data.ids, window, own_cursors);
    const bool has_expert = threadIdx.x < window.size;
    Prefix<unsigned> tiles{};
    if (histograms != nullptr && has_expert)
      tiles = SumTiles(histograms + first + threadIdx.x, problem.experts);
    __syncthreads();

    // Scan, with a thread for each expert.
    unsigned count = tiles.total;
    if (histograms == nullptr && has_expert)
      ForEachWarp([&](unsigned warp) { count += cursors[warp][threadIdx.x]; });
    const unsigned blocks = count == 0 ? 0 : by_block_size.Divide(count - 1).quotient + 1;
    const Prefix<unsigned> experts = BlockPrefixSum(blocks * by_block_size.divisor());
    if (has_expert) {
      const unsigned start = placed + experts.before;
      unsigned next = start + tiles.before;
      ForEachWarp([&](unsigned warp) { next += std::exchange(cursors[warp][threadIdx.x], next); });
      if (!kAligns && blockIdx.x == 0)
        data.offsets[first + threadIdx.x] = static_cast<std::int32_t>(start);
    }
    placed += experts.total;
    __syncthreads();

    // Place.
#pragma unroll 1
    for (unsigned step = 0; step < tiling.steps; ++step) {
      const unsigned slot = slots.first + step * kLogicalWarp;
      const std::int64_t id = slot < slots.end ? data.ids[slot] : -1;
      const unsigned position = TakePosition(own_cursors, window.Holds(id), window.BinOf(id));
      if (!data.ids.IsValid(id)) {
        if (!kAligns && slot < slots.end) data.inverse[slot] = -1;
        ReportIfBad(faults, data.ids, id);
      } else if (window.Holds(id) && !kAligns) {
        data.inverse[slot] = static_cast<std::int32_t>(position);
      } else if (window.Holds(id)) {
        data.sorted[position] = static_cast<std::int32_t>(slot);
        const auto [block, rest] = by_block_size.Divide(position);
        if (rest == 0) data.block_experts[block] = static_cast<std::int32_t>(id);
      }
    }
  }
  if (blockIdx.x == 0 && threadIdx.x == 0) {
    *(kAligns ? +data.total : data.offsets + problem.experts) = static_cast<std::int32_t>(placed);
  }
}

}  // namespace

Partitioner::Partitioner(const PartitionProblem& problem, core::Workspace& workspace)
    : problem_(problem) {
  using namespace moe_tuning;
  const std::int64_t fill = problem.sorted_size + problem.block_count;
  const std::int64_t wanted = std::max({problem.slots, problem.experts, fill / kFillPerThread});
  const std::int64_t threads = std::min<std::int64_t>(
      math::CeilDiv(wanted, kStreamingThreads) * kStreamingThreads, kMaxPartitionThreads);
  std::int64_t tiles = 1;
  if (problem.slots > kMaxSingleBlockSlots || fill > kMaxSingleBlockFill) {
    tiles = std::clamp<std::int64_t>(
        math::CeilDiv(problem.slots, threads * kPackTiles) * kPackTiles, kPackTiles, kMaxTiles);
    counting_blocks_ = std::clamp(fill / (kFillPerThread * threads), tiles, kMaxTiles);
    histograms_ = workspace.Reserve<unsigned>(tiles * problem.experts);
  }
  tiling_ = {static_cast<unsigned>(tiles), static_cast<unsigned>(threads),
             static_cast<unsigned>(math::CeilDiv(problem.slots, tiles * threads)),
             math::Divider<unsigned>(problem.block_size)};
}

void Partitioner::Run(const core::Context& context, const PartitionProblem::Data& data) const {
  unsigned* const histograms = counting_blocks_ > 0 ? histograms_.In(context) : nullptr;
  Launch(context, CountTiles, WithPdl({counting_blocks_, tiling_.threads}), problem_, tiling_, data,
         histograms);
  Launch(context, data.total != nullptr ? PlaceSlots<true> : PlaceSlots<false>,
         WithPdl({tiling_.tiles, tiling_.threads}), problem_, tiling_, data,
         reinterpret_cast<const uint4*>(histograms), SinkFor(context));
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
