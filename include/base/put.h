#pragma once

#include "base/scatter.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Put;

template <>
struct Schema<Put> {
  static constexpr const char* kName = "put";
  static constexpr const char* kDoc =
      "`input`, with the elements of `source` at the row-major positions `index`. The last write "
      "wins, or with `accumulate` they are added.";
  using Forms = FormList<Form<Elementwise<arg::kInput>, In<arg::kIndex>, In<arg::kSource>,
                              Default<Flag<arg::kAccumulate>, false>, OutLikeFirst<arg::kOut>>>;
};

// `out` is `input`, with the elements of `source` at the row-major positions `index`; a negative
// one counts from the end. The last write wins, or with `accumulate` they are added.
class Put : public Operator<Put> {
 public:
  Put(const Tensor& input, const Tensor& index, const Tensor& source, bool accumulate,
      const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& index, Unread source = {},
                                Unread accumulate = {});

  virtual void operator()(const Tensor& input, const Tensor& index, const Tensor& source,
                          bool accumulate, const Tensor& out) const = 0;

 protected:
  detail::WriteByIndex write_;
};

}  // namespace infini::ops::inline triops_abi
