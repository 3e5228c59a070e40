#include "core/tensor/promotion.h"

#include <utility>

#include "core/runtime/fail.h"

namespace infini::ops::inline triops_abi::core {
namespace {

thread_local DataType default_float = DataType::kFloat32;

}  // namespace

DataType DefaultFloat() { return default_float; }
DataType ExchangeDefaultFloat(DataType dtype) { return std::exchange(default_float, dtype); }

void CheckCast(const char* op, DataType result, DataType out) {
  if (KindOf(out) >= KindOf(result)) return;
  Fail(op, "out has dtype {}; expected {} for a result of {}", ToString(out),
       IsInteger(result) ? "an integer or a float" : "a float", ToString(result));
}

std::optional<DataType> PromoteTypes(DataType a, DataType b) {
  if (KindOf(a) != KindOf(b)) return KindOf(a) > KindOf(b) ? a : b;
  if (a == b) return a;
  if (ElementSize(a) < ElementSize(b)) std::swap(a, b);
  if (IsFloatingPoint(a)) return ElementSize(a) == ElementSize(b) ? DataType::kFloat32 : a;
  const bool holds_b = ElementSize(a) > ElementSize(b) && (!IsUnsigned(a) || IsUnsigned(b));
  if (holds_b) return a;
  if (ElementSize(a) == 1) return DataType::kInt16;
  if (ElementSize(a) == 2) return DataType::kInt32;
  if (ElementSize(a) == 4) return DataType::kInt64;
  return std::nullopt;
}

std::optional<DataType> ResultType(DataType a, Strength a_strength, DataType b,
                                   Strength b_strength) {
  if (a_strength == b_strength) return PromoteTypes(a, b);
  if (a_strength < b_strength) return ResultType(b, b_strength, a, a_strength);
  if (KindOf(b) <= KindOf(a)) return a;
  return b_strength == Strength::kNumber && IsFloatingPoint(b) ? DefaultFloat() : b;
}

}  // namespace infini::ops::inline triops_abi::core
