// A stable counting sort of the slots by expert. Each block takes a tile of consecutive slots, and
// each of its warps a consecutive part of that. `CountTiles` writes a histogram for each tile.
// `PlaceSlots` counts again for each warp, scans over the experts, the tiles and the warps, and
// ranks each slot among its warp's peers by ballots. Atomics only count, so the order never varies.
// A small problem is one tile, and needs only the second kernel. Both take 512 experts in a pass.

#include <algorithm>

#include "gpu/moe/moe.h"
#include "gpu/moe/tuning.h"
#include "gpu/moe/warp_tasks.cuh"
#include "gpu/primitives/block_scan.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::PartitionProblem;
using moe_tuning::kPartitionThreads;

constexpr unsigned kWarps = kPartitionThreads / kLogicalWarp;
constexpr unsigned kBins = kPartitionThreads;

// The experts of one pass.
struct Window {
  __device__ Window(const PartitionProblem& problem, unsigned first)
      : first(first), size(std::min(static_cast<unsigned>(problem.experts) - first, +kBins)) {}

  __device__ bool Holds(std::int64_t id) const {
    return static_cast<std::uint64_t>(id) - first < size;
  }
  __device__ unsigned BinOf(std::int64_t id) const { return static_cast<unsigned>(id) - first; }

  unsigned first, size;
};

// This thread's slots are every 32nd from this one on.
__device__ unsigned FirstSlot(const PartitionTiling& tiling) {
  return (blockIdx.x * kWarps + WarpId()) * tiling.steps * kLogicalWarp + LaneId();
}

// Fills the aligned outputs with padding, all over. The slots overwrite their places later.
__device__ void FillWithPadding(const PartitionProblem& problem, const PartitionTiling& tiling,
                                const PartitionProblem::Data& data) {
  if (const unsigned slot = FirstSlot(tiling); slot < problem.slots)
    data.ids.ids.Visit([slot](const auto* ids) { Prefetch(ids + slot); });
  const std::int64_t first = std::int64_t{blockIdx.x} * kPartitionThreads + threadIdx.x;
  const std::int64_t threads = std::int64_t{gridDim.x} * kPartitionThreads;
#pragma unroll 1
  for (std::int64_t i = first; i < problem.sorted_size; i += threads)
    data.sorted[i] = static_cast<std::int32_t>(problem.slots);
#pragma unroll 1
  for (std::int64_t i = first; i < problem.block_count; i += threads) data.block_experts[i] = -1;
}

// Adds this thread's slots to `counts`, which has a bin for each expert of the window.
__device__ __forceinline__ void CountSlots(const PartitionProblem& problem,
                                           const PartitionTiling& tiling, const base::SlotIds& ids,
                                           Window window, unsigned* counts) {
  constexpr unsigned kInFlight = 4;
  const unsigned first = FirstSlot(tiling);
  const unsigned end =
      std::min(first + tiling.steps * kLogicalWarp, static_cast<unsigned>(problem.slots));
#pragma unroll 1
  for (unsigned slot = first; slot < end; slot += kInFlight * kLogicalWarp) {
    std::int64_t loaded[kInFlight];
    ids.ids.Visit([&](const auto* typed) {
#pragma unroll
      for (unsigned u = 0; u < kInFlight; ++u)
        loaded[u] = slot + u * kLogicalWarp < end ? typed[slot + u * kLogicalWarp] : -1;
    });
#pragma unroll
    for (std::int64_t& id : loaded) id = ids.Mapped(id);
#pragma unroll
    for (const std::int64_t id : loaded) {
      if (window.Holds(id)) atomicAdd(counts + window.BinOf(id), 1U);
    }
  }
}

// There may be more blocks than tiles, to help with the padding.
__global__ void __launch_bounds__(kPartitionThreads)
    CountTiles(const PartitionProblem problem, const PartitionTiling tiling,
               const PartitionProblem::Data data, unsigned* const histograms) {
  __shared__ unsigned counts[kBins];
  GridDependencySync();
  FillWithPadding(problem, tiling, data);
  if (blockIdx.x >= tiling.tiles) return;
  for (unsigned first = 0; first < problem.experts; first += kBins) {
    const Window window(problem, first);
    counts[threadIdx.x] = 0;
    __syncthreads();
    CountSlots(problem, tiling, data.ids, window, counts);
    __syncthreads();
    if (threadIdx.x < window.size)
      histograms[blockIdx.x * problem.experts + first + threadIdx.x] = counts[threadIdx.x];
  }
}

// The slots of `expert` in the tiles before this block's, and in all tiles.
__device__ Prefix<unsigned> SumTiles(const PartitionProblem& problem, const unsigned* histograms,
                                     unsigned expert) {
  Prefix<unsigned> sums{};
#pragma unroll 16
  for (unsigned tile = 0; tile < gridDim.x; ++tile) {
    const unsigned count = histograms[tile * problem.experts + expert];
    sums.before += tile < blockIdx.x ? count : 0;
    sums.total += count;
  }
  return sums;
}

