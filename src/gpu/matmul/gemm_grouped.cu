// Grouped GEMM: each segment of the rows of `a` times its own matrix of `b`. The grid has room for
// the most tiles of rows that any offsets can give. A block first finds its tile by a prefix sum
// over the segments, so an empty segment costs nothing and a long one gets many blocks. It then
// streams both factors through a pipeline of stages in shared memory, and writes its results
// through that memory too. The mean length of a segment picks the tile, which changes no sum's
// order.

#include <algorithm>
#include <array>
#include <cstdint>

#include "gpu/matmul/matmul.h"
#include "gpu/matmul/stages.cuh"
#include "gpu/matmul/tuning.h"
#include "gpu/matmul/warp_tile.cuh"
#include "gpu/primitives/block_scan.cuh"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/record.cuh"
#include "math/convert.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace matmul {
namespace {

using math::CeilDiv;
using Range = base::Segments::Range;

struct GroupedGrid {
  std::array<core::Axis, 4> axes;
  unsigned row_tiles, column_tiles;
  bool out_has_packs;
};

// The rows of a block, and their segment. That is -1 for rows of no segment.
struct RowTile {
  std::int64_t first;
  int count, segment;
};

// Finds the tile of that number, which has no rows if there are fewer. The rows in front of the
// segments and those behind them count as two more segments. Each warp does this for itself, and
// each of its lanes counts the tiles of some consecutive segments. The first block checks them.
template <int kRows>
__device__ __forceinline__ RowTile FindRowTile(const base::Segments& segments, unsigned tile,
                                               const FaultSink& sink) {
  const auto count = static_cast<int>(segments.count);
  const auto given = [&](int s) {
    return Range{s < 0 ? 0 : segments.bounds[s],
                 s < count ? segments.bounds[s + 1] : +segments.length};
  };
  const auto tiles_of = [](Range rows) {
    return static_cast<unsigned>(static_cast<std::uint64_t>(rows.end - rows.begin + kRows - 1) /
                                 kRows);
  };
  const int share = CeilDiv<int>(count + 2, kLogicalWarp);
  const int first = static_cast<int>(LaneId()) * share - 1;
  const int end = std::min(first + share, count + 1);
  unsigned tiles = 0;
#pragma unroll 4
  for (int s = first; s < end; ++s) tiles += tiles_of(segments.Rows(given(s)));

  const unsigned through = WarpInclusiveSum(tiles);
  if (tile >= Shuffle(through, FirstPhysicalLane() + kLogicalWarp - 1) && blockIdx.x != 0)
    return {};

  unsigned before = through - tiles;
  RowTile found{};
#pragma unroll 1
  for (int s = first; s < end; ++s) {
    const Range rows = segments.Rows(given(s));
    if (tile - before < tiles_of(rows)) {
      const std::int64_t row = rows.begin + std::int64_t{tile - before} * kRows;
      found = {row, static_cast<int>(std::min<std::int64_t>(rows.end - row, +kRows)),
               s < count ? s : -1};
    }
    before += tiles_of(rows);
    if (blockIdx.x != 0 || s < 0 || s == count) continue;
    if (const auto flaw = segments.Check(s, given(s)); flaw.is_found && WarpId() == 0)
      RecordFault(sink, flaw.kind, flaw.value, segments.length);
  }
  const std::uint32_t owners = OwnWarpBits(Ballot(found.count > 0));
  const unsigned owner =
      FirstPhysicalLane() + (owners == 0 ? 0 : __ffs(static_cast<int>(owners)) - 1);
  return ShuffleWords(found, [&](std::uint32_t word) { return Shuffle(word, owner); });
}

// Copies the block's results from shared memory, where their rows are `kPitch` apart, to `out`.
template <class Shape, int kPitch, class T>
__device__ __forceinline__ void WriteResults(const GroupedGrid& grid, const T* results, int rows,
                                             int columns, T* out) {
  constexpr int kSize = kPackBytes / sizeof(T);
  const std::int64_t pitch = grid.axes[kM].strides[kOut];
  const unsigned width = grid.out_has_packs ? kSize : 1;
  for (unsigned i = threadIdx.x * width; i < rows * unsigned{Shape::kColumns};
       i += Shape::kThreads * width) {
    const unsigned row = i / Shape::kColumns;
    const unsigned column = i % Shape::kColumns;
    if (static_cast<int>(column) >= columns) continue;
    const T* const from = results + row * kPitch + column;
    if (grid.out_has_packs) {
      Pack<T, kSize>(*reinterpret_cast<const Pack<T, kSize>*>(from))
          .Store(out + row * pitch + column);
    } else {
      out[row * pitch + column * grid.axes[kN].strides[kOut]] = *from;
    }
  }
}

// A pack of padding keeps the rows of the results in different banks.
template <class T, class Shape>
constexpr int kResultPitch = Shape::kColumns + kPackBytes / sizeof(T);

// How the factors are read: in packs along K, in packs along K for `a` and along N for `b`, or as
// single elements.
enum class Reads { kPacks, kPacksByRows, kElements };

template <class T, class Shape, Reads kReads>
__global__ void __launch_bounds__(Shape::kThreads, 1)
    GemmGrouped(const GroupedGrid grid, const StageRing<Shape::kStages> ring,
                const base::MatmulData data, const base::Segments segments, const FaultSink sink) {
  using Shared = SwizzledTile<T, Shape::kPacks>;
  using Tile = WarpTile<T, Shape::kWarpRows, Shape::kWarpColumns>;
  constexpr int kDepth = Shape::kPacks * Shared::kPackSize;
  constexpr int kSteps = Shape::kPacks / Tile::kPacksPerStep;
  constexpr int kStageVectors = Shape::kRows + Shape::kColumns;
  constexpr bool kHasPacks = kReads != Reads::kElements;
  constexpr bool kIsByRows = kReads == Reads::kPacksByRows;
  constexpr int kPacksOfB = kIsByRows ? Shape::kColumns / Shared::kPackSize : Shape::kPacks;
  const auto& axes = grid.axes;

  // Consecutive blocks go down a few tiles of rows and then across, so that they share both factors
  // in L2.
  const unsigned band = blockIdx.x / (kGroupedBandTiles * grid.column_tiles);
  const unsigned in_band = blockIdx.x % (kGroupedBandTiles * grid.column_tiles);
  const unsigned height = std::min(grid.row_tiles - band * kGroupedBandTiles, +kGroupedBandTiles);
  const std::int64_t column = std::int64_t{in_band / height} * Shape::kColumns;
  const auto columns =
      static_cast<int>(std::min<std::int64_t>(axes[kN].size - column, +Shape::kColumns));
  GridDependencySync();
  const RowTile rows =
      FindRowTile<Shape::kRows>(segments, band * kGroupedBandTiles + in_band % height, sink);
  if (rows.count == 0 || columns == 0) return;

  StageCopier<T, Shape::kRows, Shape::kPacks, Shape::kThreads> a(
      {static_cast<const T*>(data.pointers[kA]) + rows.first * axes[kM].strides[kA],
       axes[kM].strides[kA], axes[kK].strides[kA], rows.count},
      kHasPacks);
  StageCopier<T, kIsByRows ? kDepth : Shape::kColumns, kPacksOfB, Shape::kThreads> b(
      {static_cast<const T*>(data.pointers[kB]) +
           std::max(+rows.segment, 0) * axes[kBatch].strides[kB] + column * axes[kN].strides[kB],
       axes[kIsByRows ? kK : kN].strides[kB], axes[kIsByRows ? kN : kK].strides[kB], columns},
      kHasPacks);
  const std::int64_t k = rows.segment < 0 ? 0 : +axes[kK].size;
  const Shared shared{static_cast<T*>(DynamicSharedMemory())};
  const auto stage_of_b = [&](int slot) {
    return SwizzledTile<T, kPacksOfB>{shared.From(slot * kStageVectors + Shape::kRows).data};
  };
  int load_slot = 0;
  std::int64_t unloaded = k;
  const auto load_stage = [&] {
    if (unloaded > 0) {
      a.CopyNext(shared.From(load_slot * kStageVectors), unloaded);
      if constexpr (kIsByRows) {
        b.CopyNextVectors(stage_of_b(load_slot), unloaded, columns);
      } else {
        b.CopyNext(stage_of_b(load_slot), unloaded);
      }
    }
    CommitCopies();
    unloaded -= kDepth;
    load_slot = ring.Next(load_slot);
  };

  // Fill the pipeline.
#pragma unroll 1
  for (int stage = 1; stage < ring.size; ++stage) load_stage();
  ring.Wait();

  // The main loop. A stage is refilled once all warps have passed the barrier behind its last
  // loads.
  constexpr unsigned kWarpsAcross = Shape::kColumns / Shape::kWarpColumns;
  const auto warp_row = static_cast<int>(WarpId() / kWarpsAcross * Shape::kWarpRows);
  const auto warp_column = static_cast<int>(WarpId() % kWarpsAcross * Shape::kWarpColumns);
  Tile tile;
  int slot = 0;
  const auto load = [&](typename Tile::Operands& operands, int step) {
    operands.template Load<kIsByRows>(shared.From(slot * kStageVectors + warp_row),
                                      stage_of_b(slot).From(kIsByRows ? 0 : warp_column), step,
                                      warp_column);
  };
  if constexpr (MatrixUnit::kIsNative) {
    // The operands of each step are loaded while those of the one before are multiplied.
    typename Tile::Operands operands[2];
    load(operands[0], 0);
#pragma unroll 1
    for (std::int64_t start = 0; start < k; start += kDepth) {
#pragma unroll
      for (int step = 0; step < kSteps; ++step) {
        if (step + 1 == kSteps) {
          ring.Wait();
          slot = ring.Next(slot);
        }
        load(operands[(step + 1) % 2], (step + 1) % kSteps);
        if (step == 0) load_stage();
        tile.Add(operands[step % 2]);
      }
    }
  } else {
    // Other GPUs have no registers for a second set of operands.
#pragma unroll 1
    for (std::int64_t start = 0; start < k; start += kDepth) {
      load_stage();
#pragma unroll 1
      for (int step = 0; step < kSteps; ++step) {
        typename Tile::Operands operands;
        load(operands, step);
        tile.Add(operands);
      }
      ring.Wait();
      slot = ring.Next(slot);
    }
  }

  // The results take the place of the stages.
  constexpr int kPitch = kResultPitch<T, Shape>;
  __syncthreads();
  tile.Store(shared.data + warp_row * kPitch + warp_column, kPitch);
  __syncthreads();
  WriteResults<Shape, kPitch>(grid, shared.data, rows.count, columns,
                              static_cast<T*>(data.pointers[kOut]) +
                                  rows.first * axes[kM].strides[kOut] +
                                  column * axes[kN].strides[kOut]);
}

template <class T, class Shape, Reads kReads>
void LaunchGrouped(const core::Context& context, const base::MatmulLayout& layout,
                   const base::MatmulData& data, const base::Segments& segments,
                   std::size_t max_shared_bytes) {
  constexpr std::size_t kStageBytes = (Shape::kRows + Shape::kColumns) * Shape::kPacks * kPackBytes;
  constexpr std::size_t kResultBytes = Shape::kRows * kResultPitch<T, Shape> * sizeof(T);
  const auto ring = StageRing<Shape::kStages>::Fitting(
      kStageBytes, kReads == Reads::kElements ? 0 : max_shared_bytes);
  // Each segment may end in a partial tile. Without any output, one block still checks them.
  const std::int64_t rows = layout.size(kM);
  const auto row_tiles =
      std::max<std::int64_t>(std::min(rows, rows / Shape::kRows + segments.count + 2), 1);
  const auto column_tiles =
      std::max<std::int64_t>(CeilDiv<std::int64_t>(layout.size(kN), Shape::kColumns), 1);
  const GroupedGrid grid{layout.axes, static_cast<unsigned>(row_tiles),
                         static_cast<unsigned>(column_tiles),
                         HasPacksAlong(layout, kOut, kN, data.pointers[kOut])};
  Launch(context, GemmGrouped<T, Shape, kReads>,
         WithPdl({row_tiles * column_tiles, Shape::kThreads,
                  std::max(ring.size * kStageBytes, +kResultBytes)}),
         grid, ring, data, segments, SinkFor(context));
}

// Picks the tile by the mean number of rows in a segment.
template <class T, Reads kReads>
auto LauncherFor(std::int64_t mean_rows) {
  if (mean_rows <= kMaxSmallGroupRows) return LaunchGrouped<T, SmallGroupedTile, kReads>;
  if constexpr (math::Half<T>) {
    if (mean_rows >= kMinLargeGroupRows) return LaunchGrouped<T, LargeGroupedTile, kReads>;
  }
  return LaunchGrouped<T, MediumGroupedTile, kReads>;
}

}  // namespace
}  // namespace matmul

GroupedMatmul::GroupedMatmul(const char* /*op*/, const base::MatmulLayout& layout,
                             core::Workspace& /*workspace*/)
    : layout_(layout), max_shared_bytes_(MaxSharedBytes()) {}

void GroupedMatmul::Run(const core::Context& context, const base::MatmulData& data,
                        const base::Segments& segments) const {
  using namespace matmul;
  const auto has_packs = [&](base::MatmulAxis axis_of_b) {
    return HasPacksAlong(layout_, kA, kK, data.pointers[kA]) &&
           HasPacksAlong(layout_, kB, axis_of_b, data.pointers[kB]);
  };
  const std::int64_t mean_rows = layout_.size(kM) / std::max<std::int64_t>(segments.count, 1);
  math::VisitFloatOrWord(layout_.dtype, [&]<class T>(T) {
    if constexpr (math::Half<T> || std::is_same_v<T, float>) {
      const auto launch = has_packs(kK)   ? LauncherFor<T, Reads::kPacks>(mean_rows)
                          : has_packs(kN) ? LauncherFor<T, Reads::kPacksByRows>(mean_rows)
                                          : LaunchGrouped<T, MediumGroupedTile, Reads::kElements>;
      launch(context, layout_, data, segments, max_shared_bytes_);
    }
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
