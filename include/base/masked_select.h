#pragma once

#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops {

class MaskedSelect;

template <>
struct Schema<MaskedSelect> {
  static constexpr const char* kName = "masked_select";
  using Forms = FormList<Shorthand<In<arg::kInput>, In<arg::kMask>, Out<arg::kOut>>,
                         Form<In<arg::kInput>, In<arg::kMask>, Out<arg::kOut>, Out<arg::kCount>>>;

  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const Tensor& mask,
                      const Tensor& out) {
    next(input, mask, out, std::nullopt);
  }
};

// The elements of `input` where `mask` is true, in row-major order; the two broadcast. With
// `count`, a 0-dim int64, `out` takes what fits and `count` the true total. Without, its size must
// be right.
class MaskedSelect : public Operator<MaskedSelect> {
 public:
  MaskedSelect(const Tensor& input, const Tensor& mask, const Tensor& out,
               const std::optional<Tensor>& count);

  // The upper bound: as if all of `mask` were true.
  static TensorSpec InferOutput(const Tensor& input, const Tensor& mask);

  virtual void operator()(const Tensor& input, const Tensor& mask, const Tensor& out,
                          const std::optional<Tensor>& count) const = 0;

 protected:
  Tensor input_, mask_, out_;
};

}  // namespace infini::ops
