// Skinny GEMM: a few rows of `a` times a large `b` that is contiguous along K, as in a language
// model's decode step. It is bound by reading `b`. Each multiprocessor runs one persistent block,
// which streams tile after tile of up to 32 columns through a pipeline in shared memory. Its warps
// take interleaved slices of K, and multiply halves on the matrix unit and other floats by FMA. At
// the end of a tile they add their sums in order. So a row's bits depend neither on M nor on the
// grid.

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "gpu/matmul/epilogue.cuh"
#include "gpu/matmul/kernels.h"
#include "gpu/matmul/stages.cuh"
#include "gpu/matmul/tuning.h"
#include "gpu/matmul/warp_tile.cuh"
#include "gpu/primitives/launch.cuh"
#include "math/convert.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul {
namespace {

using math::CeilDiv;
using Ring = StageRing<kSkinnyStages>;

constexpr int kColumns = kLogicalWarp;
constexpr int kSlices = kThreads / kLogicalWarp;
// The packs of a column of `b` in a stage, and in one warp's slice of that.
constexpr int kStagePacks = 32;
constexpr int kSlicePacks = kStagePacks / kSlices;

// A warp's sums for two factors of the same half type.
template <class T>
struct MmaSlice {
  using Input = T;
  using Weight = T;
  using Tile = WarpTile<T, kMmaRows, kColumns>;
  static constexpr int kRows = kMmaRows;

  template <class Shared>
  __device__ __forceinline__ void Add(const Shared& a, const Shared& b, int /*rows*/) {
    constexpr int kSteps = kSlicePacks / Tile::kPacksPerStep;
    typename Tile::Operands operands[kSteps];
#pragma unroll
    for (int s = 0; s < kSteps; ++s)
      operands[s].Load(a, b, static_cast<int>(WarpId()) * kSteps + s);
#pragma unroll
    for (const auto& step : operands) tile.Add(step);
  }

  __device__ void Store(float* to, int /*rows*/) const { tile.Store(to, kColumns); }

  Tile tile;
};

// A warp's sums for an `a` of float32 or float64. A lane takes one pack of the slice from 4
// columns, so that it uses each element that it loads of `a` 4 times. Absent rows are skipped.
template <class T, class W>
struct FmaSlice {
  using Input = T;
  using Weight = W;
  static constexpr int kRows = 8;
  static constexpr int kLanesPerPack = kLogicalWarp / kSlicePacks;
  static constexpr int kLaneColumns = kColumns / kLanesPerPack;

  template <class SharedA, class SharedB>
  __device__ __forceinline__ void Add(const SharedA& a, const SharedB& b, int rows) {
    constexpr int kCount = SharedB::kPackSize;
    const unsigned own = WarpId() * kSlicePacks + LaneId() / kLanesPerPack;
    T weights[kLaneColumns][kCount];
#pragma unroll
    for (int c = 0; c < kLaneColumns; ++c) {
      const auto pack = b.From(c * kLanesPerPack).Load(LaneId() % kLanesPerPack, own);
#pragma unroll
      for (int l = 0; l < kCount; ++l) weights[c][l] = math::Widen<Halves>(pack[l]);
    }
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      if (r >= rows) break;
#pragma unroll
      for (int l = 0; l < kCount; l += SharedA::kPackSize) {
        const auto pack = a.Load(r, (own * kCount + l) / SharedA::kPackSize);
#pragma unroll
        for (int i = 0; i < SharedA::kPackSize * kLaneColumns; ++i)
          sums[r][i % kLaneColumns] +=
              pack[i / kLaneColumns] * weights[i % kLaneColumns][l + i / kLaneColumns];
      }
    }
  }

  __device__ __forceinline__ void Store(T* to, int rows) const {
#pragma unroll
    for (int i = 0; i < kRows * kLaneColumns; ++i) {
      if (i / kLaneColumns >= rows) break;
      T sum = sums[i / kLaneColumns][i % kLaneColumns];
#pragma unroll
      for (unsigned distance = kLanesPerPack; distance < kLogicalWarp; distance *= 2)
        sum += ShuffleXor(sum, distance);
      if (LaneId() < kLanesPerPack) to[i * kLanesPerPack + LaneId()] = sum;
    }
  }

