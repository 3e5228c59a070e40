#pragma once

#include <cstdint>
#include <vector>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Cat;

template <>
struct Schema<Cat> {
  static constexpr const char* kName = "cat";
  using Forms = FormList<Form<InList<arg::kTensors>, Integer<arg::kDim>, Out<arg::kOut>>,
                         Shorthand<InList<arg::kTensors>, Out<arg::kOut>>>;

  template <class Next>
  static void Forward(const Next& next, const std::vector<Tensor>& tensors, const Tensor& out) {
    next(tensors, 0, out);
  }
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
