#pragma once

#include <cstdint>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Mode;

template <>
struct Schema<Mode> {
  static constexpr const char* kName = "mode";
  static constexpr const char* kDoc =
      "The smallest of the most frequent values along `dim`, and its first index.";
  using Forms =
      FormList<Form<In<arg::kInput>, Default<Integer<arg::kDim>, -1>,
                    Default<Flag<arg::kKeepdim>, false>, Out<arg::kValues>, Out<arg::kIndices>>>;
};

// The first element along `dim` that equals the smallest of the most frequent values, and its
// index. No NaN equals another, so the mode is NaN only where there is nothing else.
class Mode : public Operator<Mode> {
 public:
  Mode(const Tensor& input, std::int64_t dim, bool keepdim, const Tensor& values,
       const Tensor& indices);

  static TensorSpecPair InferOutput(const Tensor& input, std::int64_t dim = -1,
                                    bool keepdim = false);

  virtual void operator()(const Tensor& input, std::int64_t dim, bool keepdim, const Tensor& values,
                          const Tensor& indices) const = 0;

 protected:
  Tensor input_, values_, indices_;
  std::int64_t dim_;  // Counted from the front.
};

}  // namespace infini::ops::inline triops_abi
