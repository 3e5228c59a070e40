#pragma once

#include <cstdint>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Mode;

template <>
struct Schema<Mode> {
  static constexpr const char* kName = "mode";
  using Forms = FormList<Form<In<arg::kInput>, Integer<arg::kDim>, Flag<arg::kKeepdim>,
                              Out<arg::kValues>, Out<arg::kIndices>>,
                         Shorthand<In<arg::kInput>, Out<arg::kValues>, Out<arg::kIndices>>>;

  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const Tensor& values,
                      const Tensor& indices) {
    next(input, -1, false, values, indices);
  }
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
