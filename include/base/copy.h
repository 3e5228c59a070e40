#pragma once

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Copy;

template <>
struct Schema<Copy> {
  static constexpr const char* kName = "copy";
  static constexpr const char* kDoc =
      "`src`, broadcast and converted, into a tensor like `input`. One of the two may be on the "
      "host; with `non_blocking`, leave that one alone until the stream is done.";
  using Forms = FormList<CppOnly<Form<Elementwise<arg::kSrc>,
                                      Default<Switch<arg::kNonBlocking>, false>, Out<arg::kOut>>>,
                         Form<Model<arg::kInput>, Elementwise<arg::kSrc>,
                              Default<Switch<arg::kNonBlocking>, false>, OutLikeFirst<arg::kOut>>>;
};

// Broadcasts `src` to the shape of `out` and converts it to its dtype. One of the two may be on the
// host: such a call waits for its stream, unless it is `non_blocking` or being captured.
class Copy : public Operator<Copy> {
 public:
  Copy(const Tensor& src, bool non_blocking, const Tensor& out);

  // The plain copy. `out` may have any dtype, and any shape that `src` broadcasts to.
  static TensorSpec InferOutput(const Tensor& src, schema::Exactly<bool> /*non_blocking*/ = false) {
    return {src.shape(), src.dtype()};
  }
  static TensorSpec InferOutput(const Tensor& input, const Tensor& /*src*/,
                                Unread /*non_blocking*/ = {}) {
    return InferOutput(input);
  }

  virtual void operator()(const Tensor& src, bool non_blocking, const Tensor& out) const = 0;

 protected:
  Tensor src_, out_;
};

}  // namespace infini::ops::inline triops_abi
