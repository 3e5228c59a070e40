// Run-length decoding by a load-balanced search. Each block writes one tile of the output, whatever
// the lengths of the runs, in three phases:
//
//   1. Two warps search the bounds for the segments of the tile's first and last row.
//   2. Each thread finds those of a few adjacent rows between them, and puts them in shared memory.
//   3. The block copies the rows in units of up to 16 bytes. It does so for several batches, which
//      lie side by side in the tile if they are short, and otherwise follow each other.

#include <algorithm>
#include <cstdint>

#include "gpu/primitives/block_scan.cuh"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"
#include "gpu/primitives/record.cuh"
#include "gpu/primitives/units.cuh"
#include "gpu/ragged/ragged.h"
#include "gpu/ragged/warp_search.cuh"
#include "gpu/runtime/host_count.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr int kUnitsPerThread = 8;
constexpr int kTileUnits = kThreads * kUnitsPerThread;
// Positions need no loads, so their tile is larger: the search of phase 1 is most of its time.
constexpr int kPositionsPerThread = 32;
constexpr int kTilePositions = kThreads * kPositionsPerThread;
constexpr int kCheckUnroll = 4;
// A block takes up to so many tiles with the same segments, as long as there are enough blocks to
// fill the GPU twice.
constexpr std::int64_t kMaxRounds = 16;
constexpr std::int64_t kMinBlocks = 2048;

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
  int batches_per_tile;
  int batches_per_block;
};

// The rows of neighbouring threads are `kUnitsPerThread` apart, so padding spreads them over banks.
constexpr unsigned Padded(unsigned row) { return row + row / 16; }

// Writes the segment of each of the tile's `rows`, which is from `first` to `first + count`.
// `end_of(i)` is the tile's row at which segment `first + i` ends. Most rows are in the segment of
// the row before, or in the next one.
template <class Index, class EndOf>
__device__ __forceinline__ void FindSources(std::int64_t* sources, int rows, std::int64_t first,
                                            Index count, const EndOf& end_of) {
  const int share = (rows + int{kThreads} - 1) / int{kThreads};
  const int begin = static_cast<int>(threadIdx.x) * share;
  const int stop = std::min(begin + share, +rows);
  Index i = -1;
  int end = 0;
#pragma unroll 1
  for (int row = begin; row < stop; ++row) {
    if (end <= row) {
      if (++i < count && end_of(i) <= row)
        i = base::PartitionPoint<Index>(i + 1, count, [&](Index k) { return end_of(k) <= row; });
      end = i < count ? end_of(i) : rows;
    }
    sources[Padded(row)] = first + i;
  }
}

// The part of the output that a block writes, in its first batch.
struct RepeatTile {
  std::int64_t first_batch, first_unit, first_row;
  unsigned units;
};

// Phase 3. `out` points at the tile.
template <class Unit>
__device__ __forceinline__ void CopyRows(const base::RepeatProblem& problem,
                                         const RepeatTiling& tiling, const RepeatTile& tile,
                                         const std::int64_t* sources, Unit* out) {
  const auto [first_batch, first_unit, first_row, units] = tile;
  const base::Segments& segments = problem.segments;
  const auto row_units = static_cast<std::int64_t>(tiling.row_units.divisor());
  const std::int64_t batch_units = segments.length * row_units;
  // The tile's first row may have begun in the tile before, and has `head` units here.
  const std::int64_t skipped = first_unit - first_row * row_units;
  const auto head = static_cast<unsigned>(std::min<std::int64_t>(row_units - skipped, +units));
  const std::int64_t input_units = segments.count * row_units;
  std::int64_t offsets[kUnitsPerThread];  // In the input, or -1 for zeros.
#pragma unroll
  for (unsigned u = 0; u < kUnitsPerThread; ++u) {
    const auto [batch, unit] = tiling.tile_units.Divide(threadIdx.x + u * kThreads);
    const auto [later, rest] = tiling.tile_row_units.Divide(unit < head ? 0 : unit - head);
    const std::int64_t source =
        unit < units ? sources[Padded(unit < head ? 0 : later + 1)] : +segments.count;
    offsets[u] = source < segments.count ? batch * input_units + source * row_units +
                                               (unit < head ? skipped + unit : rest)
                                         : -1;
  }
  const Unit* input = static_cast<const Unit*>(problem.input) + first_batch * input_units;
  int batches = static_cast<int>(
      std::min<std::int64_t>(+tiling.batches_per_block, problem.batches - first_batch));
  for (;; batches -= tiling.batches_per_tile) {
    // A tile with several batches has them whole, so they adjoin in the output.
    const unsigned wanted = std::min(+batches, +tiling.batches_per_tile) * units;
    Unit loaded[kUnitsPerThread] = {};
#pragma unroll
    for (unsigned u = 0; u < kUnitsPerThread; ++u) {
      if (threadIdx.x + u * kThreads < wanted && offsets[u] >= 0) loaded[u] = input[offsets[u]];
    }
#pragma unroll
    for (unsigned u = 0; u < kUnitsPerThread; ++u) {
      if (threadIdx.x + u * kThreads < wanted)
        StoreUnit(out + (threadIdx.x + u * kThreads), loaded[u]);
    }
    if (batches <= tiling.batches_per_tile) return;
    input += tiling.batches_per_tile * input_units;
    out += tiling.batches_per_tile * batch_units;
  }
}

