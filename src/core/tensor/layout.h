#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>

#include "infini/ops/inline_vector.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::core {

// An output and three inputs.
inline constexpr std::size_t kMaxOperands = 4;

// One value for each operand, in elements.
using Offsets = std::array<std::int64_t, kMaxOperands>;

struct Axis {
  std::int64_t size = 1;
  Offsets strides{};
};

// The loops that walk several tensors in step, innermost first. Dimensions of size 1 are dropped
// and neighbours that every operand walks as one are merged, but at least one axis remains.
class Layout {
 public:
  using Axes = InlineVector<Axis>;
  using Operands = std::initializer_list<Tensor::Strides>;

  explicit Layout(const Axes& axes);

  // Visits the elements in row-major order.
  static Layout InOrder(const Tensor::Shape& shape, Operands strides);
  static Layout InOrder(const Tensor& tensor) {
    return InOrder(tensor.shape(), {tensor.strides()});
  }

  // Visits the elements as the first operand has them in memory.
  static Layout AnyOrder(const Tensor::Shape& shape, Operands strides);
  static Layout AnyOrder(Axes axes);

  // For an elementwise operator: `out` is operand 0, and the inputs are broadcast to it. A null
  // input stands for a number.
  static Layout Elementwise(const Tensor& out, std::initializer_list<const Tensor*> inputs);

  const Axes& axes() const { return axes_; }
  const Axis& inner() const { return axes_[0]; }
  std::size_t rank() const { return axes_.size(); }
  std::int64_t count() const { return count_; }

  // The layout without its innermost axis.
  Layout Outer() const;

  Offsets OffsetsAt(std::int64_t position) const;

  // The distance between the lowest and the highest offset: of one operand, or the largest of all.
  std::int64_t Span(std::size_t operand) const;
  std::int64_t Span() const;

  // If `operand` is transposed, returns the axis of its smallest non-zero stride, which is then not
  // the innermost one.
  std::optional<std::size_t> TransposedAxis(std::size_t operand) const;

 private:
  Axes axes_;
  std::int64_t count_ = 1;
};

// Whether kernels may keep a count or a span of this size in 32 bits.
bool Fits32Bits(std::int64_t size);

// Lowers that limit, so that tests reach the 64-bit kernels with small data. Returns the old one.
std::int64_t Set32BitLimit(std::int64_t limit);

}  // namespace infini::ops::inline triops_abi::core
