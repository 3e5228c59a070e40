#pragma once

#include <cstdint>

#include "base/scatter.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class IndexAdd;

template <>
struct Schema<IndexAdd> {
  static constexpr const char* kName = "index_add";
  static constexpr const char* kDoc =
      "`input`, with `alpha` times each slice of `source` added to the one that its index names "
      "along `dim`.";
  using Forms = FormList<
      detail::ScatterForm<Form, In<arg::kSource>, Keyword<Default<Number<arg::kAlpha>, 1>>>>;
};

// `out` is `input`, with `alpha` times slice `i` of `source` added to slice `index[i]` along `dim`.
// Sums have a fixed order, and the half types take them in float32.
class IndexAdd : public Operator<IndexAdd> {
 public:
  IndexAdd(const Tensor& input, const Tensor& index, const Tensor& source, std::int64_t dim,
           const Scalar& alpha, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& index, std::int64_t dim);
  static TensorSpec InferOutput(const Tensor& input, const Tensor& index, Unread /*source*/,
                                std::int64_t dim, Unread /*alpha*/ = {}) {
    return InferOutput(input, index, dim);
  }

  virtual void operator()(const Tensor& input, const Tensor& index, const Tensor& source,
                          std::int64_t dim, const Scalar& alpha, const Tensor& out) const = 0;

 protected:
  detail::WriteByIndex write_;
};

}  // namespace infini::ops::inline triops_abi
