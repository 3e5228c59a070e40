#pragma once

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Where;

template <>
struct Schema<Where> {
  static constexpr const char* kName = "where";
  using Forms = FormList<Form<Elementwise<arg::kCondition>, Elementwise<arg::kInput>,
                              Elementwise<arg::kOther>, Out<arg::kOut>>>;
};

// `out` is `input` where `condition` is true, and `other` elsewhere. All three broadcast, and `out`
// has the promoted dtype of the last two. A 0-dim operand may be on the host.
class Where : public Operator<Where> {
 public:
  Where(const Tensor& condition, const Tensor& input, const Tensor& other, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& condition, const Tensor& input, const Tensor& other);

  virtual void operator()(const Tensor& condition, const Tensor& input, const Tensor& other,
                          const Tensor& out) const = 0;

 protected:
  Tensor condition_, input_, other_, out_;
};

}  // namespace infini::ops::inline triops_abi