// Phase 1, for a tile of the output's rows. All threads of the block must construct it.
class TileSegments {
 public:
  __device__ TileSegments(const base::Segments& segments, std::int64_t first_row, int rows)
      : segments_(segments), first_row_(first_row), rows_(rows) {
    __shared__ std::int64_t limits[2];
    if (WarpId() < 2) {
      const std::int64_t row = first_row + (WarpId() == 0 ? 0 : rows - 1);
      const std::int64_t segment = WarpPartitionPoint(
          segments.count, [&](std::int64_t i) { return segments.Bound(0, i + 1) <= row; });
      if (LaneId() == 0) limits[WarpId()] = segment;
    }
    __syncthreads();
    first_ = limits[0];
    count_ = limits[1] < first_ ? 0 : limits[1] - first_;
  }

  // The segment of the tile's first row, and how many segments end within the tile.
  __device__ std::int64_t first() const { return first_; }
  __device__ std::int64_t count() const { return count_; }

  // The tile's row at which segment `first() + i` ends.
  __device__ int EndOf(std::int64_t i) const {
    const std::int64_t end = segments_.Bound(0, first_ + i + 1);
    return end < first_row_ ? 0
                            : static_cast<int>(std::min<std::int64_t>(end - first_row_, +rows_));
  }

 private:
  const base::Segments& segments_;
  std::int64_t first_row_;
  int rows_;
  std::int64_t first_, count_;
};

// Without an input, a row is the number of its segment: that of the tile's first row, plus the
// running sum of how many segments end at each row.
template <class Position>
__global__ void __launch_bounds__(kThreads)
    RepeatPositionsKernel(const base::Segments segments, Position* out,
                          const std::int64_t first_block) {
  using Counts = Pack<std::uint16_t, kPositionsPerThread>;
  __shared__ Counts counts[kThreads];
  const std::int64_t first_row = (first_block + blockIdx.x) * kTilePositions;
  const auto rows =
      static_cast<int>(std::min<std::int64_t>(+kTilePositions, segments.length - first_row));
  counts[threadIdx.x] = {};
  GridDependencySync();
  const TileSegments tile(segments, first_row, rows);
  const auto write = [&](const auto& ended_by) {
#pragma unroll 4
    for (int row = static_cast<int>(threadIdx.x); row < rows; row += kThreads) {
      const std::int64_t source = tile.first() + ended_by(row);
      out[first_row + row] = source < segments.count ? static_cast<Position>(source) : 0;
    }
  };
  // With so many empty segments, each row searches for its own.
  if (tile.count() > UINT16_MAX) {
    return write([&](int row) {
      return base::PartitionPoint(0, tile.count(),
                                  [&](std::int64_t i) { return tile.EndOf(i) <= row; });
    });
  }
#pragma unroll 4
  for (int i = static_cast<int>(threadIdx.x); i < tile.count(); i += kThreads) {
    // Two counts share a word, as atomics have no fewer than 32 bits.
    if (const int end = tile.EndOf(i); end < rows)
      atomicAdd(reinterpret_cast<unsigned*>(counts) + end / 2, 1U << end % 2 * 16);
  }
  __syncthreads();
  const Counts own = counts[threadIdx.x];
  unsigned sum = 0;
#pragma unroll
  for (int u = 0; u < kPositionsPerThread; ++u) sum += own[u];
  sum = BlockPrefixSum(sum).before;
  counts[threadIdx.x] =
      Counts::From([&](int u) { return static_cast<std::uint16_t>(sum += own[u]); });
  __syncthreads();
  write([&](int row) { return reinterpret_cast<const std::uint16_t*>(counts)[row]; });
}

