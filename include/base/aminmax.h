#pragma once

#include <cstdint>
#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Aminmax;

template <>
struct Schema<Aminmax> {
  static constexpr const char* kName = "aminmax";
  static constexpr const char* kDoc =
      "The smallest and the largest element along `dim`, in one pass. Both are NaN if there is "
      "one.";
  using Forms =
      FormList<Form<In<arg::kInput>, Keyword<Default<AttributeOrNone<arg::kDim, std::int64_t>>>,
                    Keyword<Default<Flag<arg::kKeepdim>, false>>, Out<arg::kMin>, Out<arg::kMax>>>;
};

// The smallest and the largest of the elements along `dim`, or of all, of which there must be one.
// -0.0 counts as below 0.0, and a NaN is both results.
class Aminmax : public Operator<Aminmax> {
 public:
  Aminmax(const Tensor& input, std::optional<std::int64_t> dim, bool keepdim, const Tensor& min,
          const Tensor& max);

  static TensorSpecPair InferOutput(const Tensor& input,
                                    std::optional<std::int64_t> dim = std::nullopt,
                                    bool keepdim = false);

  virtual void operator()(const Tensor& input, std::optional<std::int64_t> dim, bool keepdim,
                          const Tensor& min, const Tensor& max) const = 0;

 protected:
  Tensor input_, min_, max_;
  Dims dim_;  // Every reduced dimension, counted from the front, in rising order.
};

}  // namespace infini::ops::inline triops_abi
