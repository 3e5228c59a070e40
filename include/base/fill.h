#pragma once

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Fill;

template <>
struct Schema<Fill> {
  static constexpr const char* kName = "fill";
  using Forms = FormList<Shorthand<Elementwise<arg::kInput>, Number<arg::kValue>, Out<arg::kOut>>,
                         Form<Elementwise<arg::kInput>, Elementwise<arg::kValue>, Out<arg::kOut>>,
                         Shorthand<Number<arg::kValue>, Out<arg::kOut>>>;

  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const Scalar& value,
                      const Tensor& out) {
    next(input, value.AsTensor(), out);
  }

  template <class Next>
  static void Forward(const Next& next, const Scalar& value, const Tensor& out) {
    next(out, value.AsTensor(), out);
  }
};

// `out` has the shape and the dtype of `input`, which is not read, and `value` everywhere. `value`
// is as in `MaskedFill`.
class Fill : public Operator<Fill> {
 public:
  Fill(const Tensor& input, const Tensor& value, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input);

  virtual void operator()(const Tensor& input, const Tensor& value, const Tensor& out) const = 0;

 protected:
  Tensor value_, out_;
};

}  // namespace infini::ops::inline triops_abi
