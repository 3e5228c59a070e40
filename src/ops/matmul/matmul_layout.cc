#include "ops/matmul/matmul_layout.h"

#include <algorithm>
#include <utility>

#include "math/scalars.h"
#include "ops/check.h"

namespace infini::ops::inline triops_abi::base {

bool ProductLayout::IsSmall() const {
  return std::max({size(kRow), size(kColumn), size(kDepth)}) <= 32;
}

ProductLayout ProductLayout::Transposed() const {
  ProductLayout other = *this;
  std::swap(other.axes[kRow], other.axes[kColumn]);
  for (core::Axis& axis : other.axes) std::swap(axis.strides[kLeft], axis.strides[kRight]);
  return other;
}

core::Layout ProductLayout::Copying(const ProductLayout& to, std::size_t target,
                                    const ProductLayout& from, std::size_t source) {
  core::Layout::Axes walk;
  for (const ProductAxis d : {kMatrixAxes[target][1], kMatrixAxes[target][0], kBatch}) {
    if (to.stride(target, d) != 0)
      walk.push_back({to.size(d), {to.stride(target, d), from.stride(source, d)}});
  }
  return core::Layout::AnyOrder(walk);
}

std::optional<Gemm::Matrix> ProductLayout::ForLibrary(std::size_t operand, void* data) const {
  if (stride(operand, kBatch) < 0) return std::nullopt;
  for (const bool is_transposed : {false, true}) {
    const ProductAxis inner = kMatrixAxes[operand][is_transposed ? 0 : 1];
    const ProductAxis outer = kMatrixAxes[operand][is_transposed ? 1 : 0];
    const std::int64_t pitch = size(outer) == 1 ? size(inner) : stride(operand, outer);
    if (IsDense(operand, inner) && pitch >= size(inner) && pitch <= INT32_MAX)
      return Gemm::Matrix{data, is_transposed, static_cast<int>(pitch), stride(operand, kBatch)};
    if (operand == kOut || operand == kAddend) break;
  }
  return std::nullopt;
}

DataType SumType(DataType dtype) {
  const bool is_wide = ElementSize(dtype) == 8;
  if (IsFloatingPoint(dtype)) return is_wide ? DataType::kFloat64 : DataType::kFloat32;
  return is_wide ? DataType::kUInt64 : DataType::kUInt32;
}

Gemm GemmOf(const ProductLayout& layout, const ProductData& data) {
  const auto size = [&](ProductAxis axis) { return static_cast<int>(layout.size(axis)); };
  const auto matrix = [&](ProductOperand k) {
    return layout.ForLibrary(k, data.pointers[k]).value();
  };
  const auto number = [&](std::uint64_t bits) -> double {
    if (layout.dtype == DataType::kFloat64) return math::FromBits<double>(bits);
    return math::FromBits<float>(bits);
  };
  return {.dtype = layout.dtype,
          .batch = size(kBatch),
          .m = size(kColumn),
          .n = size(kRow),
          .k = size(kDepth),
          .alpha = number(data.alpha),
          .beta = data.pointers[kAddend] != nullptr ? number(data.beta) : 0,
          .a = matrix(kRight),
          .b = matrix(kLeft),
          .c = matrix(kOut)};
}

core::Axis AxisOf(const detail::ProductOperands& operands, char letter) {
  core::Axis axis;
  const auto note = [&](ProductOperand operand, const Tensor& tensor, std::string_view letters) {
    const std::size_t d = letters.find(letter);
    if (d == std::string_view::npos) return;
    axis.size = static_cast<std::int64_t>(tensor.shape()[d]);
    if (axis.size > 1) axis.strides[operand] = tensor.strides()[d];
  };
  note(kOut, operands.out, operands.rule.out);
  if (operands.input)
    note(kAddend, operands.input->Expand(operands.out.shape()), operands.rule.out);
  note(kLeft, operands.a, operands.rule.a.letters);
  note(kRight, operands.b, operands.rule.b.letters);
  return axis;
}

std::uint64_t FactorBits(const detail::ProductRule& rule, const char* name, const Scalar& number,
                         DataType dtype) {
  const Check check(rule.op);
  if (rule.IsOuter()) check.FactorKind(name, number, dtype);
  const DataType holder = IsFloatingPoint(dtype) ? SumType(dtype) : dtype;
  check.Fits(name, number, holder);
  const std::uint64_t bits = math::ScalarToBits(number, holder);
  return (bits & math::MagnitudeBits(holder)) == 0 ? 0 : bits;
}

bool MergeAxes(core::Axis& inner, core::Axis& outer) {
  if (inner.size == 1) std::swap(inner, outer);
  for (std::size_t k = 0; k < inner.strides.size() && outer.size != 1; ++k) {
    if (outer.strides[k] != inner.strides[k] * inner.size) return false;
  }
  inner.size *= std::exchange(outer, {}).size;
  return true;
}

}  // namespace infini::ops::inline triops_abi::base
