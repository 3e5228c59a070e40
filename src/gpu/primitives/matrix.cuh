#pragma once

// Matrix multiply-accumulate (MMA) of halves by a logical warp: C[16 x 8] += A[16 x 16] B[16 x 8],
// with exact products and float32 sums. All 32 lanes must call each function together.
//
// The operands are fragments, spread over the lanes' registers as for PTX's m16n8k16. A word holds
// two halves that are neighbours along k, the first in its low bits. With g = `FragmentRow()` and
// p = `FragmentColumn()`, a lane holds:
//
//   A  words (g, p), (g + 8, p), (g, p + 8), (g + 8, p + 8), as (row, k)
//   B  words (p, g), (p + 8, g), as (k, column)
//   C  floats (g, p), (g, p + 1), (g + 8, p), (g + 8, p + 1), as (row, column)
//
// A kernel may fill the words itself, in any order of k that is the same for A and B.

#include <array>
#include <cstddef>
#include <cstdint>

#include "gpu/primitives/portable_matrix.cuh"
#include "gpu/primitives/warp.cuh"

#if __has_include("vendor_matrix.cuh")
#include "vendor_matrix.cuh"
#else
namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
using MatrixUnit = PortableMatrixUnit;
inline std::size_t MaxSharedBytes() { return 64 << 10; }
}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
#endif

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

inline constexpr int kMmaRows = 16;
inline constexpr int kMmaColumns = 8;
inline constexpr int kMmaDepth = 16;

using FragmentA = std::array<std::uint32_t, 4>;
using FragmentB = std::array<std::uint32_t, 2>;
using FragmentC = std::array<float, 4>;

// `threadIdx.x`, for computing addresses in tiles. The portable unit leaves no registers in which
// to keep those addresses across a loop, so there they are recomputed.
__device__ __forceinline__ unsigned TileThreadId() {
  return MatrixUnit::kIsNative ? +threadIdx.x : UnhoistedThreadId();
}

__device__ inline unsigned FragmentRow() { return TileThreadId() % kLogicalWarp / 4; }
__device__ inline unsigned FragmentColumn() { return TileThreadId() % kLogicalWarp % 4 * 2; }

// c += a b. `T` is `math::Float16` or `math::BFloat16`.
template <class T>
__device__ __forceinline__ void Mma(FragmentC& c, const FragmentA& a, const FragmentB& b) {
  MatrixUnit::Mma<T>(c, a, b);
}

// The three loads read a 16 x 16 tile of shared memory. `at(i, j)` returns the `const T*` of the
// element j of the stored row i, for i below 16 and j either 0 or 8. The 8 elements from there on
// are contiguous, and aligned to 16 bytes. To avoid bank conflicts, pad or swizzle the rows so that
// 8 consecutive ones begin in different 16-byte groups of banks.

// A, stored as [row][k].
template <class At>
__device__ __forceinline__ FragmentA LoadFragmentA(const At& at) {
  return MatrixUnit::LoadMatrices<false>(
      [&](unsigned m, unsigned r) { return at(m % 2 * 8 + r, m / 2 * 8); });
}

// B for 16 columns, stored as [column][k], like the weights of a linear layer.
template <class At>
__device__ __forceinline__ std::array<FragmentB, 2> LoadFragmentsB(const At& at) {
  const auto words = MatrixUnit::LoadMatrices<false>(
      [&](unsigned m, unsigned r) { return at(m / 2 * 8 + r, m % 2 * 8); });
  return {{{words[0], words[1]}, {words[2], words[3]}}};
}

// B for 16 columns, stored as [k][column].
template <class At>
__device__ __forceinline__ std::array<FragmentB, 2> LoadFragmentsBTransposed(const At& at) {
  const auto words = MatrixUnit::LoadMatrices<true>(
      [&](unsigned m, unsigned r) { return at(m % 2 * 8 + r, m / 2 * 8); });
  return {{{words[0], words[1]}, {words[2], words[3]}}};
}

// Rounds two floats to the nearest `T`, into one word.
template <class T>
__device__ __forceinline__ std::uint32_t PackHalves(float low, float high) {
  return MatrixUnit::PackHalves<T>(low, high);
}

// Rounds 16 columns of a result, so that they are the left operand of the next product.
template <class T>
__device__ __forceinline__ FragmentA ToFragmentA(const FragmentC& left, const FragmentC& right) {
  return {PackHalves<T>(left[0], left[1]), PackHalves<T>(left[2], left[3]),
          PackHalves<T>(right[0], right[1]), PackHalves<T>(right[2], right[3])};
}

// 2 to the power of x, within 2 ulp. A subnormal result may be 0.
__device__ __forceinline__ float FastExp2(float x) { return MatrixUnit::Exp2(x); }

// Starts to copy 16 aligned bytes from global to shared memory. Unless `is_wanted`, it writes zeros
// and does not read `from`.
__device__ __forceinline__ void CopyAsyncOrZero(void* to, const void* from, bool is_wanted) {
  MatrixUnit::CopyAsyncOrZero(to, from, is_wanted);
}

// Closes a group of asynchronous copies: all that the thread has started since its last commit,
// including those of `CopyAsync`. A group may be empty.
__device__ __forceinline__ void CommitCopies() { MatrixUnit::CommitCopies(); }

// Waits for all but the thread's latest `kPending` groups. Other threads see the data after the
// next barrier.
template <int kPending>
__device__ __forceinline__ void WaitForCopies() {
  MatrixUnit::WaitForCopies<kPending>();
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
