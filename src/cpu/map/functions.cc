// Comparisons have a loop for each dtype, and pointwise math one for each compute type.

#include "base/functions.h"

#include <atomic>
#include <cmath>
#include <type_traits>

#include "core/division_fault.h"
#include "cpu/map/run.h"

namespace infini::ops::cpu {
namespace {

namespace fn = math::fn;

struct OwnMath {
  // `std::lgamma` also writes a global variable.
  static float Of(fn::Lgamma /*functor*/, float x) {
    int sign = 0;
    return lgammaf_r(x, &sign);
  }
  static double Of(fn::Lgamma /*functor*/, double x) {
    int sign = 0;
    return lgamma_r(x, &sign);
  }
};

// `F` with what the call adds to it.
template <class F, class T>
struct Bound {
  auto operator()(T x, T y = {}, T z = {}) const {
    if constexpr (F::kTraits.Has(fn::kDivides) && fn::Whole<T>) {
      if (y == 0) has_zero_divisor->store(true, std::memory_order_relaxed);
    }
    return fn::Evaluate<OwnMath, F>(x, y, z, number);
  }

  T number;
  std::atomic<bool>* has_zero_divisor;
};

template <class Functor, class Out, class In, int kArity>
Map::Kernel KernelOf(const Functor& functor) {
  constexpr DataType kIn = math::kDataTypeOf<In>;
  Map::Kernel kernel{nullptr, &functor, 1 + kArity, {math::kDataTypeOf<Out>, kIn, kIn, kIn}};
  if constexpr (kArity == 1) kernel.loop = FindLoop<Functor, Out, In>();
  if constexpr (kArity == 2) kernel.loop = FindLoop<Functor, Out, In, In>();
  if constexpr (kArity == 3) kernel.loop = FindLoop<Functor, Out, In, In, In>();
  return kernel;
}

struct IsPlainPredicate {
  template <class F>
  static constexpr bool kHolds =
      F::kTraits.Has(fn::kPredicate) && !F::kTraits.Has(fn::kTakesNumber);
};

struct IsOther {
  template <class F>
  static constexpr bool kHolds = !IsPlainPredicate::kHolds<F>;
};

}  // namespace

void Map::Apply(const core::Context& context, const base::Formula& formula) const {
  core::Operands operands = formula.operands;
  // 0 and 1 are the same byte in all three one-byte dtypes.
  if (base::TraitsOf(formula.function).Has(fn::kPredicate) && ElementSize(operands[0].dtype) == 1)
    operands[0].dtype = DataType::kBool;

  const auto test = [&]<class F>(F functor) {
    math::VisitType(formula.dtype, [&]<class T>(T) {
      using In =
          std::conditional_t<F::kTraits.Has(fn::kIgnoresSign) && fn::Whole<T>, math::WordOf<T>, T>;
      for (core::Operand* operand : {&operands[1], &operands[2]}) {
        if (operand->dtype == formula.dtype) operand->dtype = math::kDataTypeOf<In>;
      }
      Execute(KernelOf<F, math::Bool, In, F::kTraits.arity>(functor), operands);
    });
  };
  if (base::VisitFunctor(base::Filtered<base::AllFunctors, IsPlainPredicate>{}, formula.function,
                         test))
    return;

  std::atomic<bool> has_zero_divisor = false;
  fn::VisitComputeType(formula.dtype, [&]<class T>(T) {
    using Functors = base::Filtered<base::FunctorsOf<T>, IsOther>;
    base::VisitFunctor(Functors{}, formula.function, [&]<class F>(F) {
      const Bound<F, T> functor{math::FromBits<T>(formula.number), &has_zero_divisor};
      using Out = std::conditional_t<F::kTraits.Has(fn::kPredicate), math::Bool, T>;
      Kernel kernel = KernelOf<Bound<F, T>, Out, T, F::kTraits.arity>(functor);
      kernel.via = formula.dtype;
      Execute(kernel, operands);
    });
  });
  if (has_zero_divisor) core::Throw({core::kDivisionByZero, context.op, 0, 0});
}

}  // namespace infini::ops::cpu
