#pragma once

#include "base/pointwise.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Dist;

template <>
struct Schema<Dist> {
  static constexpr const char* kName = "dist";
  static constexpr const char* kDoc = "The `p`-norm of `input - other`.";
  using Forms = FormList<Form<In<arg::kInput>, In<arg::kOther>,
                              Default<Attribute<arg::kP, double>, 2>, Out<arg::kOut>>>;
};

// The `Norm` of all elements of `input - other`, which must have a floating-point dtype.
class Dist : public Operator<Dist> {
 public:
  Dist(const Tensor& input, const Tensor& other, double p, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& other, double p = 2);

  virtual void operator()(const Tensor& input, const Tensor& other, double p,
                          const Tensor& out) const = 0;

 protected:
  static constexpr detail::PointwiseRule kRule{
      kName, detail::Dtypes::kFloats, {arg::kInput, arg::kOther}};

  Tensor input_, other_, out_;
  double p_;
};

}  // namespace infini::ops::inline triops_abi
