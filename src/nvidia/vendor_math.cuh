#pragma once

#include <cuda_runtime.h>

#include <concepts>

#include "math/activations.h"
#include "math/arithmetic.h"
#include "math/elementary.h"
#include "math/special.h"

namespace infini::ops::inline triops_abi::nvidia {

// As a parameter it takes only a float, so that a double never converts to it.
template <class T>
concept Single = std::same_as<T, float>;

// The functors that have a quicker version here. See `math::fn::Library`.
struct OwnMath {
  __device__ static float Of(math::fn::Rsqrt /*functor*/, float x) { return rsqrtf(x); }
  __device__ static double Of(math::fn::Rsqrt /*functor*/, double x) { return rsqrt(x); }
  __device__ static float Of(math::fn::Erfinv /*functor*/, float x) { return erfinvf(x); }
  __device__ static double Of(math::fn::Erfinv /*functor*/, double x) { return erfinv(x); }

  // The plain functor, with an approximate reciprocal that is within 1 ulp.
  __device__ static float Of(math::fn::Sigmoid /*functor*/, Single auto x) {
    const float small = expf(-fabsf(x));
    const float inverse = ApproximateReciprocal(1 + small);
    return x < 0 ? __fmul_rn(small, inverse) : inverse;
  }

  // The tail of the normal distribution is exp(-x^2 / 2) times a smooth function of
  // t = 1 / (1 + 0.35 |x|), which this polynomial fits to 4e-8. That takes half the instructions of
  // `erfcf`, with which the half types would not keep up with memory.
  __device__ static float Of(math::fn::Gelu /*functor*/, Single auto x) {
    const float t = ApproximateReciprocal(fmaf(0.35F, fabsf(x), 1));
    const float smooth =
        math::fn::Polynomial(t, 0.139619738, 0.139893457, 0.119586177, 0.106547907, -0.0257086046,
                             0.163135499, -0.259327978, 0.145783439, -0.0295296554);
    const float tail = __fmul_rn(t * smooth, exp2f(x * x * -0.721347520F));
    return x * (x < 0 ? tail : 1 - tail);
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

  __device__ static float ApproximateReciprocal(float x) {
    float inverse;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(x));
    return inverse;
  }

  // Finds the floor of the exact quotient. An approximate quotient rounds to that or to one more,
  // and the sign of its remainder tells which. Returns false if the quotient or `y` is too large
  // for that.
  __device__ static bool FindFloor(float x, float y, float& floor) {
    const float rough = rintf(__fdividef(x, y));
    const float rest = fmaf(-rough, y, x);
    floor = rest * copysignf(1, y) < 0 ? rough - 1 : rough;
    return fabsf(rough) < 0x1p20F && fabsf(y) < 0x1p126F;
  }
};

}  // namespace infini::ops::inline triops_abi::nvidia
