#pragma once

#include <cstdint>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Topk;

template <>
struct Schema<Topk> {
  static constexpr const char* kName = "topk";
  static constexpr const char* kDoc =
      "The `k` largest or smallest along `dim`, always sorted. Of equal values, the lowest index "
      "wins.";
  using Forms = FormList<
      Form<In<arg::kInput>, Integer<arg::kK>, Default<Integer<arg::kDim>, -1>,
           Default<Flag<arg::kLargest>, true>, Default<Ignored<Switch<arg::kSorted>>, true>,
           Out<arg::kValues>, Out<arg::kIndices>>>;
};

// The first `k` along `dim` of what `Sort` gives, descending if `largest`. As in PyTorch, a 0-dim
// input gives its element for a `k` of 0 too.
class Topk : public Operator<Topk> {
 public:
  Topk(const Tensor& input, std::int64_t k, std::int64_t dim, bool largest, const Tensor& values,
       const Tensor& indices);

  static TensorSpecPair InferOutput(const Tensor& input, std::int64_t k, std::int64_t dim = -1,
                                    Unread largest = {}, Unread sorted = {});

  virtual void operator()(const Tensor& input, std::int64_t k, std::int64_t dim, bool largest,
                          const Tensor& values, const Tensor& indices) const = 0;

 protected:
  Tensor input_, values_, indices_;
  std::int64_t k_;    // 1 for a 0-dim input.
  std::int64_t dim_;  // Counted from the front.
  bool largest_;
};

}  // namespace infini::ops::inline triops_abi
