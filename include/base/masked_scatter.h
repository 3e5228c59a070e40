#pragma once

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class MaskedScatter;

template <>
struct Schema<MaskedScatter> {
  static constexpr const char* kName = "masked_scatter";
  static constexpr const char* kDoc =
      "The next element of `source` where `mask` is true, and `input` elsewhere.";
  using Forms = FormList<
      Form<Elementwise<arg::kInput>, Elementwise<arg::kMask>, In<arg::kSource>, Out<arg::kOut>>>;
};

// `out` is `input`, with the elements of `source` in row-major order where `mask` is true. `input`
// and `mask` broadcast; `source` has any shape, and at least as many elements as are true.
class MaskedScatter : public Operator<MaskedScatter> {
 public:
  MaskedScatter(const Tensor& input, const Tensor& mask, const Tensor& source, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& mask, const Tensor& source);

  virtual void operator()(const Tensor& input, const Tensor& mask, const Tensor& source,
                          const Tensor& out) const = 0;

 protected:
  Tensor input_, mask_, source_, out_;
};

}  // namespace infini::ops::inline triops_abi
