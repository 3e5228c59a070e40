#pragma once

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Trace;

template <>
struct Schema<Trace> {
  static constexpr const char* kName = "trace";
  static constexpr const char* kDoc = "The sum of a matrix's diagonal.";
  using Forms = FormList<Form<In<arg::kInput>, Out<arg::kOut>>>;
};

// The `Sum` of a matrix's diagonal. Bool and the integers give int64.
class Trace : public Operator<Trace> {
 public:
  Trace(const Tensor& input, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input);

  virtual void operator()(const Tensor& input, const Tensor& out) const = 0;

 protected:
  Tensor input_, out_;
};

}  // namespace infini::ops::inline triops_abi
