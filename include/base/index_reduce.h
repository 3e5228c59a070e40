#pragma once

#include <cstdint>
#include <string_view>

#include "base/scatter.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class IndexReduce;

template <>
struct Schema<IndexReduce> {
  static constexpr const char* kName = "index_reduce";
  static constexpr const char* kDoc =
      "As `index_add`, for a `reduce` of \"prod\", \"mean\", \"amin\" or \"amax\". Without "
      "`include_self`, a slice of `input` counts only where nothing arrives.";
  using Forms = FormList<
      detail::ScatterForm<Form, In<arg::kSource>, Attribute<arg::kReduce, std::string_view>,
                          Keyword<Default<Flag<arg::kIncludeSelf>, true>>>>;
};

// `out` is `input`, with slice `i` of `source` merged into slice `index[i]` along `dim`, by the
// rules of `ScatterReduce`.
class IndexReduce : public Operator<IndexReduce> {
 public:
  IndexReduce(const Tensor& input, const Tensor& index, const Tensor& source, std::int64_t dim,
              std::string_view reduce, bool include_self, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& index, Unread /*source*/,
                                std::int64_t dim, Unread /*reduce*/, Unread /*include_self*/ = {});

  virtual void operator()(const Tensor& input, const Tensor& index, const Tensor& source,
                          std::int64_t dim, std::string_view reduce, bool include_self,
                          const Tensor& out) const = 0;

 protected:
  detail::WriteByIndex write_;
};

}  // namespace infini::ops::inline triops_abi
