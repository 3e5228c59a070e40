#pragma once

#include <cstdint>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Logcumsumexp;

template <>
struct Schema<Logcumsumexp> {
  static constexpr const char* kName = "logcumsumexp";
  static constexpr const char* kDoc =
      "The logarithm of the running sum of the exponentials along `dim`, without overflow.";
  using Forms = FormList<Form<Elementwise<arg::kInput>, Integer<arg::kDim>, Out<arg::kOut>>>;
};

// log(cumsum(exp(input))) along `dim`, for floats. No exponential overflows or underflows, and the
// half types are rounded once.
class Logcumsumexp : public Operator<Logcumsumexp> {
 public:
  Logcumsumexp(const Tensor& input, std::int64_t dim, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, std::int64_t dim);

  virtual void operator()(const Tensor& input, std::int64_t dim, const Tensor& out) const = 0;

 protected:
  Tensor input_, out_;
  std::int64_t dim_;  // Counted from the front.
};

}  // namespace infini::ops::inline triops_abi
