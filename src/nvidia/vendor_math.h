#pragma once

#include <cuda_runtime.h>

#include <concepts>

#include "math/arithmetic.h"
#include "math/elementary.h"
#include "math/special.h"

namespace infini::ops::inline triops_abi::nvidia {

// No other type may convert to a parameter.
template <class T>
concept Single = std::same_as<T, float>;

// The functors that have a quicker version here. See `math::fn::Library`.
struct OwnMath {
  __device__ static float Of(math::fn::Rsqrt /*functor*/, float x) { return rsqrtf(x); }
  __device__ static double Of(math::fn::Rsqrt /*functor*/, double x) { return rsqrt(x); }
  __device__ static float Of(math::fn::Erfinv /*functor*/, float x) { return erfinvf(x); }
  __device__ static double Of(math::fn::Erfinv /*functor*/, double x) { return erfinv(x); }

  // The reciprocal is within one step. Scaled by a quarter, it is never subnormal unless the result
  // is 0.
  __device__ static float Of(math::fn::Sigmoid /*functor*/, Single auto x) {
    float inverse;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(fmaf(expf(-x), 0.25F, 0.25F)));
    return __fmul_rn(inverse, 0.25F);
  }

  // These three give the bits of the plain functors, which they fall back on for large quotients.
  __device__ static float Of(math::fn::FloorDiv plain, Single auto x, Single auto y) {
    float floor;
    return FindFloor(x, y, floor) ? floor : plain(Plain{}, x, y);
  }
  __device__ static float Of(math::fn::Remainder plain, Single auto x, Single auto y) {
    float floor;
    if (!FindFloor(x, y, floor)) return plain(Plain{}, x, y);
    const float rest = fmaf(-floor, y, x);
    return copysignf(rest, rest == 0 ? x : y);
  }
  __device__ static float Of(math::fn::Fmod plain, Single auto x, Single auto y) {
    float floor;
    if (!FindFloor(fabsf(x), fabsf(y), floor)) return plain(x, y);
    return copysignf(fmaf(-floor, fabsf(y), fabsf(x)), x);
  }

 private:
  struct None {};
  using Plain = math::fn::Library<None>;

  // The floor of the exact quotient. A rough one rounds to that or to one more, and the sign of its
  // remainder tells which.
  __device__ static bool FindFloor(float x, float y, float& floor) {
    const float rough = rintf(__fdividef(x, y));
    const float rest = fmaf(-rough, y, x);
    floor = rest * copysignf(1, y) < 0 ? rough - 1 : rough;
    return fabsf(rough) < 0x1p20F && fabsf(y) < 0x1p126F;
  }
};

}  // namespace infini::ops::inline triops_abi::nvidia