  T sums[kRows][kLaneColumns] = {};
};

// Shared memory holds the sums of all slices, and then the stages.
template <class Slice>
struct SharedLayout {
  using Input = typename Slice::Input;
  using Weight = typename Slice::Weight;
  static constexpr int kPacksOfA = kStagePacks * sizeof(Input) / sizeof(Weight);
  using A = SwizzledTile<Input, kPacksOfA>;
  using B = SwizzledTile<Weight, kStagePacks>;
  static constexpr int kDepth = kStagePacks * B::kPackSize;
  static constexpr int kSumsBytes = kSlices * Slice::kRows * kColumns * sizeof(SumOf<Weight>);
  static constexpr int kBytesOfB = kColumns * kDepth * sizeof(Weight);
  static constexpr int kStageBytes = kBytesOfB + Slice::kRows * kDepth * sizeof(Input);

  __device__ static char* Stage(int slot) {
    return static_cast<char*>(DynamicSharedMemory()) + kSumsBytes + slot * kStageBytes;
  }
  __device__ static A StageOfA(int slot) {
    return {reinterpret_cast<Input*>(Stage(slot) + kBytesOfB)};
  }
  __device__ static B StageOfB(int slot) { return {reinterpret_cast<Weight*>(Stage(slot))}; }
};

struct SkinnyGrid {
  std::array<core::Axis, 4> axes;
  Divider row_tiles, column_tiles;
  unsigned tiles;
  int width;  // The columns of a tile.
  bool a_has_packs, b_has_packs;
  bool out_is_float32, addend_is_float32;
};

// A tile of `out`, by its number.
template <int kRows>
struct OutputTile {
  __device__ OutputTile(const SkinnyGrid& grid, unsigned number) {
    const auto by_rows = grid.row_tiles.Divide(number);
    const auto by_columns = grid.column_tiles.Divide(by_rows.quotient);
    matrix = by_columns.quotient;
    row = std::int64_t{by_rows.remainder} * kRows;
    column = std::int64_t{by_columns.remainder} * grid.width;
    rows = static_cast<int>(std::min<std::int64_t>(grid.axes[kM].size - row, +kRows));
    columns = static_cast<int>(std::min<std::int64_t>(grid.axes[kN].size - column, +grid.width));
  }

  __device__ std::int64_t Offset(const SkinnyGrid& grid, std::size_t operand, int r, int c) const {
    return matrix * grid.axes[kBatch].strides[operand] +
           (operand == kB ? 0 : (row + r) * grid.axes[kM].strides[operand]) +
           (operand == kA ? 0 : (column + c) * grid.axes[kN].strides[operand]);
  }

  template <class T>
  __device__ GlobalVectors<T> Factor(const SkinnyGrid& grid, const base::MatmulData& data,
                                     std::size_t operand) const {
    return {static_cast<const T*>(data.pointers[operand]) + Offset(grid, operand, 0, 0),
            grid.axes[operand == kA ? kM : kN].strides[operand], grid.axes[kK].strides[operand],
            operand == kA ? +rows : +columns};
  }

  std::int64_t matrix, row, column;
  int rows, columns;
};

// Adds the sums of the slices in order, with a thread for each output, and writes the results.
template <class Weight, int kRows>
__device__ __forceinline__ void ReduceSlices(const SkinnyGrid& grid, const base::MatmulData& data,
                                             const OutputTile<kRows>& tile,
                                             const SumOf<Weight>* slices) {
  using Sum = SumOf<Weight>;
  const auto c = static_cast<int>(LaneId());
#pragma unroll 1
  for (auto r = static_cast<int>(WarpId()); r < tile.rows && c < tile.columns; r += kSlices) {
    Sum sum = 0;
#pragma unroll
    for (int slice = 0; slice < kSlices; ++slice) sum += slices[(slice * kRows + r) * kColumns + c];
    sum *= math::FromBits<Sum>(data.alpha);
    if (const void* const addend = data.pointers[kAddend]; addend != nullptr) {
      const std::int64_t at = tile.Offset(grid, kAddend, r, c);
      sum += math::FromBits<Sum>(data.beta) *
             (grid.addend_is_float32 ? +static_cast<const Sum*>(addend)[at]
                                     : math::Widen<Halves>(static_cast<const Weight*>(addend)[at]));
    }
    const std::int64_t at = tile.Offset(grid, kOut, r, c);
    if (grid.out_is_float32) {
      static_cast<Sum*>(data.pointers[kOut])[at] = sum;
    } else {
      static_cast<Weight*>(data.pointers[kOut])[at] = math::Convert<Weight, Halves>(sum);
    }
  }
}

