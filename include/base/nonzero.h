#pragma once

#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops {

class Nonzero;

template <>
struct Schema<Nonzero> {
  static constexpr const char* kName = "nonzero";
  using Forms = FormList<Shorthand<In<arg::kInput>, Out<arg::kOut>>,
                         Form<In<arg::kInput>, Out<arg::kOut>, Out<arg::kCount>>>;

  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const Tensor& out) {
    next(input, out, std::nullopt);
  }
};

// The coordinates of the non-zero elements in row-major order, as int64 [n, input.ndim()]. NaN is
// non-zero and -0.0 is not. `count` is as in `MaskedSelect`.
class Nonzero : public Operator<Nonzero> {
 public:
  Nonzero(const Tensor& input, const Tensor& out, const std::optional<Tensor>& count);

  // The upper bound: as if no element were zero.
  static TensorSpec InferOutput(const Tensor& input);

  virtual void operator()(const Tensor& input, const Tensor& out,
                          const std::optional<Tensor>& count) const = 0;

 protected:
  Tensor input_, out_;
};

}  // namespace infini::ops
