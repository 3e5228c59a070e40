#pragma once

// The matrix unit in plain arithmetic, for devices whose vendor provides none. Its fragments have
// the layout that matrix.cuh describes, so a kernel needs about the same registers with either.

#include <array>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "gpu/primitives/warp.cuh"
#include "math/types.h"
#include "vendor_kernel.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// `threadIdx.x`, as a value that the compiler must compute anew each time. Otherwise it hoists
// every address that depends only on the thread out of the loops, and runs out of registers.
__device__ __forceinline__ unsigned UnhoistedThreadId() {
  unsigned zero = 0;
  asm volatile("" : "+r"(zero));
  return threadIdx.x + zero;
}

struct PortableMatrixUnit {
  // Whether `Mma` is a hardware instruction. It is meaningful only in device code.
  static constexpr bool kIsNative = false;

  // c += a b, by `Mma` of matrix.cuh.
  template <class T>
  __device__ static void Mma(std::array<float, 4>& c, const std::array<std::uint32_t, 4>& a,
                             const std::array<std::uint32_t, 2>& b) {
    c = AddProducts<T>(c, Join(a[0], a[2]), Join(a[1], a[3]), Join(b[0], b[1]));
  }

  // Loads four 8 x 8 matrices of halves from shared memory. `row(m, r)` is the address of row r of
  // matrix m. Word m of lane l has the elements 2 (l % 4) and the next of row l / 4 of matrix m, or
  // of its transpose.
  template <bool kTransposed, class Row>
  __device__ static std::array<std::uint32_t, 4> LoadMatrices(const Row& row) {
    const unsigned lane = UnhoistedThreadId() % kLogicalWarp;
    const unsigned group = lane / 4;
    const unsigned pair = lane % 4;
    std::array<std::uint32_t, 4> words;
#pragma unroll
    for (unsigned m = 0; m < 4; ++m) {
      if constexpr (kTransposed) {
        words[m] = row(m, 2 * pair)[group].bits | std::uint32_t{row(m, 2 * pair + 1)[group].bits}
                                                      << 16;
      } else {
        words[m] = reinterpret_cast<const std::uint32_t*>(row(m, group))[pair];
      }
    }
    return words;
  }

  template <class T>
  __device__ static std::uint32_t PackHalves(float low, float high) {
    if constexpr (std::is_same_v<T, math::Float16>) {
      return Halves::ToFloat16(low).bits | std::uint32_t{Halves::ToFloat16(high).bits} << 16;
    } else {
      return Halves::ToBFloat16(low).bits | std::uint32_t{Halves::ToBFloat16(high).bits} << 16;
    }
  }

  __device__ static float Exp2(float x) { return exp2f(x); }

  // The copies are synchronous, so there is nothing to wait for.
  __device__ static void CopyAsyncOrZero(void* to, const void* from, bool is_wanted) {
    *static_cast<uint4*>(to) = is_wanted ? *static_cast<const uint4*>(from) : uint4{0, 0, 0, 0};
  }
  __device__ static void CommitCopies() {}
  template <int kPending>
  __device__ static void WaitForCopies() {}

 private:
  __device__ static std::uint64_t Join(std::uint32_t low, std::uint32_t high) {
    return low | std::uint64_t{high} << 32;
  }

  template <class T>
  __device__ static float AddDot(float sum, std::uint64_t x, std::uint64_t y) {
#pragma unroll
    for (int shift = 0; shift < 64; shift += 16) {
      sum += Halves::ToFloat(T{static_cast<std::uint16_t>(x >> shift)}) *
             Halves::ToFloat(T{static_cast<std::uint16_t>(y >> shift)});
    }
    return sum;
  }

  // Four lanes hold a row of A or a column of B, four elements each. A lane fetches its two rows
  // and two columns by shuffles. A kernel has hundreds of these products, so inlining them would
  // take minutes to compile.
  template <class T>
  __device__ __attribute__((noinline)) static std::array<float, 4> AddProducts(
      std::array<float, 4> c, std::uint64_t upper_row, std::uint64_t lower_row,
      std::uint64_t column) {
    const unsigned row_lane = FirstPhysicalLane() + LaneId() / 4 * 4;
    const unsigned column_lane = FirstPhysicalLane() + LaneId() % 4 * 8;
#pragma unroll 1
    for (unsigned part = 0; part < 4; ++part) {
      const std::uint64_t upper = Shuffle(upper_row, row_lane + part);
      const std::uint64_t lower = Shuffle(lower_row, row_lane + part);
      const std::uint64_t left = Shuffle(column, column_lane + part);
      const std::uint64_t right = Shuffle(column, column_lane + 4 + part);
      c = {AddDot<T>(c[0], upper, left), AddDot<T>(c[1], upper, right),
           AddDot<T>(c[2], lower, left), AddDot<T>(c[3], lower, right)};
    }
    return c;
  }
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
