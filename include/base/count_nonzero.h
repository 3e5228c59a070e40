#pragma once

#include "infini/ops/operator.h"

namespace infini::ops {

class CountNonzero;

template <>
struct Schema<CountNonzero> {
  static constexpr const char* kName = "count_nonzero";
  using Forms = FormList<Form<In<arg::kInput>, DimList<arg::kDim>, Out<arg::kOut>>,
                         Shorthand<In<arg::kInput>, Out<arg::kOut>>>;

  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const Tensor& out) {
    next(input, Dims{}, out);
  }
};

// The number of non-zero elements along `dim`, as int64.
class CountNonzero : public Operator<CountNonzero> {
 public:
  CountNonzero(const Tensor& input, const Dims& dim, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Dims& dim = {});

  virtual void operator()(const Tensor& input, const Dims& dim, const Tensor& out) const = 0;

 protected:
  Tensor input_, out_;
  Dims dim_;  // Every reduced dimension, counted from the front, in rising order.
};

}  // namespace infini::ops
