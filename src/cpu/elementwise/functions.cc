// `Map::Apply`: picks the loop of a `Formula`. Comparisons and logical operators have a loop for
// each dtype. Other functors have one for each compute type, and the engine converts before and
// after it. Only the cheapest also have loops on narrower types, where converting would be most of
// the work.

#include "ops/elementwise/functions.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <tuple>
#include <type_traits>

#include "core/runtime/fault.h"
#include "cpu/elementwise/find_loop.h"
#include "cpu/elementwise/fma_double_math.h"
#include "cpu/elementwise/fma_float_math.h"
#include "cpu/elementwise/half_table.h"
#include "cpu/elementwise/libm_math.h"
#include "cpu/elementwise/narrow_lanes.h"
#include "cpu/elementwise/polygamma.h"
#include "cpu/elementwise/sleef.h"
#include "cpu/elementwise/worker.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

#ifdef FP_FAST_FMAF
constexpr bool kBaselineHasFma = true;
#else
constexpr bool kBaselineHasFma = false;
#endif

template <class F>
constexpr bool kHasFmaDouble = kIsAnyOf<F, fn::Exp, fn::Sigmoid, fn::Silu, fn::SiluAndMul,
                                        fn::GeluTanh, fn::Erfinv, fn::Digamma, fn::Trigamma>;

// The branch-free replacements with which the compiler can vectorise `F` on elements of type `In`.
template <class F, class In>
using VectorMath =
    std::conditional_t<fn::Integer<In> && sizeof(In) < 4, NarrowShifts,
                       std::conditional_t<std::is_same_v<In, double> && kHasFmaDouble<F>,
                                          FmaDoubleMath, FmaFloatMath>>;

template <class F, class T>
constexpr bool kUsesFmod = fn::Real<T> && kIsAnyOf<F, fn::Fmod, fn::Remainder, fn::FloorDiv>;

// Whether the compiler can vectorise `F` with `VectorMath`. Other loops are compiled only for the
// baseline instruction set.
template <class F, class T>
constexpr bool Vectorises() {
  if (std::is_same_v<T, float>) {
    return !kIsAnyOf<F, fn::Sin, fn::Cos, fn::Tan, fn::Asin, fn::Acos, fn::Atan, fn::Atan2>;
  }
  if (fn::Real<T> &&
      (kUsesFmod<F, T> || kHasFmaDouble<F> || kIsAnyOf<F, fn::TruncDiv, fn::RoundDecimals>))
    return true;
  return !IsExpensive(F::kTraits);
}

struct IsPlainPredicate {
  template <class F>
  static constexpr bool kHolds =
      F::kTraits.Has(fn::kPredicate) && !F::kTraits.Has(fn::kTakesNumber);
};

// `Same` and `Choose` are left out, as they only move elements.
struct IsCheap {
  template <class F>
  static constexpr bool kHolds = !IsExpensive(F::kTraits) && !F::kTraits.Has(fn::kPredicate) &&
                                 !IsTabulated::kHolds<F> && !kIsAnyOf<F, fn::Same, fn::Choose>;
};

// What a functor needs from the call besides its inputs.
struct CallState {
  std::uint64_t number;
  std::atomic<bool>* has_zero_divisor;
};

// `F` on values of the type `T`. Its only member is the `CallState`, so a loop may cast a pointer
// to that into a pointer to this.
template <class F, class T, class Math>
struct BoundFunctor {
  auto operator()(T x, T y = {}, T z = {}) const {
    if constexpr (F::kTraits.Has(fn::kDivides) && fn::Integer<T>) {
      if (y == 0) state.has_zero_divisor->store(true, std::memory_order_relaxed);
    }
    return fn::Evaluate<Math, F>(x, y, z, math::FromBits<T>(state.number));
  }

  CallState state;
};

// The function type `Out(Functor, In...)` with `kArity` inputs, which names a `LoopOf`.
template <class Functor, int kArity, class Out, class In>
using SignatureOf = std::remove_pointer_t<
    std::tuple_element_t<kArity - 1, std::tuple<Out (*)(Functor, In), Out (*)(Functor, In, In),
                                                Out (*)(Functor, In, In, In)>>>;