// Computes all tiles of the block. A stage takes only a few hundred cycles, so with `kHasPacks`,
// which holds for both factors, the loop leaves out the other way to copy.
template <class Slice, bool kHasPacks>
__device__ __forceinline__ void StreamTiles(const SkinnyGrid& grid, const Ring& ring,
                                            const base::MatmulData& data) {
  using Input = typename Slice::Input;
  using Weight = typename Slice::Weight;
  using Shared = SharedLayout<Slice>;
  using Tile = OutputTile<Slice::kRows>;
  const std::int64_t k = grid.axes[kK].size;
  const auto copier_of_a = [&](unsigned number) {
    return StageCopier<Input, Slice::kRows, Shared::kPacksOfA, kThreads>(
        Tile(grid, number).template Factor<Input>(grid, data, kA), kHasPacks || grid.a_has_packs);
  };
  const auto copier_of_b = [&](unsigned number) {
    return StageCopier<Weight, kColumns, kStagePacks, kThreads>(
        Tile(grid, number).template Factor<Weight>(grid, data, kB), kHasPacks || grid.b_has_packs);
  };

  // The copies run ahead of the sums, also from one tile into the next.
  unsigned load_tile = blockIdx.x;
  std::int64_t unloaded = k;
  int load_slot = 0;
  auto a = copier_of_a(load_tile);
  auto b = copier_of_b(load_tile);
  const auto load_stage = [&] {
    if (load_tile < grid.tiles) {
      // Without packs, the copy of `b` may wait for its loads, so that of `a` starts first.
      if constexpr (!kHasPacks) a.CopyNext(Shared::StageOfA(load_slot), unloaded);
      b.CopyNext(Shared::StageOfB(load_slot), unloaded);
      if constexpr (kHasPacks) a.CopyNext(Shared::StageOfA(load_slot), unloaded);
      unloaded -= Shared::kDepth;
      if (unloaded <= 0) {
        unloaded = k;
        load_tile += gridDim.x;
        a = copier_of_a(load_tile);
        b = copier_of_b(load_tile);
      }
    }
    CommitCopies();
    load_slot = ring.Next(load_slot);
  };
  GridDependencySync();
#pragma unroll 1
  for (int stage = 1; stage < ring.size; ++stage) load_stage();

  // The stage that is refilled after the barrier is the one that all warps have just left.
  auto* const slices = static_cast<SumOf<Weight>*>(DynamicSharedMemory());
  int slot = 0;
#pragma unroll 1
  for (unsigned number = blockIdx.x; number < grid.tiles; number += gridDim.x) {
    const Tile tile(grid, number);
    Slice slice;
#pragma unroll 1
    for (std::int64_t rest = std::max<std::int64_t>(+k, 1); rest > 0; rest -= Shared::kDepth) {
      ring.Wait();
      load_stage();
      slice.Add(Shared::StageOfA(slot), Shared::StageOfB(slot), tile.rows);
      slot = ring.Next(slot);
    }
    slice.Store(slices + WarpId() * Slice::kRows * kColumns, tile.rows);
    __syncthreads();
    ReduceSlices<Weight>(grid, data, tile, slices);
  }
}