template <class Unit>
__global__ void __launch_bounds__(kThreads)
    RepeatKernel(const base::RepeatProblem problem, const RepeatTiling tiling,
                 const std::int64_t first_block) {
  __shared__ std::int64_t sources[Padded(kTileUnits)];
  __shared__ std::int16_t ends[kTileUnits];
  const base::Segments& segments = problem.segments;
  const auto row_units = static_cast<std::int64_t>(tiling.row_units.divisor());
  const std::int64_t batch_units = segments.length * row_units;
  const auto row_of = [&](std::int64_t unit) {
    return row_units == 1 ? unit
                          : static_cast<std::int64_t>(tiling.row_units.Divide(unit).quotient);
  };
  const auto [group, tile] = tiling.tiles.Divide(first_block + blockIdx.x);
  const auto first_unit = static_cast<std::int64_t>(tile) * kTileUnits;
  const auto units =
      static_cast<unsigned>(std::min<std::int64_t>(+kTileUnits, batch_units - first_unit));
  const std::int64_t first_row = row_of(first_unit);
  const int rows = static_cast<int>(row_of(first_unit + units - 1) - first_row) + 1;
  GridDependencySync();

  const TileSegments found(segments, first_row, rows);

  // Phase 2. The bounds are searched in shared memory, unless empty segments make them too many.
  if (found.count() <= kTileUnits) {
    for (int i = static_cast<int>(threadIdx.x); i < found.count(); i += kThreads)
      ends[i] = static_cast<std::int16_t>(found.EndOf(i));
    __syncthreads();
    FindSources(sources, rows, found.first(), static_cast<int>(found.count()),
                [&](int i) { return ends[i]; });
  } else {
    FindSources(sources, rows, found.first(), found.count(),
                [&](std::int64_t i) { return found.EndOf(i); });
  }
  __syncthreads();

  // Phase 3.
  const std::int64_t first_batch = static_cast<std::int64_t>(group) * tiling.batches_per_block;
  Unit* const out = static_cast<Unit*>(problem.out) + (first_batch * batch_units + first_unit);
  CopyRows(problem, tiling, {first_batch, first_unit, first_row, units}, sources, out);
}

template <class Kernel, class... Arguments>
void LaunchBlocks(const core::Context& context, Kernel kernel, std::int64_t blocks,
                  const Arguments&... arguments) {
  for (std::int64_t first = 0; first < blocks; first += kMaxBlocks)
    Launch(context, kernel, WithPdl({std::min(blocks - first, kMaxBlocks)}), arguments..., first);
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
  if (!problem.has_input) {
    const auto launch = [&]<class Position>(Position) {
      LaunchBlocks(context, RepeatPositionsKernel<Position>,
                   math::CeilDiv(problem.segments.length, kTilePositions), problem.segments,
                   static_cast<Position*>(problem.out));
    };
    return problem.row_bytes == 8 ? launch(std::uint64_t{}) : launch(std::uint32_t{});
  }
  const Runs runs = Runs(problem.row_bytes, 1).At(problem.input).At(problem.out);
  const std::int64_t row_units = problem.row_bytes >> runs.unit_shift();
  const std::int64_t batch_units = problem.segments.length * row_units;
  if (problem.batches * batch_units == 0) return;
  const std::int64_t tile_units = std::min<std::int64_t>(batch_units, kTileUnits);
  const std::int64_t tiles = math::CeilDiv(batch_units, kTileUnits);
  const std::int64_t batches_per_tile = kTileUnits / tile_units;
  const std::int64_t rounds = std::clamp<std::int64_t>(
      tiles * (problem.batches / batches_per_tile) / kMinBlocks, 1, kMaxRounds);
  const RepeatTiling tiling{
      math::Divider<std::uint64_t>(row_units),
      math::Divider<std::uint32_t>(std::min<std::int64_t>(row_units, kTileUnits)),
      math::Divider<std::uint32_t>(tile_units),
      math::Divider<std::uint64_t>(tiles),
      static_cast<int>(batches_per_tile),
      static_cast<int>(batches_per_tile * rounds)};
  const std::int64_t blocks = tiles * math::CeilDiv(problem.batches, tiling.batches_per_block);
  VisitUnit(runs, [&]<class Unit>(Unit) {
    LaunchBlocks(context, RepeatKernel<Unit>, blocks, problem, tiling);
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