// The signature of `F` on elements of the type `In`.
template <class F, class In, class Math>
using Signature =
    SignatureOf<BoundFunctor<F, decltype(math::Widen(In{})), Math>, F::kTraits.arity,
                std::conditional_t<F::kTraits.Has(fn::kPredicate), math::Bool, In>, In>;

template <class F, class In>
Loop ScalarLoop() {
  using Plain = Signature<F, In, LibmMath>;
  return &HWY_STATIC_DISPATCH(LoopOf<Plain>::Run);
}

template <class F, class In>
Loop VectorLoop() {
  using Fused = Signature<F, In, VectorMath<F, In>>;
  using Baseline = std::conditional_t<kBaselineHasFma, Fused, Signature<F, In, LibmMath>>;
  return ForIsa(&HWY_STATIC_DISPATCH(LoopOf<Baseline>::Run), HWY_CHOOSE_AVX2(LoopOf<Fused>::Run),
                HWY_CHOOSE_AVX3(LoopOf<Fused>::Run));
}

// A chunk goes to the C library if one of its quotients is too large for the vectorised `Fmod`.
template <class F, class T>
void RunWithFmod(const void* state, const Arrays& arrays, std::int64_t count) {
  static constexpr FmaFloatMath::HasLargeQuotient kTest;
  char is_large[Worker::kChunkBytes];
  FindLoop<FmaFloatMath::HasLargeQuotient, math::Bool, T, T>()(
      &kTest, {is_large, arrays[1], arrays[2]}, count);
  const bool is_quick = std::memchr(is_large, 1, static_cast<std::size_t>(count)) == nullptr;
  (is_quick ? VectorLoop<F, T>() : ScalarLoop<F, T>())(state, arrays, count);
}

template <class T>
void RunWithOrder(const void* state, const Arrays& arrays, std::int64_t count) {
  const auto order = math::FromBits<T>(static_cast<const CallState*>(state)->number);
  RunPolygamma(static_cast<int>(order), static_cast<T*>(arrays[0]),
               static_cast<const T*>(arrays[1]), count);
}

// Runs a loop over pairs of bfloat16. An odd last element is padded to a pair.
void RunPairs(Loop loop, int arity, const void* state, const Arrays& arrays, std::int64_t count) {
  const auto number = math::FromBits<float>(static_cast<const CallState*>(state)->number);
  loop(&number, arrays, count / 2);
  if (count % 2 == 0) return;
  const auto last = [&](int k) { return static_cast<std::uint16_t*>(arrays[k]) + count - 1; };
  std::uint32_t words[core::kMaxOperands] = {};
  for (int k = 1; k <= arity; ++k) words[k] = *last(k);
  loop(&number, {words, words + 1, words + 2, words + 3}, 1);
  *last(0) = static_cast<std::uint16_t>(words[0]);
}

template <class F>
void RunOnBFloat16(const void* state, const Arrays& arrays, std::int64_t count) {
  using Pairs = SignatureOf<BFloat16Pairs<F>, F::kTraits.arity, std::uint32_t, std::uint32_t>;
  RunPairs(TRIOPS_DISPATCH(LoopOf<Pairs>::Run), F::kTraits.arity, state, arrays, count);
}

template <class T>
Loop ComputeTypeLoop(base::Function function) {
  Loop loop = nullptr;
  if constexpr (fn::Real<T>) loop = FindSleefLoop(function, math::kDataTypeOf<T>);
  if (loop != nullptr) return loop;
  base::VisitFunctor(base::FunctorsOf<T>{}, function, [&]<class F>(F) {
    if constexpr (kUsesFmod<F, T>) {
      loop = RunWithFmod<F, T>;
    } else if constexpr (std::is_same_v<F, fn::Polygamma>) {
      loop = RunWithOrder<T>;
    } else if constexpr (!Vectorises<F, T>()) {
      loop = ScalarLoop<F, T>();
    } else if constexpr (!IsPlainPredicate::kHolds<F>) {
      loop = VectorLoop<F, T>();
    }
  });
  return loop;
}

using Predicates = base::Filtered<base::AllFunctors, IsPlainPredicate>;
using NarrowIntegers =
    base::FunctorList<fn::Add, fn::Sub, fn::Mul, fn::BitwiseAnd, fn::BitwiseOr, fn::BitwiseXor,
                      fn::BitwiseNot, fn::BitwiseLeftShift, fn::BitwiseRightShift>;
