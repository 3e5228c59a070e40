#include "ops/search/promotion.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

#include "core/runtime/fail.h"
#include "core/tensor/numbers.h"
#include "core/tensor/promotion.h"
#include "math/scalars.h"
#include "ops/partition_point.h"

namespace infini::ops::inline triops_abi::base {
namespace {

// It holds every value of every integer dtype.
using Int128 = __int128_t;

double AsDefaultFloat(const Scalar& number) {
  const DataType dtype = core::DefaultFloat();
  return core::ToDouble(math::ScalarFromBits(math::ScalarToBits(number, dtype), dtype));
}

// The first integer from `begin` on that is not less than the float `number`, or with `right`
// greater than it, or else `end`. Promotion rounds the integers to floats, which keeps their order,
// so bisection finds it.
Int128 FirstAfterFloat(const Scalar& number, bool right, Int128 begin, Int128 end) {
  const double bound = AsDefaultFloat(number);
  return PartitionPoint<Int128>(begin, end, [&](Int128 integer) {
    const double value = AsDefaultFloat(integer < 0 ? Scalar(static_cast<std::int64_t>(integer))
                                                    : Scalar(static_cast<std::uint64_t>(integer)));
    return std::isnan(bound) || value < bound || (right && value == bound);
  });
}

}  // namespace

DataType ComparedType(const char* op, const Tensor& a, const Tensor& b) {
  const std::optional<DataType> common =
      IsFloatingPoint(a.dtype()) || IsFloatingPoint(b.dtype())
          ? core::ResultType(a.dtype(), core::StrengthOf(a), b.dtype(), core::StrengthOf(b))
          : core::PromoteTypes(a.dtype(), b.dtype());
  if (!common)
    core::Fail(op, "no dtype holds both {} and {}", ToString(a.dtype()), ToString(b.dtype()));
  return *common;
}

NumberQuery QueryOf(const Scalar& number, bool right, DataType dtype) {
  if (IsFloatingPoint(dtype))
    return {core::Operand::Immediate(math::ScalarToBits(number, dtype), dtype), right};

  const Int128 values = dtype == DataType::kBool ? 2 : Int128{1} << 8 * ElementSize(dtype);
  const Int128 begin = IsInteger(dtype) && !IsUnsigned(dtype) ? -values / 2 : 0;
  const Int128 end = begin + values;
  const Int128 first =
      IsFloatingPoint(number.dtype())
          ? FirstAfterFloat(number, right, begin, end)
          : number.Visit([](auto x) { return static_cast<Int128>(x); }) + (right ? 1 : 0);
  const auto bits = static_cast<std::uint64_t>(std::clamp(first, begin, end - 1));
  return {core::Operand::Immediate(bits & math::MagnitudeBits(dtype), dtype), first >= end};
}

}  // namespace infini::ops::inline triops_abi::base
