#pragma once

#include "base/reduction.h"

namespace infini::ops::inline triops_abi {

class CountNonzero;

template <>
struct Schema<CountNonzero> {
  static constexpr const char* kName = "count_nonzero";
  static constexpr const char* kDoc = "The number of non-zero elements along `dim`, or in all.";
  using Forms = FormList<Form<In<arg::kInput>, Default<DimList<arg::kDim>>, Out<arg::kOut>>>;
};

// The number of non-zero elements along `dim`, as int64.
class CountNonzero : public Reduction<CountNonzero> {
 public:
  CountNonzero(const Tensor& input, const Dims& dim, const Tensor& out)
      : Reduction(input, dim, out, InferOutput(input, dim)) {}

  static TensorSpec InferOutput(const Tensor& input, const Dims& dim = {});

  virtual void operator()(const Tensor& input, const Dims& dim, const Tensor& out) const = 0;
};

}  // namespace infini::ops::inline triops_abi
