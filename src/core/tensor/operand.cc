#include "core/tensor/operand.h"

#include <cstring>

#include "core/runtime/fault.h"
#include "math/scalars.h"

namespace infini::ops::inline triops_abi::core {
namespace {

std::uint64_t ReadBits(const Tensor& tensor) {
  return math::VisitWord(tensor.element_size(), [&](auto word) -> std::uint64_t {
    std::memcpy(&word, tensor.data(), sizeof(word));
    return word;
  });
}

}  // namespace

Scalar ReadHostScalar(const Tensor& tensor) {
  return math::ScalarFromBits(ReadBits(tensor), tensor.dtype());
}

Operand InputOperand(const Tensor& tensor, DataType dtype) {
  if (!IsHostScalar(tensor)) return tensor;
  if (tensor.dtype() == dtype) return Operand::Immediate(ReadBits(tensor), dtype);
  return Operand::Immediate(math::ScalarToBits(ReadHostScalar(tensor), dtype), dtype);
}

Operand FillOperand(const char* op, const Tensor& value, DataType dtype) {
  if (value.dtype() == dtype) return Operand::Immediate(ReadBits(value), dtype);
  const Scalar number = ReadHostScalar(value);
  if (math::Overflows(number, dtype)) {
    Throw({Fault::Kind::kValueOverflows, op, number, static_cast<std::int64_t>(dtype)});
  }
  return Operand::Immediate(math::ScalarToBits(number, dtype), dtype);
}

}  // namespace infini::ops::inline triops_abi::core
