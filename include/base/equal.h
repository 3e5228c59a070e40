#pragma once

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Equal;

template <>
struct Schema<Equal> {
  static constexpr const char* kName = "equal";
  static constexpr const char* kDoc =
      "Whether the shapes and all elements are equal, as a 0-dim tensor: no GPU is waited for.";
  using Forms = FormList<Form<In<arg::kInput>, In<arg::kOther>, Out<arg::kOut>>>;
};

// Whether two tensors have one shape, and `Eq` holds for all their elements, as a 0-dim bool.
class Equal : public Operator<Equal> {
 public:
  Equal(const Tensor& input, const Tensor& other, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& other);

  virtual void operator()(const Tensor& input, const Tensor& other, const Tensor& out) const = 0;

 protected:
  Tensor input_, other_, out_;
};

}  // namespace infini::ops::inline triops_abi
