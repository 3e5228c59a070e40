// Batched GEMM of matrices of nearly 32 x 32, where register tiles would read each factor too
// often. A block of two warps takes one pair of matrices. It copies both to shared memory with
// zeros beyond K, and each warp computes 16 columns: halves on the matrix unit, and other floats by
// FMA. The sums pass through shared memory too. Global memory is accessed in packs where an operand
// has them, and otherwise with one lane for each element of a row.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <type_traits>

#include "gpu/matmul/epilogue.cuh"
#include "gpu/matmul/kernels.h"
#include "gpu/matmul/stages.cuh"
#include "gpu/matmul/warp_tile.cuh"
#include "gpu/primitives/launch.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul {
namespace {

constexpr int kSide = kLogicalWarp;
constexpr int kWarps = 2;
constexpr int kWarpColumns = kSide / kWarps;
constexpr unsigned kBlockThreads = kWarps * kLogicalWarp;
// The padding keeps the rows of the sums in different banks.
constexpr int kSumPitch = kSide + 8;

template <class T>
constexpr int kPacksPerRow = kSide * sizeof(T) / kPackBytes;
template <class T>
using SharedMatrix = SwizzledTile<T, kPacksPerRow<T>>;

// Starts to copy vectors of `length` elements to shared memory, and fills it up with zeros.
template <class T>
__device__ __forceinline__ void CopyMatrix(const SharedMatrix<T>& to, const GlobalVectors<T>& from,
                                           int length, bool has_packs) {
  if (has_packs)
    return StageCopier<T, kSide, kPacksPerRow<T>, kBlockThreads>(from, true).CopyNext(to, length);
  // The lanes go along the denser axis, and each warp takes half of the other. A thread's loads are
  // all in flight before its first store.
  constexpr int kEach = kSide / kWarps;
  constexpr int kSize = SharedMatrix<T>::kPackSize;
  const bool is_across = std::abs(from.pitch) < std::abs(from.k_stride);
  const std::int64_t step = is_across ? +from.k_stride : +from.pitch;
  const auto first = static_cast<int>(WarpId()) * kEach;
  const bool has_lane = static_cast<int>(LaneId()) < (is_across ? +from.count : length);
  const int count = has_lane ? (is_across ? length : +from.count) - first : 0;
  const T* element =
      from.data + first * step + LaneId() * (is_across ? +from.pitch : +from.k_stride);
  T elements[kEach] = {};
#pragma unroll
  for (int i = 0; i < kEach; ++i, element += step) {
    if (i < count) elements[i] = *element;
  }
  if (is_across) {
#pragma unroll
    for (int i = 0; i < kEach; i += kSize) {
      *reinterpret_cast<Pack<T, kSize>*>(to.At(LaneId(), (first + i) / kSize)) =
          Pack<T, kSize>::From([&](int e) { return elements[i + e]; });
    }
  } else {
#pragma unroll
    for (int i = 0; i < kEach; ++i)
      to.From(first).At(i, LaneId() / kSize)[LaneId() % kSize] = elements[i];
  }
}

// With `kIsByRows`, `b` is read along N, and otherwise along K. `packs` says by operand whether its
// rows are whole, aligned packs.
template <class T, bool kIsByRows>
__global__ void __launch_bounds__(kBlockThreads)
    GemmSmall(const std::array<core::Axis, 4> axes, const std::array<bool, 4> packs,
              const base::MatmulData data) {
  using Tile = WarpTile<T, kSide, kWarpColumns>;
  constexpr int kPackSize = SharedMatrix<T>::kPackSize;
  const auto stride = [&](std::size_t operand, std::size_t d) { return axes[d].strides[operand]; };
  const auto matrix = [&](std::size_t operand) {
    return static_cast<T*>(data.pointers[operand]) + blockIdx.x * stride(operand, kBatch);
  };
  const auto size = [&](std::size_t d) { return static_cast<int>(axes[d].size); };

  // Load the factors.
  const SharedMatrix<T> a{static_cast<T*>(DynamicSharedMemory())};
  const SharedMatrix<T> b = a.From(kSide);
  constexpr std::size_t kOuter = kIsByRows ? kK : kN;
  constexpr std::size_t kInner = kIsByRows ? kN : kK;
  CopyMatrix(a, {matrix(kA), stride(kA, kM), stride(kA, kK), size(kM)}, size(kK), packs[kA]);
  CopyMatrix(b, {matrix(kB), stride(kB, kOuter), stride(kB, kInner), size(kOuter)}, size(kInner),
             packs[kB]);
  WaitForAsyncCopies();
  __syncthreads();

  // Multiply, two steps at a time.
  constexpr int kDepth = Tile::kPacksPerStep * kPackSize;
  const unsigned first_column = WarpId() * kWarpColumns;
  Tile tile;
#pragma unroll 1
  for (int step = 0; step * kDepth < size(kK); step += 2) {
#pragma unroll
    for (int next = 0; next < 2; ++next) {
      typename Tile::Operands operands;
      operands.template Load<kIsByRows>(a, b.From(kIsByRows ? 0 : first_column), step + next,
                                        first_column);
      tile.Add(operands);
    }
  }
  auto* const sums = static_cast<SumOf<T>*>(DynamicSharedMemory());
  __syncthreads();
  tile.Store(sums + first_column, kSumPitch);
  __syncthreads();

  // The epilogue.
  const bool has_addend = data.pointers[kAddend] != nullptr;
  const auto result = [&](int row, int column, SumOf<T> sum) {
    const std::int64_t at = row * stride(kAddend, kM) + column * stride(kAddend, kN);
    return Epilogue(data, sum, has_addend, has_addend ? matrix(kAddend) + at : nullptr);
  };
  if (packs[kOut]) {
    const int column = static_cast<int>(threadIdx.x % kPacksPerRow<T>) * kPackSize;
    if (column >= size(kN)) return;
#pragma unroll 1
    for (auto row = static_cast<int>(threadIdx.x / kPacksPerRow<T>); row < size(kM);
         row += kBlockThreads / kPacksPerRow<T>) {
      const auto own =
          *reinterpret_cast<const Pack<SumOf<T>, kPackSize>*>(sums + row * kSumPitch + column);
      Pack<T, kPackSize>::From([&](int c) {
        return result(row, column + c, own[c]);
      }).Store(matrix(kOut) + row * stride(kOut, kM) + column);
    }
    return;
  }
  const auto column = static_cast<int>(LaneId());
  if (column >= size(kN)) return;
  T* out = matrix(kOut) + WarpId() * stride(kOut, kM) + column * stride(kOut, kN);
#pragma unroll 4
  for (auto row = static_cast<int>(WarpId()); row < size(kM);
       row += kWarps, out += kWarps * stride(kOut, kM))
    *out = result(row, column, sums[row * kSumPitch + column]);
}

}  // namespace

void SmallGemm::Run(const core::Context& context, const base::MatmulData& data) const {
  const bool is_by_rows = std::abs(layout_.stride(kB, kN)) <= std::abs(layout_.stride(kB, kK));
  std::array<bool, 4> packs{};
  packs[kOut] = HasPacksAlong(layout_, kOut, kN, data.pointers[kOut]);
  packs[kA] = HasPacksAlong(layout_, kA, kK, data.pointers[kA]);
  packs[kB] = HasPacksAlong(layout_, kB, is_by_rows ? kN : kK, data.pointers[kB]);
  math::VisitFloatOrWord(layout_.dtype, [&]<class T>(T) {
    if constexpr (math::Half<T> || std::is_floating_point_v<T>) {
      const std::size_t bytes =
          std::max(2 * kSide * kSide * sizeof(T), kSide * kSumPitch * sizeof(SumOf<T>));
      Launch(context, is_by_rows ? GemmSmall<T, true> : GemmSmall<T, false>,
             {layout_.size(kBatch), kBlockThreads, bytes}, layout_.axes, packs, data);
    }
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul
