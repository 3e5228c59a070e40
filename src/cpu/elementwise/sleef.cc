// Loops over SLEEF, for AVX2, AVX-512 and NEON: the trigonometric functions of floats, and most
// elementary functions of doubles. They use its deterministic ("finz") versions, in which a result
// does not depend on the other lanes. Floats take the versions with an error of 3.5 ulps, as those
// with 1 ulp cannot keep up with memory.

#include "cpu/elementwise/sleef.h"

#include <algorithm>
#include <limits>

#include "cpu/elementwise/libm_math.h"
#include "cpu/runtime/isa.h"
#include "ops/elementwise/functions.h"

#define HWY_TARGET_INCLUDE "cpu/elementwise/sleef.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

#if TRIOPS_HAS_SIMD

namespace hn = hwy::HWY_NAMESPACE;
namespace fn = math::fn;

using Floats = hn::Vec<hn::ScalableTag<float>>;
using Doubles = hn::Vec<hn::ScalableTag<double>>;

// <sleef.h> declares only what the whole file is compiled for, so this declares each function.
#if HWY_TARGET == HWY_AVX3
#define TRIOPS_SLEEF_Floats(name, ulps) Sleef_finz_##name##f16_##ulps##avx512f
#define TRIOPS_SLEEF_Doubles(name, ulps) Sleef_finz_##name##d8_##ulps##avx512f
#elif HWY_TARGET == HWY_AVX2
#define TRIOPS_SLEEF_Floats(name, ulps) Sleef_finz_##name##f8_##ulps##avx2
#define TRIOPS_SLEEF_Doubles(name, ulps) Sleef_finz_##name##d4_##ulps##avx2
#else
#define TRIOPS_SLEEF_Floats(name, ulps) Sleef_finz_##name##f4_##ulps##advsimd
#define TRIOPS_SLEEF_Doubles(name, ulps) Sleef_finz_##name##d2_##ulps##advsimd
#endif
#define TRIOPS_UNARY(V, F, name, ulps)                                        \
  extern "C" decltype(V::raw) TRIOPS_SLEEF_##V(name, ulps)(decltype(V::raw)); \
  HWY_INLINE V Of(fn::F, V x, V) { return V{TRIOPS_SLEEF_##V(name, ulps)(x.raw)}; }
#define TRIOPS_BINARY(V, F, name, ulps)                                                         \
  extern "C" decltype(V::raw) TRIOPS_SLEEF_##V(name, ulps)(decltype(V::raw), decltype(V::raw)); \
  HWY_INLINE V Of(fn::F, V x, V y) { return V{TRIOPS_SLEEF_##V(name, ulps)(x.raw, y.raw)}; }

TRIOPS_UNARY(Floats, Sin, sin, u35)
TRIOPS_UNARY(Floats, Cos, cos, u35)
TRIOPS_UNARY(Floats, Tan, tan, u35)
TRIOPS_UNARY(Floats, Asin, asin, u35)
TRIOPS_UNARY(Floats, Acos, acos, u35)
TRIOPS_UNARY(Floats, Atan, atan, u35)
TRIOPS_BINARY(Floats, Atan2, atan2, u35)

TRIOPS_UNARY(Doubles, Sin, sin, u10)
TRIOPS_UNARY(Doubles, Cos, cos, u10)
TRIOPS_UNARY(Doubles, Tan, tan, u10)
TRIOPS_UNARY(Doubles, Asin, asin, u10)
TRIOPS_UNARY(Doubles, Acos, acos, u10)
TRIOPS_UNARY(Doubles, Atan, atan, u10)
TRIOPS_BINARY(Doubles, Atan2, atan2, u10)
TRIOPS_UNARY(Doubles, Expm1, expm1, u10)
TRIOPS_UNARY(Doubles, Log, log, u10)
TRIOPS_UNARY(Doubles, Log2, log2, u10)
TRIOPS_UNARY(Doubles, Log10, log10, u10)
TRIOPS_UNARY(Doubles, Log1p, log1p, u10)
TRIOPS_BINARY(Doubles, Pow, pow, u10)
TRIOPS_UNARY(Doubles, Sinh, sinh, u10)
TRIOPS_UNARY(Doubles, Cosh, cosh, u10)
TRIOPS_UNARY(Doubles, Tanh, tanh, u10)
TRIOPS_UNARY(Doubles, Erf, erf, u10)
TRIOPS_UNARY(Doubles, Erfc, erfc, u15)
TRIOPS_UNARY(Doubles, Lgamma, lgamma, u10)

#undef TRIOPS_UNARY
#undef TRIOPS_BINARY
#undef TRIOPS_SLEEF_Floats
#undef TRIOPS_SLEEF_Doubles

// Computes one vector. For a unary function, `y` is `x` again.
template <class F, class T>
HWY_NOINLINE void Step(T* out, const T* x, const T* y) {
  const hn::ScalableTag<T> d;
  auto results = Of(F{}, hn::LoadU(d, x), hn::LoadU(d, y));
  if constexpr (sizeof(T) == 8) {
    // SLEEF overflows slightly too early, so the C library recomputes each infinite result.
    constexpr T kInfinity = std::numeric_limits<T>::infinity();
    if (!hn::AllFalse(d, hn::Abs(results) == hn::Set(d, kInfinity))) {
      T lanes[hn::MaxLanes(d)];
      hn::StoreU(results, d, lanes);
      for (std::size_t i = 0; i < hn::Lanes(d); ++i) {
        if (std::fabs(lanes[i]) == kInfinity)
          lanes[i] = fn::Evaluate<LibmMath, F, T>(x[i], y[i], 0, 0);
      }
      results = hn::LoadU(d, lanes);
    }
  }
  hn::StoreU(results, d, out);
}

template <class T>
HWY_NOINLINE void RunSteps(void (*step)(T*, const T*, const T*), T* out, const T* x, const T* y,
                           std::int64_t count) {
  constexpr std::int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());
  for (; count >= kLanes; count -= kLanes, out += kLanes, x += kLanes, y += kLanes) step(out, x, y);
  if (count == 0) return;
  T last[2][kLanes] = {};
  std::copy_n(x, count, last[0]);
  std::copy_n(y, count, last[1]);
  step(last[0], last[0], last[1]);
  std::copy_n(last[0], count, out);
}

template <class F, class T>
void RunSleef(const void* /*functor*/, const Arrays& arrays, std::int64_t count) {
  RunSteps(Step<F, T>, static_cast<T*>(arrays[0]), static_cast<const T*>(arrays[1]),
           static_cast<const T*>(arrays[F::kTraits.arity]), count);
}

template <class T, class V, class... F>
Loop FindAmong(base::FunctorList<F...> list, base::Function function) {
  Loop loop = nullptr;
  base::VisitFunctor(list, function, [&]<class G>(G) {
    if constexpr (requires(V x) { Of(G{}, x, x); }) loop = RunSleef<G, T>;
  });
  return loop;
}

Loop Find(base::Function function, DataType dtype) {
  if (dtype == DataType::kFloat32) return FindAmong<float, Floats>(base::AllFunctors{}, function);
  if (dtype == DataType::kFloat64) return FindAmong<double, Doubles>(base::AllFunctors{}, function);
  return nullptr;
}

#else

Loop Find(base::Function /*function*/, DataType /*dtype*/) { return nullptr; }

#endif

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu {

Loop FindSleefLoop(base::Function function, DataType dtype) {
  return TRIOPS_DISPATCH(Find)(function, dtype);
}

}  // namespace infini::ops::inline triops_abi::cpu
#endif
