#include "ops/elementwise/formulate.h"

#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "core/tensor/numbers.h"
#include "core/tensor/promotion.h"
#include "math/scalars.h"
#include "ops/check.h"
#include "ops/elementwise/functions.h"

namespace infini::ops::inline triops_abi::base {
namespace {

using core::Operand;
using core::Text;
using core::ToDouble;

template <class... F>
bool IsAnyOf(Function function) {
  return ((function == kFunction<F>) || ...);
}

Operand Immediate(const Scalar& number, DataType dtype) {
  return Operand::Immediate(math::ScalarToBits(number, dtype), dtype);
}

// An absent term is 0.
Operand InputOperand(const Term& term, DataType dtype) {
  if (term.tensor() != nullptr) return core::InputOperand(*term.tensor(), dtype);
  return Immediate(term.number() != nullptr ? *term.number() : 0, dtype);
}

Scalar Extreme(DataType dtype, bool is_highest) {
  return math::VisitType(dtype, [is_highest]<class T>(T) -> Scalar {
    if constexpr (std::is_integral_v<T>) {
      return is_highest ? std::numeric_limits<T>::max() : std::numeric_limits<T>::lowest();
    } else if constexpr (std::is_same_v<T, math::Bool>) {
      return is_highest;
    } else {
      return is_highest ? INFINITY : -INFINITY;
    }
  });
}

// Replaces a bound of `Clamp` by the dtype's extreme if it is absent, or out of range on its own
// side. Throws if it is out of range on the other side.
void SetBound(const detail::PointwiseRule& rule, const detail::Terms& terms, std::size_t k,
              bool is_upper, Formula& formula) {
  if (terms[k].tensor() != nullptr) return;
  if (const Scalar* const number = terms[k].number()) {
    const bool is_negative = ToDouble(*number) < 0;
    if (!math::Overflows(*number, formula.dtype) && !(is_negative && IsUnsigned(formula.dtype)))
      return;
    if (is_negative == is_upper)
      Check(rule.op).Fail("{} {} overflows {}", rule.names[k], Text(*number),
                          ToString(formula.dtype));
  }
  formula.operands[k + 1] = Immediate(Extreme(formula.dtype, is_upper), formula.dtype);
}

// As in PyTorch, the most common exponents have cheaper functors.
Function PowerFunction(const char* op, const Scalar& exponent, DataType dtype) {
  const double value = ToDouble(exponent);
  if (value < 0 && !IsFloatingPoint(dtype))
    Check(op).Fail("exponent is {}; expected 0 or more for a result of {}", Text(exponent),
                   ToString(dtype));
  if (IsInteger(dtype) && math::Overflows(exponent, dtype))
    Check(op).Fail("exponent {} overflows {}", Text(exponent), ToString(dtype));
  constexpr std::pair<double, Function> kCommon[] = {
      {1, kFunction<fn::Same>},          {2, kFunction<fn::Square>},
      {3, kFunction<fn::Cube>},          {0.5, kFunction<fn::Sqrt>},
      {-0.5, kFunction<fn::Rsqrt>},      {-1, kFunction<fn::Reciprocal>},
      {-2, kFunction<fn::InverseSquare>}};
  for (const auto& [common, function] : kCommon) {
    if (value == common) return function;
  }
  return kFunction<fn::Pow>;
}

// Converts a factor such as `alpha`. For a float result it keeps the precision of the compute type,
// and for an integer result it must fit the dtype.
Scalar Factor(const char* op, const char* name, const Scalar& number, DataType dtype) {
  const DataType holder = IsFloatingPoint(dtype) ? fn::ComputeType(dtype) : dtype;
  Check(op).Fits(name, number, holder);
  return math::ScalarFromBits(math::ScalarToBits(number, holder), holder);
}

// Whether `integers` is one value on the host, which `dtype` holds exactly.
bool FitsIn(const Tensor& integers, DataType dtype) {
  if (!core::IsHostScalar(integers)) return false;
  const Scalar value = core::ReadHostScalar(integers);
  const Scalar converted = math::ScalarFromBits(math::ScalarToBits(value, dtype), dtype);
  const auto is_negative = [](auto x) { return static_cast<double>(x) < 0; };
  return math::ScalarToBits(converted, DataType::kUInt64) ==
             math::ScalarToBits(value, DataType::kUInt64) &&
         converted.Visit(is_negative) == value.Visit(is_negative);
}

core::Strength StrengthOf(const Term& term) {
  return term.tensor() != nullptr ? core::StrengthOf(*term.tensor()) : core::Strength::kNumber;
}

Tensor AsTensor(const Term& term) {
  return term.tensor() != nullptr ? *term.tensor() : term.number()->AsTensor();
}

// The narrowest dtype that holds both sides exactly. There is none for uint64 and a signed dtype.
std::optional<DataType> CommonInteger(const Tensor& left, const Tensor& right) {
  if (FitsIn(right, left.dtype())) return left.dtype();
  if (FitsIn(left, right.dtype())) return right.dtype();
  return core::PromoteTypes(left.dtype(), right.dtype());
}

template <class... F>
Function AcrossSigns(FunctorList<F...> list, Function comparison) {
  Function across = comparison;
  VisitFunctor(list, comparison, [&]<class G>(G) { across = kFunction<fn::AcrossSigns<G>>; });
  return across;
}

}  // namespace

core::Layout LayoutOf(const detail::Pointwise& operands) {
  const auto input = [&](std::size_t k) {
    return operands.inputs[k] ? &*operands.inputs[k] : nullptr;
  };
  return core::Layout::Elementwise(operands.out, {input(0), input(1), input(2)});
}

Formula Formulate(Function function, const detail::PointwiseRule& rule, const detail::Terms& terms,
                  const Tensor& out, const Scalar& number) {
  const DataType dtype = CommonType(rule, terms, out);
  const fn::Traits traits = TraitsOf(function);
  const bool keeps_numbers = traits.Has(fn::kKeepsNumbers) && IsFloatingPoint(dtype);
  Formula formula{function, dtype, {out}};
  for (std::size_t k = 0; k < static_cast<std::size_t>(traits.arity); ++k)
    formula.operands[k + 1] =
        InputOperand(terms[k], keeps_numbers ? fn::ComputeType(dtype) : dtype);

  Scalar parameter = number;
  if (IsAnyOf<fn::Add, fn::Sub>(function)) {
    Check(rule.op).FactorKind("alpha", number, dtype);
    parameter = Factor(rule.op, arg::kAlpha, number, dtype);
  } else if (IsAnyOf<fn::Addcmul, fn::Addcdiv>(function)) {
    parameter = Factor(rule.op, arg::kValue, number, dtype);
  } else if (IsAnyOf<fn::Clamp, fn::ClampMin, fn::ClampMax>(function)) {
    SetBound(rule, terms, 1, IsAnyOf<fn::ClampMax>(function), formula);
    if (traits.arity == 3) SetBound(rule, terms, 2, true, formula);
  } else if (IsAnyOf<fn::Pow>(function) && terms[1].number() != nullptr) {
    formula.function = PowerFunction(rule.op, *terms[1].number(), dtype);
  } else if (IsAnyOf<fn::Ceil, fn::Floor, fn::Trunc, fn::Round>(function) && IsInteger(dtype)) {
    formula.function = kFunction<fn::Same>;
  } else if (IsAnyOf<fn::LogicalAnd, fn::LogicalOr>(function)) {
    for (std::size_t k = 0; k < 2; ++k) {
      if (terms[k].number() != nullptr)
        formula.operands[k + 1] = Immediate(ToDouble(*terms[k].number()) != 0, dtype);
    }
  } else if (IsAnyOf<fn::BitwiseNot>(function) && dtype == DataType::kBool) {
    formula.function = kFunction<fn::LogicalNot>;
  }
  if (traits.Has(fn::kTakesNumber))
    formula.number = math::ScalarToBits(parameter, fn::ComputeType(dtype));
  return formula;
}

Formula FormulateComparison(Function function, const Term& left, const Term& right,
                            const Tensor& out) {
  const Tensor a = AsTensor(left);
  const Tensor b = AsTensor(right);
  const std::optional<DataType> common =
      IsFloatingPoint(a.dtype()) || IsFloatingPoint(b.dtype())
          ? core::ResultType(a.dtype(), StrengthOf(left), b.dtype(), StrengthOf(right))
          : CommonInteger(a, b);
  const DataType dtype = common.value_or(DataType::kUInt64);
  Formula formula{
      function, dtype, {out, core::InputOperand(a, dtype), core::InputOperand(b, dtype)}};
  if (!common) {
    formula.function =
        AcrossSigns(FunctorList<fn::Less, fn::LessEqual, fn::Equal, fn::NotEqual>{}, function);
    formula.number = IsUnsigned(a.dtype()) ? 0 : 1;
  }
  return formula;
}

}  // namespace infini::ops::inline triops_abi::base
