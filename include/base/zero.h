#pragma once

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Zero;

template <>
struct Schema<Zero> {
  static constexpr const char* kName = "zero";
  static constexpr const char* kDoc = "A tensor like `input`, of zeros.";
  using Forms =
      FormList<CppOnly<Form<Out<arg::kOut>>>, Form<Model<arg::kInput>, OutLikeFirst<arg::kOut>>>;
};

class Zero : public Operator<Zero> {
 public:
  explicit Zero(const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input) { return {input.shape(), input.dtype()}; }

  virtual void operator()(const Tensor& out) const = 0;

 protected:
  Tensor out_;
};

}  // namespace infini::ops::inline triops_abi
