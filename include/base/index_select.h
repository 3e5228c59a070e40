#pragma once

#include <cstdint>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class IndexSelect;

template <>
struct Schema<IndexSelect> {
  static constexpr const char* kName = "index_select";
  static constexpr const char* kDoc = "The slices that `index` names along `dim`.";
  using Forms = FormList<Form<In<arg::kInput>, In<arg::kIndex>, IndexDim, Out<arg::kOut>>>;
};

// The slices of `input` that `index`, a vector or a 0-dim tensor, names along `dim`.
class IndexSelect : public Operator<IndexSelect> {
 public:
  IndexSelect(const Tensor& input, const Tensor& index, std::int64_t dim, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& index, std::int64_t dim);

  virtual void operator()(const Tensor& input, const Tensor& index, std::int64_t dim,
                          const Tensor& out) const = 0;

 protected:
  Tensor input_, index_, out_;
  std::int64_t dim_;  // Counted from the front.
};

}  // namespace infini::ops::inline triops_abi
