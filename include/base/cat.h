#pragma once

#include <cstdint>
#include <vector>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Cat;

template <>
struct Schema<Cat> {
  static constexpr const char* kName = "cat";
  static constexpr const char* kDoc =
      "The tensors joined along `dim`, in their promoted dtype. One of shape [0] goes with any "
      "others.";
  using Forms = FormList<Form<InList<arg::kTensors>, Default<Integer<arg::kDim>, 0>,
                              Out<arg::kOut, schema::Order::kLikeList>>>;
};

// Joins `tensors` along `dim`, in their promoted dtype. All other sizes must agree. As in PyTorch,
// a tensor of shape [0] goes with any others, and counts only for the dtype. `out` may have
// any dtype of that kind or a higher one, into which each tensor is converted directly.
class Cat : public Operator<Cat> {
 public:
  Cat(const std::vector<Tensor>& tensors, std::int64_t dim, const Tensor& out);

  static TensorSpec InferOutput(const std::vector<Tensor>& tensors, std::int64_t dim = 0);

  virtual void operator()(const std::vector<Tensor>& tensors, std::int64_t dim,
                          const Tensor& out) const = 0;

 protected:
  std::vector<Tensor> tensors_;
  Tensor out_;
  std::int64_t dim_ = 0;  // Counted from the front.
};

}  // namespace infini::ops::inline triops_abi
