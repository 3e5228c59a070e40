#pragma once

#include <cstdint>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Argsort;

template <>
struct Schema<Argsort> {
  static constexpr const char* kName = "argsort";
  using Forms =
      FormList<Form<In<arg::kInput>, Integer<arg::kDim>, Flag<arg::kDescending>, Out<arg::kOut>>,
               Shorthand<In<arg::kInput>, Integer<arg::kDim>, Flag<arg::kDescending>,
                         Switch<arg::kStable>, Out<arg::kOut>>,
               Shorthand<In<arg::kInput>, Out<arg::kOut>>>;

  // Every sort is stable.
  template <class Next>
  static void Forward(const Next& next, const Tensor& input, std::int64_t dim, bool descending,
                      bool /*stable*/, const Tensor& out) {
    next(input, dim, descending, out);
  }

  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const Tensor& out) {
    next(input, -1, false, out);
  }
};

// The `indices` of `Sort`.
class Argsort : public Operator<Argsort> {
 public:
  Argsort(const Tensor& input, std::int64_t dim, bool descending, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, std::int64_t dim = -1);

  virtual void operator()(const Tensor& input, std::int64_t dim, bool descending,
                          const Tensor& out) const = 0;

 protected:
  Tensor input_, out_;
  std::int64_t dim_;  // Counted from the front.
  bool descending_;
};

}  // namespace infini::ops::inline triops_abi
