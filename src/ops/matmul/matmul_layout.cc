#include "ops/matmul/matmul_layout.h"

#include <utility>

#include "math/scalars.h"

namespace infini::ops::inline triops_abi::base {

MatmulLayout MatmulLayout::Transposed() const {
  MatmulLayout other = *this;
  std::swap(other.axes[kM], other.axes[kN]);
  for (core::Axis& axis : other.axes) std::swap(axis.strides[kA], axis.strides[kB]);
  return other;
}

core::Layout MatmulLayout::CopyLayout(const MatmulLayout& to, std::size_t destination,
                                      const MatmulLayout& from, std::size_t source) {
  core::Layout::Axes walk;
  for (const MatmulAxis d : {kMatrixAxes[destination][1], kMatrixAxes[destination][0], kBatch}) {
    if (to.stride(destination, d) != 0)
      walk.push_back({to.size(d), {to.stride(destination, d), from.stride(source, d)}});
  }
  return core::Layout::AnyOrder(walk);
}

std::optional<Gemm::Matrix> MatmulLayout::AsBlasMatrix(std::size_t operand, void* data) const {
  if (stride(operand, kBatch) < 0) return std::nullopt;
  for (const bool is_transposed : {false, true}) {
    const MatmulAxis inner = kMatrixAxes[operand][is_transposed ? 0 : 1];
    const MatmulAxis outer = kMatrixAxes[operand][is_transposed ? 1 : 0];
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

Gemm GemmOf(const MatmulLayout& layout, const MatmulData& data) {
  const auto size = [&](MatmulAxis axis) { return static_cast<int>(layout.size(axis)); };
  const auto matrix = [&](MatmulOperand operand) {
    return layout.AsBlasMatrix(operand, data.pointers[operand]).value();
  };
  const auto number = [&](std::uint64_t bits) -> double {
    if (layout.dtype == DataType::kFloat64) return math::FromBits<double>(bits);
    return math::FromBits<float>(bits);
  };
  return {.dtype = layout.TypeOf(kA),
          .c_dtype = layout.TypeOf(kOut),
          .batch = size(kBatch),
          .m = size(kN),
          .n = size(kM),
          .k = size(kK),
          .alpha = number(data.alpha),
          .beta = data.pointers[kAddend] != nullptr ? number(data.beta) : 0,
          .a = matrix(kB),
          .b = matrix(kA),
          .c = matrix(kOut)};
}

bool MergeAxes(core::Axis& inner, core::Axis& outer) {
  if (inner.size == 1) std::swap(inner, outer);
  for (std::size_t operand = 0; operand < inner.strides.size() && outer.size != 1; ++operand) {
    if (outer.strides[operand] != inner.strides[operand] * inner.size) return false;
  }
  inner.size *= std::exchange(outer, {}).size;
  return true;
}

}  // namespace infini::ops::inline triops_abi::base
