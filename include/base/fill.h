#pragma once

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Fill;

template <>
struct Schema<Fill> {
  static constexpr const char* kName = "fill";
  static constexpr const char* kDoc = "A tensor like `input`, with `value` everywhere.";
  using Forms =
      FormList<Shorthand<Elementwise<arg::kInput>, Number<arg::kValue>, OutLikeFirst<arg::kOut>>,
               Form<Elementwise<arg::kInput>, Elementwise<arg::kValue>, OutLikeFirst<arg::kOut>>,
               CppOnly<Shorthand<Number<arg::kValue>, Out<arg::kOut>>>>;

  static void Forward(const auto& next, const Tensor& input, const Scalar& value,
                      const Tensor& out) {
    next(input, value.AsTensor(), out);
  }

  static void Forward(const auto& next, const Scalar& value, const Tensor& out) {
    next(out, value.AsTensor(), out);
  }
};

// `out` has the shape and the dtype of `input`, which is not read, and `value` everywhere. `value`
// is as in `MaskedFill`.
class Fill : public Operator<Fill> {
 public:
  Fill(const Tensor& input, const Tensor& value, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, Unread value = {});

  virtual void operator()(const Tensor& input, const Tensor& value, const Tensor& out) const = 0;

 protected:
  Tensor value_, out_;
};

}  // namespace infini::ops::inline triops_abi
