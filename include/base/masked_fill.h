#pragma once

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class MaskedFill;

template <>
struct Schema<MaskedFill> {
  static constexpr const char* kName = "masked_fill";
  static constexpr const char* kDoc = "`value` where `mask` is true, and `input` elsewhere.";
  using Forms = FormList<Shorthand<Elementwise<arg::kInput>, Elementwise<arg::kMask>,
                                   Number<arg::kValue>, Out<arg::kOut>>,
                         Form<Elementwise<arg::kInput>, Elementwise<arg::kMask>,
                              Elementwise<arg::kValue>, Out<arg::kOut>>>;

  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const Tensor& mask,
                      const Scalar& value, const Tensor& out) {
    next(input, mask, value.AsTensor(), out);
  }
};

// `out` is `value` where `mask` is true, and `input` elsewhere; the two broadcast. `value` is
// 0-dim. On the host it stands for a number, and its dtype may change from call to call.
class MaskedFill : public Operator<MaskedFill> {
 public:
  MaskedFill(const Tensor& input, const Tensor& mask, const Tensor& value, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& mask, Unread value = {});

  virtual void operator()(const Tensor& input, const Tensor& mask, const Tensor& value,
                          const Tensor& out) const = 0;

 protected:
  Tensor input_, mask_, value_, out_;
};

}  // namespace infini::ops::inline triops_abi