using CheapFloats = base::Filtered<base::FunctorsOf<float>, IsCheap>;

// The loop that takes the formula's dtype without conversion, or null. It sets `type` to the dtype
// of the loop's inputs, which is unsigned if the functor ignores signs.
Loop NativeTypeLoop(const base::Formula& formula, base::Function function, DataType& type) {
  const auto has_dtype = [&](const core::Operand& operand) {
    return operand.dtype == formula.dtype;
  };
  const bool is_uniform =
      std::all_of(formula.operands.begin(),
                  formula.operands.begin() + 1 + base::TraitsOf(function).arity, has_dtype);
  Loop loop = nullptr;
  math::VisitType(formula.dtype, [&]<class T>(T) {
    const auto pick = [&]<class F>(F) {
      using In = std::conditional_t<F::kTraits.Has(fn::kIgnoresSign) && fn::Integer<T>,
                                    math::WordOf<T>, T>;
      loop = VectorLoop<F, In>();
      type = math::kDataTypeOf<In>;
    };
    // float16 is converted to float first. That takes one instruction, but the compiler does not
    // use it within a loop that it vectorises itself.
    if constexpr (std::is_same_v<T, math::Float16>) {
      base::VisitFunctor(Predicates{}, function, [&]<class F>(F) {
        loop = VectorLoop<F, float>();
        type = DataType::kFloat32;
      });
    } else {
      base::VisitFunctor(Predicates{}, function, pick);
    }
    if constexpr (fn::Integer<T> && sizeof(T) < 4) {
      if (is_uniform) base::VisitFunctor(NarrowIntegers{}, function, pick);
    } else if constexpr (std::is_same_v<T, math::BFloat16>) {
      if (!is_uniform) return;
      base::VisitFunctor(CheapFloats{}, function, [&]<class F>(F) {
        loop = RunOnBFloat16<F>;
        type = DataType::kBFloat16;
      });
    }
  });
  return loop;
}

// Any non-zero byte is a true bool, so bitwise operators on bools run as logical ones.
base::Function FunctionOf(const base::Formula& formula) {
  using base::kFunction;
  if (formula.dtype != DataType::kBool) return formula.function;
  if (formula.function == kFunction<fn::BitwiseAnd>) return kFunction<fn::LogicalAnd>;
  if (formula.function == kFunction<fn::BitwiseOr>) return kFunction<fn::LogicalOr>;
  return formula.function == kFunction<fn::BitwiseXor> ? kFunction<fn::NotEqual> : formula.function;
}

}  // namespace

void Map::Apply(const core::Context& context, const base::Formula& formula) const {
  const base::Function function = FunctionOf(formula);
  const fn::Traits traits = base::TraitsOf(function);
  std::atomic<bool> has_zero_divisor = false;
  const CallState state{formula.number, &has_zero_divisor};
  core::Operands operands = formula.operands;

  DataType type = fn::ComputeType(formula.dtype);
  DataType via = formula.dtype;
  Loop loop = NativeTypeLoop(formula, function, type);
  if (loop == nullptr) {
    loop = fn::VisitComputeType(type, [&]<class T>(T) { return ComputeTypeLoop<T>(function); });
  } else if (IsInteger(type)) {
    via = type;
    for (core::Operand& operand : operands) {
      if (operand.dtype == formula.dtype) operand.dtype = type;
    }
  }
  const bool is_predicate = traits.Has(fn::kPredicate);
  // 0 and 1 are the same byte in all three one-byte dtypes.
  if (is_predicate && ElementSize(operands[0].dtype) == 1) operands[0].dtype = DataType::kBool;

  Kernel kernel{.loop = loop,
                .functor = &state,
                .operand_count = static_cast<std::size_t>(1 + traits.arity),
                .types = {is_predicate ? DataType::kBool : type, type, type, type},
                .via = via,
                .is_expensive = IsExpensive(traits)};
  if (layout_.count() >= kHalfValues) kernel = Tabulated(formula, kernel);
  Execute(kernel, operands);
  if (has_zero_divisor) core::Throw({core::Fault::Kind::kDivisionByZero, context.op, 0, 0});
}

}  // namespace infini::ops::inline triops_abi::cpu