// Gives each lane that `takes` the next position of its bin, in the order of the lanes.
__device__ __forceinline__ unsigned TakePosition(unsigned* cursors, bool takes, unsigned bin) {
  std::uint32_t peers = OwnWarpBits(Ballot(takes));
#pragma unroll
  for (unsigned bit = 1; bit < kBins; bit *= 2) peers &= OwnWarpBits(MatchBit(bin, bit));
  const unsigned position = takes ? cursors[bin] + __popc(peers & ((1U << LaneId()) - 1)) : 0;
  SyncWarp();
  if (takes && peers >> LaneId() == 1) cursors[bin] = position + 1;  // The highest of the peers.
  SyncWarp();
  return position;
}

// Without `histograms`, there is one block.
__global__ void __launch_bounds__(kPartitionThreads)
    PlaceSlots(const PartitionProblem problem, const PartitionTiling tiling,
               const PartitionProblem::Data data, const unsigned* const histograms,
               const FaultSink faults) {
  __shared__ unsigned cursors[kWarps][kBins];
  unsigned* const own_cursors = cursors[WarpId()];
  const unsigned block_size = tiling.by_block_size.divisor();
  GridDependencySync();
  if (histograms == nullptr) FillWithPadding(problem, tiling, data);

  unsigned placed = 0;
  for (unsigned first = 0; first < problem.experts; first += kBins) {
    // Count.
    const Window window(problem, first);
    for (unsigned bin = LaneId(); bin < window.size; bin += kLogicalWarp) own_cursors[bin] = 0;
    SyncWarp();
    CountSlots(problem, tiling, data.ids, window, own_cursors);
    const bool has_expert = threadIdx.x < window.size;
    Prefix<unsigned> tiles{};
    if (histograms != nullptr && has_expert)
      tiles = SumTiles(problem, histograms, first + threadIdx.x);
    __syncthreads();

    // Scan, with a thread for each expert.
    unsigned before[kWarps + 1] = {};
    if (has_expert) {
#pragma unroll
      for (unsigned warp = 0; warp < kWarps; ++warp)
        before[warp + 1] = before[warp] + cursors[warp][threadIdx.x];
    }
    const unsigned count = histograms != nullptr ? +tiles.total : +before[kWarps];
    const unsigned blocks = count == 0 ? 0 : tiling.by_block_size.Divide(count - 1).quotient + 1;
    const Prefix<unsigned> experts = BlockPrefixSum(blocks * block_size);
    if (has_expert) {
      const unsigned start = placed + experts.before;
#pragma unroll
      for (unsigned warp = 0; warp < kWarps; ++warp)
        cursors[warp][threadIdx.x] = start + tiles.before + before[warp];
      if (data.offsets != nullptr && blockIdx.x == 0)
        data.offsets[first + threadIdx.x] = static_cast<std::int32_t>(start);
    }
    placed += experts.total;
    __syncthreads();

    // Place.
#pragma unroll 1
    for (unsigned step = 0; step < tiling.steps; ++step) {
      const unsigned slot = FirstSlot(tiling) + step * kLogicalWarp;
      const std::int64_t id = slot < problem.slots ? data.ids[slot] : -1;
      const unsigned position = TakePosition(own_cursors, window.Holds(id), window.BinOf(id));
      if (!data.ids.IsValid(id)) {
        if (data.inverse != nullptr && slot < problem.slots) data.inverse[slot] = -1;
        ReportIfBad(faults, data.ids, id);
      } else if (window.Holds(id) && data.inverse != nullptr) {
        data.inverse[slot] = static_cast<std::int32_t>(position);
      } else if (window.Holds(id)) {
        data.sorted[position] = static_cast<std::int32_t>(slot);
        const auto [block, rest] = tiling.by_block_size.Divide(position);
        if (rest == 0) data.block_experts[block] = static_cast<std::int32_t>(id);
      }
    }
  }
  if (blockIdx.x == 0 && threadIdx.x == 0) {
    *(data.offsets != nullptr ? data.offsets + problem.experts : +data.total) =
        static_cast<std::int32_t>(placed);
  }
}

}  // namespace

Partitioner::Partitioner(const PartitionProblem& problem, core::Workspace& workspace)
    : problem_(problem) {
  using namespace moe_tuning;
  const std::int64_t fill = problem.sorted_size + problem.block_count;
  std::int64_t tiles = 1;
  if (problem.slots > kMaxSingleBlockSlots || fill > kMaxSingleBlockFill) {
    tiles = std::clamp<std::int64_t>(problem.slots / kMinTileSlots, 1, kMaxTiles);
    counting_blocks_ = std::clamp(fill / kFillPerBlock, tiles, kMaxTiles);
    histograms_ = workspace.Reserve<unsigned>(tiles * problem.experts);
  }
  tiling_ = {static_cast<unsigned>(tiles),
             static_cast<unsigned>(math::CeilDiv(problem.slots, tiles * kPartitionThreads)),
             math::Divider<unsigned>(problem.block_size)};
}

void Partitioner::Run(const core::Context& context, const PartitionProblem::Data& data) const {
  unsigned* const histograms = counting_blocks_ > 0 ? histograms_.In(context) : nullptr;
  Launch(context, CountTiles, WithPdl({counting_blocks_, kPartitionThreads}), problem_, tiling_,
         data, histograms);
  Launch(context, PlaceSlots, WithPdl({tiling_.tiles, kPartitionThreads}), problem_, tiling_, data,
         histograms, SinkFor(context));
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
