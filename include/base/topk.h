#pragma once

#include <cstdint>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Topk;

template <>
struct Schema<Topk> {
  static constexpr const char* kName = "topk";
  using Forms =
      FormList<Form<In<arg::kInput>, Integer<arg::kK>, Integer<arg::kDim>, Flag<arg::kLargest>,
                    Out<arg::kValues>, Out<arg::kIndices>>,
               Shorthand<In<arg::kInput>, Integer<arg::kK>, Integer<arg::kDim>, Flag<arg::kLargest>,
                         Switch<arg::kSorted>, Out<arg::kValues>, Out<arg::kIndices>>,
               Shorthand<In<arg::kInput>, Integer<arg::kK>, Out<arg::kValues>, Out<arg::kIndices>>>;

  // The result is always sorted, which makes it the same on every backend.
  template <class Next>
  static void Forward(const Next& next, const Tensor& input, std::int64_t k, std::int64_t dim,
                      bool largest, bool /*sorted*/, const Tensor& values, const Tensor& indices) {
    next(input, k, dim, largest, values, indices);
  }

  template <class Next>
  static void Forward(const Next& next, const Tensor& input, std::int64_t k, const Tensor& values,
                      const Tensor& indices) {
    next(input, k, -1, true, values, indices);
  }
};

// The first `k` along `dim` of what `Sort` gives, descending if `largest`. As in PyTorch, a 0-dim
// input gives its element for a `k` of 0 too.
class Topk : public Operator<Topk> {
 public:
  Topk(const Tensor& input, std::int64_t k, std::int64_t dim, bool largest, const Tensor& values,
       const Tensor& indices);

  static TensorSpecPair InferOutput(const Tensor& input, std::int64_t k, std::int64_t dim = -1);

  virtual void operator()(const Tensor& input, std::int64_t k, std::int64_t dim, bool largest,
                          const Tensor& values, const Tensor& indices) const = 0;

 protected:
  Tensor input_, values_, indices_;
  std::int64_t k_;    // 1 for a 0-dim input.
  std::int64_t dim_;  // Counted from the front.
  bool largest_;
};

}  // namespace infini::ops::inline triops_abi
