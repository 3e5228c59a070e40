// Run-length decoding by a load-balanced search. Each block writes one tile of the output, whatever
// the lengths of the runs, in three phases:
//
//   1. Two warps search the bounds for the segments of the tile's first and last row.
//   2. Each thread finds those of a few adjacent rows between them, and puts them in shared memory.
//   3. The block copies the rows in units of up to 16 bytes, for several batches if they are short.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/record.cuh"
#include "gpu/primitives/units.cuh"
#include "gpu/ragged/ragged.h"
#include "gpu/ragged/warp_search.cuh"
#include "gpu/runtime/host_count.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr int kUnitsPerThread = 8;
constexpr int kTileUnits = kThreads * kUnitsPerThread;
constexpr int kCheckUnroll = 4;

__global__ void __launch_bounds__(kThreads)
    CheckSegmentsKernel(const base::Segments segments, std::int64_t* total,
                        const FaultSink faults) {
  GridDependencySync();
  if (blockIdx.x == 0 && threadIdx.x == 0 && total != nullptr)
    *total = segments.Bound(0, segments.count);
  base::Segments::Flaw first_flaw;
  ForEachTile<kCheckUnroll>(segments.count, [&](std::int64_t first) {
#pragma unroll
    for (int u = 0; u < kCheckUnroll; ++u) {
      const std::int64_t i = std::min(first + u * kThreads, segments.count - 1);
      const base::Segments::Flaw flaw = segments.Check(i, segments.Given(0, i));
      if (!first_flaw.is_found) first_flaw = flaw;
    }
  });
  if (first_flaw.is_found) RecordFault(faults, first_flaw.kind, first_flaw.value, segments.length);
}

struct RepeatTiling {
  math::Divider<std::uint64_t> row_units;
  // The same for a position within a tile. A row that is longer than a tile counts as that long.
  math::Divider<std::uint32_t> tile_row_units;
  math::Divider<std::uint32_t> tile_units;
  math::Divider<std::uint64_t> tiles;  // In each batch.
  int batches_per_block;
  std::int64_t blocks;
};

// The rows of neighbouring threads are `kUnitsPerThread` apart, so padding spreads them over banks.
constexpr int Padded(int row) { return row + row / 16; }

