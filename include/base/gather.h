#pragma once

#include <cstdint>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Gather;

template <>
struct Schema<Gather> {
  static constexpr const char* kName = "gather";
  static constexpr const char* kDoc =
      "One element along `dim` for each index. `sparse_grad` has no effect.";
  using Forms =
      FormList<Form<In<arg::kInput>, In<arg::kIndex>, IndexDim,
                    Keyword<Default<Ignored<Switch<arg::kSparseGrad>>, false>>, Out<arg::kOut>>>;
};

// For `dim` 1, `out[i][j] = input[i][index[i][j]]`. `out` has the shape of `index`, which is no
// larger than `input` in the other dimensions.
class Gather : public Operator<Gather> {
 public:
  Gather(const Tensor& input, const Tensor& index, std::int64_t dim, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& index, std::int64_t dim,
                                Unread sparse_grad = {});

  virtual void operator()(const Tensor& input, const Tensor& index, std::int64_t dim,
                          const Tensor& out) const = 0;

 protected:
  Tensor input_, index_, out_;
  std::int64_t dim_;  // Counted from the front.
};

}  // namespace infini::ops::inline triops_abi
