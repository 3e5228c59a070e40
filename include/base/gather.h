#pragma once

#include <cstdint>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Gather;

template <>
struct Schema<Gather> {
  static constexpr const char* kName = "gather";
  using Forms = FormList<Form<In<arg::kInput>, In<arg::kIndex>, Integer<arg::kDim>, Out<arg::kOut>>,
                         Shorthand<In<arg::kInput>, In<arg::kIndex>, Integer<arg::kDim>,
                                   Switch<arg::kSparseGrad>, Out<arg::kOut>>>;

  // `sparse_grad` concerns only autograd.
  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const Tensor& index, std::int64_t dim,
                      bool /*sparse_grad*/, const Tensor& out) {
    next(input, index, dim, out);
  }
};

// For `dim` 1, `out[i][j] = input[i][index[i][j]]`. `out` has the shape of `index`, which is no
// larger than `input` in the other dimensions.
class Gather : public Operator<Gather> {
 public:
  Gather(const Tensor& input, const Tensor& index, std::int64_t dim, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& index, std::int64_t dim);

  virtual void operator()(const Tensor& input, const Tensor& index, std::int64_t dim,
                          const Tensor& out) const = 0;

 protected:
  Tensor input_, index_, out_;
  std::int64_t dim_;  // Counted from the front.
};

}  // namespace infini::ops::inline triops_abi