template <class Unit>
__global__ void __launch_bounds__(kThreads)
    RepeatKernel(const base::RepeatProblem problem, const RepeatTiling tiling) {
  __shared__ std::int64_t limits[2];
  __shared__ std::int64_t sources[Padded(kTileUnits)];
  const base::Segments& segments = problem.segments;
  const auto row_units = static_cast<std::int64_t>(tiling.row_units.divisor());
  const std::int64_t batch_units = segments.length * row_units;
  GridDependencySync();

  for (std::int64_t block = blockIdx.x; block < tiling.blocks; block += gridDim.x) {
    const auto [group, tile] = tiling.tiles.Divide(block);
    const auto first_unit = static_cast<std::int64_t>(tile) * kTileUnits;
    const auto units =
        static_cast<int>(std::min<std::int64_t>(+kTileUnits, batch_units - first_unit));
    const auto first_row = static_cast<std::int64_t>(tiling.row_units.Divide(first_unit).quotient);
    const auto last_row =
        static_cast<std::int64_t>(tiling.row_units.Divide(first_unit + units - 1).quotient);

    // Phase 1.
    if (WarpId() < 2) {
      const std::int64_t row = WarpId() == 0 ? first_row : last_row;
      const std::int64_t segment = WarpPartitionPoint(
          segments.count, [&](std::int64_t i) { return segments.Bound(0, i + 1) <= row; });
      if (LaneId() == 0) limits[WarpId()] = segment;
    }
    __syncthreads();

    // Phase 2. Most rows are in the segment of the row before, or in the next one.
    const int rows = static_cast<int>(last_row - first_row) + 1;
    const int rows_per_thread = math::CeilDiv<int>(rows, kThreads);
    const std::int64_t last = limits[1];
    std::int64_t segment = limits[0] - 1;
    std::int64_t end = INT64_MIN;
    for (int r = threadIdx.x * rows_per_thread, left = rows_per_thread; left > 0 && r < rows;
         ++r, --left) {
      const std::int64_t row = first_row + r;
      if (end <= row) {
        const auto is_before = [&](std::int64_t i) { return segments.Bound(0, i + 1) <= row; };
        if (++segment < last && is_before(segment))
          segment = base::PartitionPoint(segment + 1, last, is_before);
        end = segment < last ? segments.Bound(0, segment + 1) : INT64_MAX;
      }
      sources[Padded(r)] = segment;
    }
    __syncthreads();

    // Phase 3. The tile's first row may have begun in the tile before, and has `head` units here.
    const std::int64_t skipped = first_unit - first_row * row_units;
    const auto head =
        static_cast<std::uint32_t>(std::min<std::int64_t>(row_units - skipped, +units));
    const std::int64_t first_batch = static_cast<std::int64_t>(group) * tiling.batches_per_block;
    const auto batches = static_cast<std::uint32_t>(
        std::min<std::int64_t>(+tiling.batches_per_block, problem.batches - first_batch));
    Unit* const out = static_cast<Unit*>(problem.out) + first_batch * batch_units + first_unit;
    const std::uint32_t count = batches * units;
    Unit loaded[kUnitsPerThread];
#pragma unroll
    for (int u = 0; u < kUnitsPerThread; ++u) {
      loaded[u] = Unit{};
      if (threadIdx.x + u * kThreads >= count) continue;
      const auto [batch, unit] = tiling.tile_units.Divide(threadIdx.x + u * kThreads);
      const auto [later, rest] = tiling.tile_row_units.Divide(unit < head ? 0 : unit - head);
      const std::int64_t source = sources[Padded(unit < head ? 0 : later + 1)];
      if (source >= segments.count) continue;
      if (problem.has_input) {
        const std::int64_t row = (first_batch + batch) * segments.count + source;
        loaded[u] = static_cast<const Unit*>(
            problem.input)[row * row_units + (unit < head ? skipped + unit : rest)];
      } else if constexpr (std::is_integral_v<Unit>) {
        loaded[u] = static_cast<Unit>(source);
      }
    }
    // A block with several batches has them whole, so they adjoin in the output.
#pragma unroll
    for (int u = 0; u < kUnitsPerThread; ++u) {
      if (threadIdx.x + u * kThreads < count)
        StoreUnit(out + threadIdx.x + u * kThreads, loaded[u]);
    }
  }
}

}  // namespace

void Repeater::Check(const core::Context& context, const base::Segments& segments,
                     std::int64_t* total) {
  Launch(context, CheckSegmentsKernel,
         WithPdl(TileGrid(std::max<std::int64_t>(segments.count, 1), kCheckUnroll)), segments,
         total, SinkFor(context));
}

std::int64_t Repeater::CheckAndWait(const core::Context& context, const base::Segments& segments) {
  const HostCount total(context);
  Check(context, segments, total.address());
  return total.Wait();
}

void Repeater::Run(const core::Context& context, const base::RepeatProblem& problem) {
  const Runs runs = Runs(problem.row_bytes, 1).At(problem.input).At(problem.out);
  const std::int64_t row_units = problem.row_bytes >> runs.unit_shift();
  const std::int64_t batch_units = problem.segments.length * row_units;
  if (problem.batches * batch_units == 0) return;
  const std::int64_t tile_units = std::min<std::int64_t>(batch_units, kTileUnits);
  const std::int64_t tiles = math::CeilDiv(batch_units, kTileUnits);
  const std::int64_t batches_per_block = kTileUnits / tile_units;
  const RepeatTiling tiling{
      math::Divider<std::uint64_t>(row_units),
      math::Divider<std::uint32_t>(std::min<std::int64_t>(row_units, kTileUnits)),
      math::Divider<std::uint32_t>(tile_units),
      math::Divider<std::uint64_t>(tiles),
      static_cast<int>(batches_per_block),
      tiles * math::CeilDiv(problem.batches, batches_per_block)};
  VisitUnit(runs, [&]<class Unit>(Unit) {
    Launch(context, RepeatKernel<Unit>, WithPdl({std::min(tiling.blocks, kMaxBlocks)}), problem,
           tiling);
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
