// Finds the dtype in which the two sides of a comparison are compared.

#include <optional>

#include "core/tensor/promotion.h"
#include "math/scalars.h"
#include "ops/elementwise/formulate.h"
#include "ops/elementwise/functions.h"

namespace infini::ops::inline triops_abi::base {
namespace {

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
