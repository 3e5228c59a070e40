#pragma once

#include "base/sizing.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class MaskedSelect;

template <>
struct Schema<MaskedSelect> {
  static constexpr const char* kName = "masked_select";
  static constexpr const char* kDoc =
      "The elements where `mask` is true, in row-major order. To allocate them, a GPU waits for "
      "their number.";
  using Forms =
      FormList<CppOnly<Shorthand<In<arg::kInput>, In<arg::kMask>, Out<arg::kOut>>>,
               CppOnly<Form<In<arg::kInput>, In<arg::kMask>, Out<arg::kOut>, Out<arg::kCount>>>,
               Shorthand<In<arg::kInput>, In<arg::kMask>, Allocated<arg::kOut>>>;

  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const Tensor& mask,
                      const Tensor& out) {
    next(input, mask, out, Sizing());
  }

  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const Tensor& mask,
                      const Allocator& allocate) {
    next(input, mask, Bound(input, mask), Sizing(allocate));
  }

  static Tensor Bound(const Tensor& input, const Tensor& mask);
};

// The elements of `input` where `mask` is true, in row-major order; the two broadcast. With
// `count`, a 0-dim int64, `out` takes what fits and `count` the true total. Without, its size must
// be right. In place of both, an `Allocator` is asked for just enough; a GPU then waits for the
// size.
class MaskedSelect : public Operator<MaskedSelect> {
 public:
  MaskedSelect(const Tensor& input, const Tensor& mask, const Tensor& out, const Sizing& sizing);

  // The upper bound: as if all of `mask` were true.
  static TensorSpec InferOutput(const Tensor& input, const Tensor& mask);

  virtual void operator()(const Tensor& input, const Tensor& mask, const Tensor& out,
                          const Sizing& sizing) const = 0;

 protected:
  Tensor input_, mask_, out_;
};

}  // namespace infini::ops::inline triops_abi
