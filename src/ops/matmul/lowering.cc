#include "ops/matmul/lowering.h"
#include "math/scalars.h"
#include "ops/check.h"

namespace infini::ops::inline triops_abi::base {

core::Axis AxisOf(const detail::ProductOperands& operands, char letter) {
  core::Axis axis;
  const auto note = [&](MatmulOperand operand, const Tensor& tensor, std::string_view letters) {
    const std::size_t d = letters.find(letter);
    if (d == std::string_view::npos) return;
    axis.size = static_cast<std::int64_t>(tensor.shape()[d]);
    if (axis.size > 1) axis.strides[operand] = tensor.strides()[d];
  };
  note(kOut, operands.out, operands.rule.out);
  if (operands.input)
    note(kAddend, operands.input->Expand(operands.out.shape()), operands.rule.out);
  note(kA, operands.a, operands.rule.a.letters);
  note(kB, operands.b, operands.rule.b.letters);
  return axis;
}

std::uint64_t ScalarBits(const detail::ProductRule& rule, const char* name, const Scalar& number,
                         DataType dtype) {
  const Check check(rule.op);
  if (rule.IsOuter()) check.FactorKind(name, number, dtype);
  const DataType holder = IsFloatingPoint(dtype) ? SumType(dtype) : dtype;
  check.Fits(name, number, holder);
  const std::uint64_t bits = math::ScalarToBits(number, holder);
  return (bits & math::MagnitudeBits(holder)) == 0 ? 0 : bits;
}

}  // namespace infini::ops::inline triops_abi::base
