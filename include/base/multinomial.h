#pragma once

#include <cstdint>

#include "base/random.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Multinomial;

template <>
struct Schema<Multinomial> : schema::Random {
  static constexpr const char* kName = "multinomial";
  static constexpr const char* kDoc =
      "`num_samples` indices from each row, drawn in proportion to its weights. An element of "
      "weight 0 is never drawn.";
  static constexpr char kNumSamples[] = "num_samples";
  static constexpr char kReplacement[] = "replacement";
  template <class... Source>
  using With = Shorthand<In<arg::kInput>, Integer<kNumSamples>, Default<Flag<kReplacement>, false>,
                         Source..., Out<arg::kOut>>;
  using Forms = FormList<With<Seed, Offset>, With<State>>;

  static void Forward(const auto& next, const Tensor& input, std::int64_t num_samples,
                      bool replacement, const Scalar& seed, const Scalar& offset,
                      const Tensor& out) {
    next(input, num_samples, replacement, RandomState(kName, seed, offset), out);
  }
  static void Forward(const auto& next, const Tensor& input, std::int64_t num_samples,
                      bool replacement, const Tensor& state, const Tensor& out) {
    next(input, num_samples, replacement, RandomState(state), out);
  }
};

// `input` is a vector or a matrix of floats, which need not add up to 1. Without replacement, the
// indices of a row are in the order of their drawing. A weight that is negative or not finite is
// bad data, and so is a row with too few weights above 0.
class Multinomial : public Operator<Multinomial> {
 public:
  Multinomial(const Tensor& input, std::int64_t num_samples, bool replacement,
              const RandomState& state, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, std::int64_t num_samples, bool replacement,
                                Unread seed_or_state = {}, Unread offset = {});

  virtual void operator()(const Tensor& input, std::int64_t num_samples, bool replacement,
                          const RandomState& state, const Tensor& out) const = 0;

 protected:
  Tensor input_, out_;
};

}  // namespace infini::ops::inline triops_abi
