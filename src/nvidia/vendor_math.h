#pragma once

#include <cuda_runtime.h>

#include "math/elementary.h"
#include "math/special.h"

namespace infini::ops::nvidia {

// The functors that CUDA's math library has a quicker version of. See `math::fn::Library`.
struct OwnMath {
  __device__ static float Of(math::fn::Rsqrt /*functor*/, float x) { return rsqrtf(x); }
  __device__ static double Of(math::fn::Rsqrt /*functor*/, double x) { return rsqrt(x); }
  __device__ static float Of(math::fn::Erfinv /*functor*/, float x) { return erfinvf(x); }
  __device__ static double Of(math::fn::Erfinv /*functor*/, double x) { return erfinv(x); }
};

}  // namespace infini::ops::nvidia
