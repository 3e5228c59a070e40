#pragma once

#include <cstdint>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Roll;

template <>
struct Schema<Roll> {
  static constexpr const char* kName = "roll";
  static constexpr const char* kDoc =
      "A copy in which each of `dims` is rotated by its shift. Without `dims`, the elements are "
      "rotated in row-major order.";
  static constexpr char kShifts[] = "shifts";
  static constexpr char kDims[] = "dims";
  using Forms =
      FormList<Form<In<arg::kInput>, DimList<kShifts>, Default<DimList<kDims>>, Out<arg::kOut>>>;
};

// The element at `i` moves to `i + shift`, modulo the size. The shifts of a dimension that is named
// twice add up.
class Roll : public Operator<Roll> {
 public:
  Roll(const Tensor& input, const Dims& shifts, const Dims& dims, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Dims& shifts, const Dims& dims = {});

  virtual void operator()(const Tensor& input, const Dims& shifts, const Dims& dims,
                          const Tensor& out) const = 0;

 protected:
  Tensor input_, out_;
  bool is_flat_;  // Whether the elements are rotated as one vector.
  // One shift for the flattened input if `is_flat_`, and otherwise one for each dimension. Each is
  // at least 0, and below the size.
  InlineVector<std::int64_t> shifts_;
};

}  // namespace infini::ops::inline triops_abi
