#pragma once

#include "base/sizing.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Nonzero;

template <>
struct Schema<Nonzero> {
  static constexpr const char* kName = "nonzero";
  static constexpr const char* kDoc =
      "The coordinates of the non-zero elements, a row for each. To allocate them, a GPU waits for "
      "their number.";
  using Forms = FormList<CppOnly<Shorthand<In<arg::kInput>, Out<arg::kOut>>>,
                         CppOnly<Form<In<arg::kInput>, Out<arg::kOut>, Out<arg::kCount>>>,
                         Shorthand<In<arg::kInput>, Allocated<arg::kOut>>>;

  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const Tensor& out) {
    next(input, out, Sizing());
  }

  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const Allocator& allocate) {
    next(input, Bound(input), Sizing(allocate));
  }

  static Tensor Bound(const Tensor& input);
};

// The coordinates of the non-zero elements in row-major order, as int64 [n, input.ndim()]. NaN is
// non-zero and -0.0 is not. `count` and the `Allocator` are as in `MaskedSelect`.
class Nonzero : public Operator<Nonzero> {
 public:
  Nonzero(const Tensor& input, const Tensor& out, const Sizing& sizing);

  // The upper bound: as if no element were zero.
  static TensorSpec InferOutput(const Tensor& input);

  virtual void operator()(const Tensor& input, const Tensor& out, const Sizing& sizing) const = 0;

 protected:
  Tensor input_, out_;
};

}  // namespace infini::ops::inline triops_abi
