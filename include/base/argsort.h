#pragma once

#include <cstdint>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Argsort;

template <>
struct Schema<Argsort> {
  static constexpr const char* kName = "argsort";
  static constexpr const char* kDoc = "The indices of `sort`.";
  using Forms = FormList<
      Form<In<arg::kInput>, Default<Integer<arg::kDim>, -1>, Default<Flag<arg::kDescending>, false>,
           Keyword<Default<Ignored<Switch<arg::kStable>>, false>>, OutLikeFirst<arg::kOut>>>;
};

class Argsort : public Operator<Argsort> {
 public:
  Argsort(const Tensor& input, std::int64_t dim, bool descending, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, std::int64_t dim = -1, Unread descending = {},
                                Unread stable = {});

  virtual void operator()(const Tensor& input, std::int64_t dim, bool descending,
                          const Tensor& out) const = 0;

 protected:
  Tensor input_, out_;
  std::int64_t dim_;  // Counted from the front.
  bool descending_;
};

}  // namespace infini::ops::inline triops_abi
