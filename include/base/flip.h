#pragma once

#include <cstdint>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Flip;

template <>
struct Schema<Flip> {
  static constexpr const char* kName = "flip";
  static constexpr const char* kDoc = "A copy in which each of `dims` is reversed.";
  static constexpr char kDims[] = "dims";
  using Forms = FormList<Form<In<arg::kInput>, DimList<kDims>, OutLikeFirst<arg::kOut>>>;
};

// No dimension may be named twice. An empty list reverses none.
class Flip : public Operator<Flip> {
 public:
  Flip(const Tensor& input, const Dims& dims, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Dims& dims);

  virtual void operator()(const Tensor& input, const Dims& dims, const Tensor& out) const = 0;

 protected:
  Tensor input_, out_;
  std::uint32_t flipped_;  // A bit for each dimension, counted from the front.
};

}  // namespace infini::ops::inline triops_abi
