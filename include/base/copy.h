#pragma once

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Copy;

template <>
struct Schema<Copy> {
  static constexpr const char* kName = "copy";
  using Forms = FormList<Form<Elementwise<arg::kSrc>, Switch<arg::kNonBlocking>, Out<arg::kOut>>,
                         Shorthand<Elementwise<arg::kSrc>, Out<arg::kOut>>>;

  template <class Next>
  static void Forward(const Next& next, const Tensor& src, const Tensor& out) {
    next(src, false, out);
  }
};

// Broadcasts `src` to the shape of `out` and converts it to its dtype. One of the two may be on the
// host: such a call waits for its stream, unless it is `non_blocking` or being captured.
class Copy : public Operator<Copy> {
 public:
  Copy(const Tensor& src, bool non_blocking, const Tensor& out);

  // The plain copy. `out` may have any dtype, and any shape that `src` broadcasts to.
  static TensorSpec InferOutput(const Tensor& src);

  virtual void operator()(const Tensor& src, bool non_blocking, const Tensor& out) const = 0;

 protected:
  Tensor src_, out_;
};

}  // namespace infini::ops::inline triops_abi