template <class Slice>
__global__ void __launch_bounds__(kThreads, 2)
    GemmSkinny(const SkinnyGrid grid, const Ring ring, const base::MatmulData data) {
  // The kernel before may still be running, and may even write `b`. A prefetch into L2 is safe
  // nonetheless, as that cache is coherent, and it keeps the memory busy between the two.
  using Weight = typename Slice::Weight;
  static_assert(kColumns * kPrefetchedLines == kThreads, "Each thread prefetches one line.");
  const OutputTile<Slice::kRows> first(grid, blockIdx.x);
  first.template Factor<Weight>(grid, data, kB).PrefetchFront(grid.axes[kK].size);

  if (MatrixUnit::kIsNative && grid.a_has_packs && grid.b_has_packs) {
    StreamTiles<Slice, true>(grid, ring, data);
  } else {
    StreamTiles<Slice, false>(grid, ring, data);
  }
}

template <class Slice>
void LaunchSkinny(const core::Context& context, const base::MatmulLayout& layout,
                  const base::MatmulData& data, int multiprocessors, std::size_t max_shared_bytes) {
  using Shared = SharedLayout<Slice>;
  const auto row_tiles = CeilDiv<std::int64_t>(layout.size(kM), Slice::kRows);
  const bool b_has_packs = HasPacksAlong(layout, kB, kK, data.pointers[kB]);
  // Blocks share a multiprocessor only if there are enough columns to keep their tiles wide.
  const bool shares = math::Half<typename Slice::Weight> && !b_has_packs &&
                      layout.size(kN) > kColumns * multiprocessors;
  const int sharing = shares ? kMisalignedSkinnyBlocks : 1;
  const int resident = sharing * multiprocessors;
  const auto ring =
      Ring::Fitting(Shared::kStageBytes, max_shared_bytes / sharing - Shared::kSumsBytes);
  // The tiles are narrowed until they fill their last wave of blocks.
  const std::int64_t n = layout.size(kN);
  const std::int64_t across =
      std::max<std::int64_t>(resident / (layout.size(kBatch) * row_tiles), 1);
  const std::int64_t waves = CeilDiv(n, across * kColumns);
  const auto width = static_cast<int>(std::max(CeilDiv(n, across * waves), kMinSkinnyWidth));
  const auto column_tiles = CeilDiv<std::int64_t>(n, width);
  const std::int64_t tiles = layout.size(kBatch) * column_tiles * row_tiles;
  if (tiles > INT32_MAX)
    core::ThrowVendorError(context.op, "launch a kernel", "the tensor is too large");
  const SkinnyGrid grid{layout.axes,
                        Divider(row_tiles),
                        Divider(column_tiles),
                        static_cast<unsigned>(tiles),
                        width,
                        HasPacksAlong(layout, kA, kK, data.pointers[kA]),
                        b_has_packs,
                        layout.is_float32[kOut],
                        layout.is_float32[kAddend]};
  // The blocks have equally many tiles, as far as possible, so that they end together.
  const std::int64_t blocks = CeilDiv(tiles, CeilDiv<std::int64_t>(tiles, resident));
  Launch(context, GemmSkinny<Slice>,
         WithPdl({blocks, kThreads,
                  static_cast<std::size_t>(Shared::kSumsBytes + ring.size * Shared::kStageBytes)}),
         grid, ring, data);
}

}  // namespace

SkinnyGemm::SkinnyGemm(const base::MatmulLayout& layout, bool is_transposed)
    : layout_(is_transposed ? layout.Transposed() : layout),
      is_transposed_(is_transposed),
      multiprocessors_(DeviceInfo::Current().multiprocessors),
      max_shared_bytes_(MaxSharedBytes()) {}

void SkinnyGemm::Run(const core::Context& context, base::MatmulData data) const {
  if (is_transposed_) std::swap(data.pointers[kA], data.pointers[kB]);
  math::VisitFloatOrWord(layout_.dtype, [&]<class T>(T) {
    if constexpr (math::Half<T>) {
      auto launch =
          layout_.is_float32[kA] ? LaunchSkinny<FmaSlice<float, T>> : LaunchSkinny<MmaSlice<T>>;
      launch(context, layout_, data, multiprocessors_, max_shared_bytes_);
    } else if constexpr (std::is_floating_point_v<T>) {
      LaunchSkinny<FmaSlice<T, T>>(context, layout_, data, multiprocessors_, max_shared_bytes_);
    }
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul
