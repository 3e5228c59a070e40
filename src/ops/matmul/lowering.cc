#include "ops/matmul/lowering.h"

#include "core/tensor/shape.h"
#include "math/scalars.h"
#include "ops/check.h"

namespace infini::ops::inline triops_abi::base {
namespace {

// The axis that the operator's rule calls `letter`. It has size 1 if no operand has that letter.
core::Axis AxisOf(const detail::ProductOperands& operands, char letter) {
  core::Axis axis;
  const auto note = [&](MatmulOperand operand, const Tensor& tensor, std::string_view letters) {
    const std::size_t position = letters.find(letter);
    if (position == std::string_view::npos) return;
    const std::size_t d = tensor.ndim() - letters.size() + position;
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

}  // namespace

MatmulLayout LayoutOf(const detail::ProductOperands& operands) {
  MatmulLayout layout{operands.out.dtype(), {}};
  for (std::size_t d = 0; d < layout.axes.size(); ++d) layout.axes[d] = AxisOf(operands, "bmnk"[d]);
  if (layout.size(kK) == 0) {  // Empty factors may have no address to step from.
    for (core::Axis& axis : layout.axes) axis.strides[kA] = axis.strides[kB] = 0;
  }
  if (layout.dtype == DataType::kBool) layout.dtype = DataType::kUInt8;
  if (operands.rule.has_independent_rows) {
    layout.rows = MatmulRows::kIndependent;
    layout.dtype = operands.b.dtype();
    layout.is_float32[kOut] = operands.out.dtype() != layout.dtype;
    layout.is_float32[kAddend] = operands.input && operands.input->dtype() != layout.dtype;
    layout.is_float32[kA] = operands.a.dtype() != layout.dtype;
  }
  return layout;
}

core::Layout::Axes LeadingAxes(const detail::ProductOperands& operands) {
  const auto& [rule, input, a, b, out] = operands;
  const std::size_t rank = out.ndim() - rule.out.size();
  if (rank == 0) return {};
  const auto strides = [&](const Tensor& tensor, std::string_view letters) {
    return core::BroadcastStrides(tensor, rank + letters.size());
  };
  const Tensor::Strides none(rank);
  const bool reads_factors = a.numel() > 0;
  return core::Layout::AnyOrder(Tensor::Shape(out.shape().begin(), out.shape().begin() + rank),
                                {out.strides(), input ? strides(*input, rule.out) : none,
                                 reads_factors ? strides(a, rule.a.letters) : none,
                                 reads_factors ? strides(b, rule.b.letters) : none})
      .axes();
}

bool CanFold(const core::Axis& inner, const core::Layout::Axes& outer, std::size_t operand) {
  core::Axis folded{inner.size, {inner.strides[operand]}};
  return std::ranges::all_of(outer, [&](const core::Axis& axis) {
    core::Axis own{axis.size, {axis.strides[operand]}};
    return MergeAxes(folded, own);
  });
}

MatmulLayout GroupedLayout(const Tensor& rows, const Tensor& weights, const Tensor& out) {
  const detail::ProductRule rule{GroupedLinear::kName, {nullptr, "mk"}, {nullptr, "bnk"}, "mn"};
  MatmulLayout layout = LayoutOf({rule, std::nullopt, rows, weights, out});
  layout.rows = MatmulRows::kGrouped;
  return layout;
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
