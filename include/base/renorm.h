#pragma once

#include <cstdint>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Renorm;

template <>
struct Schema<Renorm> {
  static constexpr const char* kName = "renorm";
  static constexpr const char* kDoc =
      "Scales down each slice along `dim` whose `p`-norm is above `maxnorm`.";
  using Forms =
      FormList<Form<Elementwise<arg::kInput>, Attribute<arg::kP, double>, Integer<arg::kDim>,
                    Attribute<arg::kMaxnorm, double>, Out<arg::kOut>>>;
};

// Multiplies each slice along `dim` whose `p`-norm is above `maxnorm` by maxnorm / (norm + 1e-7).
// `input` has a floating-point dtype and two dimensions or more.
class Renorm : public Operator<Renorm> {
 public:
  Renorm(const Tensor& input, double p, std::int64_t dim, double maxnorm, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, double p, std::int64_t dim, double maxnorm);

  virtual void operator()(const Tensor& input, double p, std::int64_t dim, double maxnorm,
                          const Tensor& out) const = 0;

 protected:
  Tensor input_, out_;
  double p_, maxnorm_;
  std::int64_t dim_;  // Counted from the front.
};

}  // namespace infini::ops::inline triops_abi
