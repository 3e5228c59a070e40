// A block copies tiles of both factors into shared memory as they lie, in packs where it can. Each
// thread sums a cell of 4 x 4 outputs, whose rows and columns interleave with its neighbours'. The
// results pass through shared memory too, so that they leave in packs. A tile may hold many small
// matrices, or be as oblong as the product is.

#include <cstdint>

#include "gpu/matmul/epilogue.cuh"
#include "gpu/matmul/methods.h"
#include "gpu/primitives/launch.cuh"
#include "math/convert.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::blas {
namespace {

// Where a block's tile begins, and what is left of it at the ends of the tensors.
struct Window {
  // The extents are in one word, since an array that is indexed at run time leaves the registers.
  __device__ int extent(unsigned axis) const {
    return static_cast<int>(extents >> 16 * axis & 0xffff);
  }

  __device__ void Place(const Tiling& tiling, unsigned axis, std::int64_t start) {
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

template <bool kIsLoad, class Word>
__device__ __forceinline__ void CopyImage(const Image& image, const Window& window, void* data) {
  constexpr int kPack = kPackBytes / sizeof(Word);
  Word* global = static_cast<Word*>(data);
#pragma unroll
  for (int d = 0; d < 4; ++d) global += window.origin[d] * image.strides[d];
  Word* const shared = static_cast<Word*>(DynamicSharedMemory()) + image.offset;

  const auto extent = [&](int level) {
    return image.steps[level] == 0 ? 1 : window.extent(image.order[level]);
  };
  const int length =
      extent(0) * (image.merged > 0 ? extent(1) : 1) * (image.merged > 1 ? extent(2) : 1);
  const unsigned runs = image.merged > 0 ? 1 : extent(1);
  const unsigned planes = image.merged > 1 ? 1 : extent(2);
  const auto for_units = [&](const Divider in_run, int unit, const auto& move) {
    const unsigned count = planes * image.runs_in_plane.divisor() * in_run.divisor();
#pragma unroll 2
    for (unsigned u = threadIdx.x; u < count; u += kTileThreads) {
      const auto [line, place] = in_run.Divide(u);
      const auto [plane, run] = image.runs_in_plane.Divide(line);
      const int first = static_cast<int>(place) * unit;
      if (run >= runs || first >= length) continue;
      move(shared + (plane * image.shared_steps[2] + run * image.shared_steps[1] + first),
           global + (plane * image.steps[2] + run * image.steps[1]), first);
    }
  };
  if (image.has_packs && reinterpret_cast<std::uintptr_t>(global) % kPackBytes == 0) {
    for_units(image.packs_in_run, kPack, [&](Word* near, Word* run, int first) {
      if (first + kPack <= length) return Move<kIsLoad, uint4>(near, run + first);
#pragma unroll 1
      for (int i = 0; first + i < length; ++i) Move<kIsLoad, Word>(near + i, run + first + i);
    });
  } else {
    for_units(image.elements_in_run, 1, [&](Word* near, Word* run, int first) {
      Move<kIsLoad, Word>(near, run + first * image.steps[0]);
    });
  }
}

template <class T>
__global__ void __launch_bounds__(kTileThreads)
    MultiplyTiles(const TRIOPS_GRID_CONSTANT Tiling tiling,
                  const TRIOPS_GRID_CONSTANT base::ProductData data, math::SumOf<T>* partial) {
  using Sum = math::SumOf<T>;
  using Word = math::WordOf<T>;
  GridDependencySync();
  const auto [tile, part] = tiling.parts.Divide(blockIdx.x);
  const auto [band, column_tile] = tiling.column_tiles.Divide(tile);
  const auto [group, row_tile] = tiling.row_tiles.Divide(band);
  Window window;
  window.Place(tiling, kBatch, std::int64_t{group} * tiling.tile[kBatch]);
  window.Place(tiling, kRow, std::int64_t{row_tile} * tiling.tile[kRow]);
  window.Place(tiling, kColumn, std::int64_t{column_tile} * tiling.tile[kColumn]);

  const int slices = 1 << tiling.slice_bits;
  const int slice = static_cast<int>(threadIdx.x) & (slices - 1);
  const auto [line, first_column] = tiling.cell_columns.Divide(threadIdx.x >> tiling.slice_bits);
  const auto [thread_item, first_row] = tiling.cell_rows.Divide(line);
  const int item = static_cast<int>(thread_item);
  const bool has_item = item < window.extent(kBatch);
  const auto row = [&, first = first_row](int r) {
    return static_cast<int>(first + r * tiling.cell_rows.divisor());
  };
  const auto column = [&, first = first_column](int c) {
    return static_cast<int>(first + c * tiling.cell_columns.divisor());
  };
  const auto matrix = [&](std::size_t k) {
    return static_cast<T*>(DynamicSharedMemory()) + tiling.images[k].offset +
           item * tiling.images[k].pitches[kBatch];
  };

  Sum sums[kCell][kCell] = {};
  const bool has_addend = data.pointers[kAddend] != nullptr && partial == nullptr;
  std::int64_t start = part * tiling.part_depth;
  const std::int64_t end = std::min(start + tiling.part_depth, tiling.sizes[kDepth]);
  unsigned first_operand = has_addend ? kAddend : kLeft;
  do {
    window.Place(tiling, kDepth, start);
    const int depth = window.extent(kDepth);
#pragma unroll 1
    for (unsigned k = first_operand; k <= (depth > 0 ? kRight : kAddend); ++k)
      CopyImage<true, Word>(tiling.images[k], window, data.pointers[k]);
    first_operand = kLeft;
    WaitForAsyncCopies();
    __syncthreads();

    if (has_item) {
      // A cell that reaches over the edge repeats the last row or column.
      const Image& a = tiling.images[kLeft];
      const Image& b = tiling.images[kRight];
      const T* a_rows[kCell];
      const T* b_columns[kCell];
#pragma unroll
      for (int i = 0; i < kCell; ++i) {
        a_rows[i] = matrix(kLeft) + std::min(row(i), window.extent(kRow) - 1) * a.pitches[kRow] +
                    slice * a.pitches[kDepth];
        b_columns[i] = matrix(kRight) +
                       std::min(column(i), window.extent(kColumn) - 1) * b.pitches[kColumn] +
                       slice * b.pitches[kDepth];
      }
      const auto add_layer = [&](int layer) {
        Sum x[kCell];
        Sum y[kCell];
#pragma unroll
        for (int i = 0; i < kCell; ++i) {
          x[i] = math::Widen<Halves>(a_rows[i][layer * a.pitches[kDepth]]);
          y[i] = math::Widen<Halves>(b_columns[i][layer * b.pitches[kDepth]]);
        }
#pragma unroll
        for (int i = 0; i < kCell * kCell; ++i)
          sums[i / kCell][i % kCell] += x[i / kCell] * y[i % kCell];
      };
      // The loop is the same for all threads, which keeps its offsets in scalar registers.
      const int whole = depth & -slices;
#pragma unroll 2
      for (int layer = 0; layer < whole; layer += slices) add_layer(layer);
      if (whole + slice < depth) add_layer(whole);
    }
    __syncthreads();
    start += tiling.tile[kDepth];
  } while (start < end);

#pragma unroll 1
  for (int distance = 1; distance < slices; distance *= 2) {
#pragma unroll
    for (int i = 0; i < kCell * kCell; ++i)
      sums[i / kCell][i % kCell] += ShuffleXor(sums[i / kCell][i % kCell], distance);
  }

  const auto for_outputs = [&](const auto& write) {
    if (!has_item || slice != 0) return;
#pragma unroll
    for (int i = 0; i < kCell * kCell; ++i) {
      const int r = row(i / kCell);
      const int c = column(i % kCell);
      if (r < window.extent(kRow) && c < window.extent(kColumn))
        write(r, c, sums[i / kCell][i % kCell]);
    }
  };
  if (partial != nullptr) {
    // Parts are made only of few outputs, so their places fit 32 bits.
    const int columns = static_cast<int>(tiling.sizes[kColumn]);
    const int corner = static_cast<int>(
        ((window.origin[kBatch] + item) * tiling.sizes[kRow] + window.origin[kRow]) * columns +
        window.origin[kColumn]);
    Sum* const own = partial + part;
    return for_outputs([&](int r, int c, Sum sum) {
      own[(corner + r * columns + c) * tiling.parts.divisor()] = sum;
    });
  }
  const auto element = [&](std::size_t k, int r, int c) {
    return matrix(k) + r * tiling.images[k].pitches[kRow] + c * tiling.images[k].pitches[kColumn];
  };
  for_outputs([&](int r, int c, Sum sum) {
    *element(kOut, r, c) = Result(data, sum, has_addend, element(kAddend, r, c));
  });
  __syncthreads();
  CopyImage<false, Word>(tiling.images[kOut], window, data.pointers[kOut]);
}

}  // namespace

void Tiles::Run(const core::Context& context, const base::ProductData& data) const {
  const int bytes =
      tiling_.shared_bytes + (data.pointers[kAddend] != nullptr ? tiling_.addend_bytes : 0);
  math::VisitFloatOrWord(dtype_, [&]<class T>(T) {
    Launch(context, MultiplyTiles<T>,
           {tiling_.blocks, kTileThreads, static_cast<std::size_t>(bytes)}, tiling_, data,
           static_cast<math::SumOf<T>*>(partial_.In(context)));
  });
  partial_.Finish(context, data);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::blas
