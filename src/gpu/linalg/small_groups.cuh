#pragma once

// The algorithms of math/small as device code, and the thread groups that run them.

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "math/small/job.h"
#include "math/types.h"
#include "vendor_kernel.cuh"

#define TRIOPS_INLINE __device__ __forceinline__

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::small {

template <int kOrder, class Body>
TRIOPS_INLINE void Loop(int first, int last, const Body& body) {
#pragma unroll
  for (int i = 0; i < kOrder; ++i) {
    if (i >= first && i < last) body(i);
  }
}

template <class Real>
TRIOPS_INLINE Real Sqrt(Real x) {
  return std::sqrt(x);
}

template <class Real>
TRIOPS_INLINE Real Abs(Real x) {
  return std::fabs(x);
}

// These take one instruction, where a comparison and a select take two.
TRIOPS_INLINE float Larger(float x, float y) { return std::fmax(x, y); }
TRIOPS_INLINE float Smaller(float x, float y) { return std::fmin(x, y); }

// These refine the hardware's approximation by one step of Newton's method. The IEEE versions add a
// branch for extreme operands, and a small batch spends most of its time fetching instructions.
TRIOPS_INLINE float SqrtInRange(float x) {
  const float inverse = rsqrtf(x);
  const float root = x * inverse;
  return std::fma(std::fma(-root, root, x), 0.5F * inverse, root);
}
TRIOPS_INLINE float RsqrtInRange(float x) {
  const float inverse = rsqrtf(x);
  return std::fma(std::fma(-x * inverse, inverse, 1.0F), 0.5F * inverse, inverse);
}
TRIOPS_INLINE float DivideInRange(float x, float y) {
  const float inverse = __fdividef(1, y);
  const float quotient = x * inverse;
  return std::fma(std::fma(-quotient, y, x), inverse, quotient);
}

template <class Real>
TRIOPS_INLINE Real Complement(Real x) {
  return std::bit_cast<Real>(~std::bit_cast<math::WordOf<Real>>(x));
}

template <class Real>
TRIOPS_INLINE Real Masked(Real x, Real bits) {
  using Word = math::WordOf<Real>;
  return std::bit_cast<Real>(std::bit_cast<Word>(x) & std::bit_cast<Word>(bits));
}

TRIOPS_INLINE bool AnyLane(bool mask) { return mask; }

template <class Real>
TRIOPS_INLINE Real Pick(const Real* first, int pitch, Real line) {
  return first[static_cast<int>(line) * pitch];
}

#include "math/small/run-inl.h"

// 8, 16 or 32 neighbouring lanes of a warp, each of which holds one line in its registers. All
// groups of a warp run in step. `SingleThreadGroup` documents the members.
template <class RealType, int kMaxLines>
struct SubwarpGroup {
  using Element = RealType;
  using Real = RealType;
  static constexpr int kOrder = kMaxLines;
  static constexpr int kLanes = kOrder;
  static constexpr int kSlots = 1;

  static constexpr int Slot(int /*line*/) { return 0; }

  template <class Body>
  TRIOPS_INLINE void For(int first, int last, const Body& body) const {
    Loop<kOrder>(first, last, body);
  }

  template <class Body>
  TRIOPS_INLINE void ForLines(int first, int last, const Body& body) const {
    if (lane >= first && lane < last) body(0, lane);
  }

  // Each round pairs every lane with `lane ^ pattern`, so each pair meets in exactly one round.
  template <class Body>
  TRIOPS_INLINE void ForPairs(int count, const Body& body) const {
#pragma unroll 1
    for (int pattern = 1; pattern < kOrder && pattern < 2 * count; ++pattern) {
      const int other = lane ^ pattern;
      const int is_first = lane >= count || other >= count ? 0 : lane < other ? 1 : -1;
      body(0, 0, [&](Real x) { return ShuffleXor(x, static_cast<unsigned>(pattern)); }, is_first);
    }
  }

  TRIOPS_INLINE Real Broadcast(int line, Real x) const {
    return Shuffle(x, start + static_cast<unsigned>(line));
  }

  TRIOPS_INLINE Real Max(Real x) const {
#pragma unroll
    for (unsigned distance = 1; distance < kLanes; distance *= 2)
      x = Larger(x, ShuffleXor(x, distance));
    return x;
  }

  TRIOPS_INLINE bool Any(bool mask) const { return Ballot(mask) != 0; }
  TRIOPS_INLINE void Sync() const { SyncWarp(); }

  TRIOPS_INLINE void SwapInPivot(Real (&a)[1][kOrder + 1], int k, int count) const {
    const bool competes = lane >= k && lane < count;
    const Real own = Select(competes, Abs(a[0][k]), Real{-1});
    const bool is_largest = Max(own) == own && competes;
    const auto largest =
        static_cast<std::uint32_t>(Ballot(is_largest) >> start) & (~0U >> (32 - kLanes));
    const int pivot = largest == 0 ? k : __ffs(static_cast<int>(largest)) - 1;
    if (!Any(pivot != k)) return;
    const int source = lane == k ? pivot : lane == pivot ? k : lane;
    Loop<kOrder + 1>(0, kOrder + 1, [&](int i) { a[0][i] = Broadcast(source, a[0][i]); });
  }

  int size = kOrder;
  int lane = static_cast<int>(threadIdx.x % kLanes);
  unsigned start = threadIdx.x % WarpSize() / kLanes * kLanes;
};

// The largest order that one thread holds alone.
inline constexpr int kSingleThreadOrder = 4;

template <class Real, int kOrder>
using GroupFor =
    std::conditional_t<kOrder == kSingleThreadOrder, SingleThreadGroup<Real, Real, kOrder>,
                       SubwarpGroup<Real, kOrder>>;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::small

#undef TRIOPS_INLINE
