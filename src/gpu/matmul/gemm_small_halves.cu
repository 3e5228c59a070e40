// Batched GEMM of halves on the matrix unit, chosen for matrices of nearly 32 x 32, where FMA would
// be slower than memory. A block of two warps takes one pair of matrices. It copies both to shared
// memory with zeros beyond K, each warp multiplies 16 rows, and the sums pass through shared memory
// too, so that every thread writes whole packs.

#include <array>
#include <cstdint>

#include "gpu/matmul/epilogue.cuh"
#include "gpu/matmul/kernels.h"
#include "gpu/matmul/stages.cuh"
#include "gpu/matmul/warp_tile.cuh"
#include "gpu/primitives/launch.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul {
namespace {

constexpr int kSide = 32;
constexpr int kPackSize = kPackBytes / 2;
constexpr int kPacks = kSide / kPackSize;
constexpr unsigned kBlockThreads = kSide / kMmaRows * kLogicalWarp;
// The padding keeps the rows of the sums in different banks.
constexpr int kSumPitch = kSide + kPackSize;

// With `kIsByRows`, `b` is contiguous along N, and otherwise along K. `packs` says by operand
// whether its pointer is aligned.
template <class T, bool kIsByRows>
__global__ void __launch_bounds__(kBlockThreads)
    GemmSmallHalves(const std::array<core::Axis, 4> axes, const std::array<bool, 4> packs,
                    const base::MatmulData data) {
  using Shared = SwizzledTile<T, kPacks>;
  using Tile = WarpTile<T, kMmaRows, kSide>;
  const auto matrix = [&](std::size_t operand) {
    return static_cast<T*>(data.pointers[operand]) + blockIdx.x * axes[kBatch].strides[operand];
  };
  const auto size = [&](std::size_t d) { return static_cast<int>(axes[d].size); };
  const Shared a{static_cast<T*>(DynamicSharedMemory())};
  const Shared b = a.From(kSide);

  constexpr std::size_t kOuter = kIsByRows ? kK : kN;
  constexpr std::size_t kInner = kIsByRows ? kN : kK;
  using Copier = StageCopier<T, kSide, kPacks, kBlockThreads>;
  Copier({matrix(kA), axes[kM].strides[kA], 1, size(kM)}, packs[kA]).CopyNext(a, size(kK));
  Copier({matrix(kB), axes[kOuter].strides[kB], 1, size(kOuter)}, packs[kB])
      .CopyNext(b, size(kInner));
  WaitForAsyncCopies();
  __syncthreads();

  Tile tile;
#pragma unroll
  for (int step = 0; step < kSide / kMmaDepth; ++step) {
    typename Tile::Operands operands;
    operands.template Load<kIsByRows>(a.From(WarpId() * kMmaRows), b, step);
    tile.Add(operands);
  }
  auto* const sums = static_cast<float*>(DynamicSharedMemory());
  __syncthreads();
  tile.Store(sums + WarpId() * kMmaRows * kSumPitch, kSumPitch);
  __syncthreads();

  const bool has_addend = data.pointers[kAddend] != nullptr;
  const int column = static_cast<int>(threadIdx.x % kPacks) * kPackSize;
#pragma unroll 1
  for (auto row = static_cast<int>(threadIdx.x / kPacks); row < size(kM) && column < size(kN);
       row += kBlockThreads / kPacks) {
    const auto own =
        *reinterpret_cast<const Pack<float, kPackSize>*>(sums + row * kSumPitch + column);
    const auto results = Pack<T, kPackSize>::From([&](int c) {
      const std::int64_t at =
          row * axes[kM].strides[kAddend] + (column + c) * axes[kN].strides[kAddend];
      return Epilogue(data, own[c], has_addend, has_addend ? matrix(kAddend) + at : nullptr);
    });
    T* const out = matrix(kOut) + row * axes[kM].strides[kOut] + column;
    if (packs[kOut]) {
      results.Store(out);
    } else {
#pragma unroll
      for (int c = 0; c < kPackSize; ++c) out[c] = results[c];
    }
  }
}

}  // namespace

void SmallHalfGemm::Run(const core::Context& context, const base::MatmulData& data) const {
  std::array<bool, 4> packs{};
  for (const std::size_t operand : {kOut, kA, kB})
    packs[operand] = reinterpret_cast<std::uintptr_t>(data.pointers[operand]) % kPackBytes == 0;
  math::VisitFloatOrWord(layout_.dtype, [&]<class T>(T) {
    if constexpr (math::Half<T>) {
      Launch(context,
             layout_.IsDense(kB, kN) ? GemmSmallHalves<T, true> : GemmSmallHalves<T, false>,
             {layout_.size(kBatch), kBlockThreads, kSide * kSumPitch * sizeof(float)}, layout_.axes,
             packs, data);
    }
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul
