// Shared-memory tiled GEMM for any shape and strides, chosen when no other method suits. A block
// owns one tile of `out`, which may be oblong or hold many small matrices, and one split of K. For
// each block of K it copies the tiles of `a` and `b` to shared memory, in their own order and in
// 16-byte packs where it can. Each thread accumulates 4 x 4 outputs, whose rows and columns
// interleave with its neighbours', and spare threads take slices of K. Results pass through shared
// memory too, so that their stores are coalesced.

#include <cstdint>

#include "gpu/matmul/epilogue.cuh"
#include "gpu/matmul/kernels.h"
#include "gpu/primitives/launch.cuh"
#include "math/convert.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul {
namespace {

// The origin of a block's tile, and its extents, which are smaller at the edges of the tensors.
struct TileBounds {
  // The extents share one word, as an array that is indexed at run time would go to local memory.
  __device__ int extent(unsigned axis) const {
    return static_cast<int>(extents >> 16 * axis & 0xffff);
  }

  __device__ void Set(const SmemTiling& tiling, unsigned axis, std::int64_t start) {
    origin[axis] = start;
    const std::int64_t extent =
        std::min<std::int64_t>(tiling.tile[axis], tiling.sizes[axis] - start);
    extents = (extents & ~(std::uint64_t{0xffff} << 16 * axis)) | static_cast<std::uint64_t>(extent)
                                                                      << 16 * axis;
  }

  std::int64_t origin[4] = {};
  std::uint64_t extents = 0;
};

template <bool kIsLoad, class Unit>
__device__ __forceinline__ void Move(void* shared, void* global) {
  if constexpr (kIsLoad) {
    CopyAsync(static_cast<Unit*>(shared), static_cast<const Unit*>(global));
  } else if constexpr (sizeof(Unit) == kPackBytes) {
    StoreVector(static_cast<Unit*>(global), *static_cast<const Unit*>(shared));
  } else {
    *static_cast<Unit*>(global) = *static_cast<const Unit*>(shared);
  }
}

// Copies one operand's tile into or out of shared memory, with all threads of the block.
template <bool kIsLoad, class Word>
__device__ __forceinline__ void CopyTile(const SharedTile& layout, const TileBounds& bounds,
                                         void* data) {
  constexpr int kPack = kPackBytes / sizeof(Word);
  Word* global = static_cast<Word*>(data);
#pragma unroll
  for (int d = 0; d < 4; ++d) global += bounds.origin[d] * layout.strides[d];
  Word* const shared = static_cast<Word*>(DynamicSharedMemory()) + layout.offset;

  const auto extent = [&](int level) {
    return layout.steps[level] == 0 ? 1 : bounds.extent(layout.order[level]);
  };
  const int length =
      extent(0) * (layout.merged > 0 ? extent(1) : 1) * (layout.merged > 1 ? extent(2) : 1);
  const unsigned runs = layout.merged > 0 ? 1 : extent(1);
  const unsigned planes = layout.merged > 1 ? 1 : extent(2);
  const auto for_units = [&](const Divider in_run, int unit, const auto& move) {
    const unsigned count = planes * layout.runs_in_plane.divisor() * in_run.divisor();
#pragma unroll 2
    for (unsigned u = threadIdx.x; u < count; u += kTileThreads) {
      const auto [line, index] = in_run.Divide(u);
      const auto [plane, run] = layout.runs_in_plane.Divide(line);
      const int first = static_cast<int>(index) * unit;
      if (run >= runs || first >= length) continue;
      move(shared + (plane * layout.shared_steps[2] + run * layout.shared_steps[1] + first),
           global + (plane * layout.steps[2] + run * layout.steps[1]), first);
    }
  };
  if (layout.has_packs && reinterpret_cast<std::uintptr_t>(global) % kPackBytes == 0) {
    for_units(layout.packs_in_run, kPack, [&](Word* shared_at, Word* run, int first) {
      if (first + kPack <= length) return Move<kIsLoad, uint4>(shared_at, run + first);
#pragma unroll 1
      for (int i = 0; first + i < length; ++i) Move<kIsLoad, Word>(shared_at + i, run + first + i);
    });
  } else {
    for_units(layout.elements_in_run, 1, [&](Word* shared_at, Word* run, int first) {
      Move<kIsLoad, Word>(shared_at, run + first * layout.steps[0]);
    });
  }
}

template <class T>
__global__ void __launch_bounds__(kTileThreads)
    GemmSmemTile(const TRIOPS_GRID_CONSTANT SmemTiling tiling,
                 const TRIOPS_GRID_CONSTANT base::MatmulData data, SumOf<T>* partials) {
  using Sum = SumOf<T>;
  using Word = math::WordOf<T>;
  GridDependencySync();
  const auto [tile, split] = tiling.splits.Divide(blockIdx.x);
  const auto [band, column_tile] = tiling.column_tiles.Divide(tile);
  const auto [group, row_tile] = tiling.row_tiles.Divide(band);
  TileBounds bounds;
  bounds.Set(tiling, kBatch, std::int64_t{group} * tiling.tile[kBatch]);
  bounds.Set(tiling, kM, std::int64_t{row_tile} * tiling.tile[kM]);
  bounds.Set(tiling, kN, std::int64_t{column_tile} * tiling.tile[kN]);

  const int slices = 1 << tiling.slice_bits;
  const int slice = static_cast<int>(threadIdx.x) & (slices - 1);
  const auto [line, first_column] = tiling.thread_columns.Divide(threadIdx.x >> tiling.slice_bits);
  const auto [thread_item, first_row] = tiling.thread_rows.Divide(line);
  const int item = static_cast<int>(thread_item);
  const bool has_item = item < bounds.extent(kBatch);
  const auto row = [&, first = first_row](int r) {
    return static_cast<int>(first + r * tiling.thread_rows.divisor());
  };
  const auto column = [&, first = first_column](int c) {
    return static_cast<int>(first + c * tiling.thread_columns.divisor());
  };
  const auto matrix = [&](std::size_t operand) {
    return static_cast<T*>(DynamicSharedMemory()) + tiling.shared[operand].offset +
           item * tiling.shared[operand].pitches[kBatch];
  };

  // The main loop. Its first iteration also loads the addend.
  Sum sums[kThreadTile][kThreadTile] = {};
  const bool has_addend = data.pointers[kAddend] != nullptr && partials == nullptr;
  std::int64_t start = split * tiling.k_per_split;
  const std::int64_t end = std::min(start + tiling.k_per_split, tiling.sizes[kK]);
  unsigned first_operand = has_addend ? kAddend : kA;
  do {
    bounds.Set(tiling, kK, start);
    const int k = bounds.extent(kK);
#pragma unroll 1
    for (unsigned operand = first_operand; operand <= (k > 0 ? kB : kAddend); ++operand)
      CopyTile<true, Word>(tiling.shared[operand], bounds, data.pointers[operand]);
    first_operand = kA;
    WaitForAsyncCopies();
    __syncthreads();

    if (has_item) {
      // A register tile that reaches over the edge repeats the last row or column.
      const SharedTile& a = tiling.shared[kA];
      const SharedTile& b = tiling.shared[kB];
      const T* a_rows[kThreadTile];
      const T* b_columns[kThreadTile];
#pragma unroll
      for (int i = 0; i < kThreadTile; ++i) {
        a_rows[i] = matrix(kA) + std::min(row(i), bounds.extent(kM) - 1) * a.pitches[kM] +
                    slice * a.pitches[kK];
        b_columns[i] = matrix(kB) + std::min(column(i), bounds.extent(kN) - 1) * b.pitches[kN] +
                       slice * b.pitches[kK];
      }
      const auto add_k_step = [&](int layer) {
        Sum x[kThreadTile];
        Sum y[kThreadTile];
#pragma unroll
        for (int i = 0; i < kThreadTile; ++i) {
          x[i] = math::Widen<Halves>(a_rows[i][layer * a.pitches[kK]]);
          y[i] = math::Widen<Halves>(b_columns[i][layer * b.pitches[kK]]);
        }
#pragma unroll
        for (int i = 0; i < kThreadTile * kThreadTile; ++i)
          sums[i / kThreadTile][i % kThreadTile] += x[i / kThreadTile] * y[i % kThreadTile];
      };
      // The trip count is uniform across threads, which keeps the offsets in scalar registers.
      const int whole = k & -slices;
#pragma unroll 2
      for (int layer = 0; layer < whole; layer += slices) add_k_step(layer);
      if (whole + slice < k) add_k_step(whole);
    }
    __syncthreads();
    start += tiling.tile[kK];
  } while (start < end);

  // Add the slices of K, which are in neighbouring lanes.
#pragma unroll 1
  for (int distance = 1; distance < slices; distance *= 2) {
#pragma unroll
    for (int i = 0; i < kThreadTile * kThreadTile; ++i)
      sums[i / kThreadTile][i % kThreadTile] +=
          ShuffleXor(sums[i / kThreadTile][i % kThreadTile], distance);
  }

  const auto for_outputs = [&](const auto& write) {
    if (!has_item || slice != 0) return;
#pragma unroll
    for (int i = 0; i < kThreadTile * kThreadTile; ++i) {
      const int r = row(i / kThreadTile);
      const int c = column(i % kThreadTile);
      if (r < bounds.extent(kM) && c < bounds.extent(kN))
        write(r, c, sums[i / kThreadTile][i % kThreadTile]);
    }
  };
  if (partials != nullptr) {
    // Only products with few outputs are split, so these offsets fit 32 bits.
    const int columns = static_cast<int>(tiling.sizes[kN]);
    const int origin = static_cast<int>(
        ((bounds.origin[kBatch] + item) * tiling.sizes[kM] + bounds.origin[kM]) * columns +
        bounds.origin[kN]);
    Sum* const own = partials + split;
    return for_outputs([&](int r, int c, Sum sum) {
      own[(origin + r * columns + c) * tiling.splits.divisor()] = sum;
    });
  }
  // The epilogue. The tile of `out` reuses the shared memory of `a` and `b`.
  const auto element = [&](std::size_t operand, int r, int c) {
    return matrix(operand) + r * tiling.shared[operand].pitches[kM] +
           c * tiling.shared[operand].pitches[kN];
  };
  for_outputs([&](int r, int c, Sum sum) {
    *element(kOut, r, c) = Epilogue(data, sum, has_addend, element(kAddend, r, c));
  });
  __syncthreads();
  CopyTile<false, Word>(tiling.shared[kOut], bounds, data.pointers[kOut]);
}

}  // namespace

void SmemTileGemm::Run(const core::Context& context, const base::MatmulData& data) const {
  const int bytes =
      tiling_.shared_bytes + (data.pointers[kAddend] != nullptr ? tiling_.addend_bytes : 0);
  math::VisitFloatOrWord(dtype_, [&]<class T>(T) {
    Launch(context, GemmSmemTile<T>,
           {tiling_.blocks, kTileThreads, static_cast<std::size_t>(bytes)}, tiling_, data,
           static_cast<SumOf<T>*>(split_k_.In(context)));
  });
  split_k_.Reduce(context, data);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul
