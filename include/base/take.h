#pragma once

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Take;

template <>
struct Schema<Take> {
  static constexpr const char* kName = "take";
  static constexpr const char* kDoc = "The elements at the row-major positions `index`.";
  using Forms = FormList<Form<In<arg::kInput>, In<arg::kIndex>, Out<arg::kOut>>>;
};

// The elements at the row-major positions `index` of `input`. Negative indices wrap.
class Take : public Operator<Take> {
 public:
  Take(const Tensor& input, const Tensor& index, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& index);

  virtual void operator()(const Tensor& input, const Tensor& index, const Tensor& out) const = 0;

 protected:
  Tensor input_, index_, out_;
};

}  // namespace infini::ops::inline triops_abi
