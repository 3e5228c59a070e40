#pragma once

#include <cstdint>

#include "base/scatter.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class IndexCopy;

template <>
struct Schema<IndexCopy> {
  static constexpr const char* kName = "index_copy";
  static constexpr const char* kDoc =
      "`input`, with each slice of `source` in place of the one that its index names along `dim`. "
      "The last write wins.";
  using Forms = FormList<detail::ScatterForm<Form, In<arg::kSource>>>;
};

// `out` is `input`, with slice `i` of `source` in place of slice `index[i]` along `dim`. The last
// write wins.
class IndexCopy : public Operator<IndexCopy> {
 public:
  IndexCopy(const Tensor& input, const Tensor& index, const Tensor& source, std::int64_t dim,
            const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& index, std::int64_t dim);
  static TensorSpec InferOutput(const Tensor& input, const Tensor& index, Unread /*source*/,
                                std::int64_t dim) {
    return InferOutput(input, index, dim);
  }

  virtual void operator()(const Tensor& input, const Tensor& index, const Tensor& source,
                          std::int64_t dim, const Tensor& out) const = 0;

 protected:
  detail::WriteByIndex write_;
};

}  // namespace infini::ops::inline triops_abi
