#pragma once

// `Gelu` and `SiluAndMul`. `Relu` and `Silu` are rows of pointwise_table.h.

#include <string_view>

#include "base/pointwise.h"

namespace infini::ops::inline triops_abi {

class Gelu;

template <>
struct Schema<Gelu> {
  static constexpr const char* kName = "gelu";
  static constexpr const char* kDoc =
      "Each element times the normal distribution function of it. `approximate` is \"none\" or "
      "\"tanh\".";
  static constexpr char kApproximate[] = "approximate";
  static constexpr char kNone[] = "none";
  using Forms = FormList<
      Form<Elementwise<arg::kInput>, Default<Attribute<kApproximate, std::string_view>, kNone>,
           OutLikeInputs<arg::kOut>>>;
};

// x (1 + erf(x / sqrt(2))) / 2, for floats. With "tanh" for `approximate`, the error function is
// replaced by tanh(sqrt(2 / pi) (x + 0.044715 x^3)).
class Gelu : public Operator<Gelu> {
 public:
  Gelu(const Tensor& input, std::string_view approximate, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, Unread approximate = {});

  virtual void operator()(const Tensor& input, std::string_view approximate,
                          const Tensor& out) const = 0;

 protected:
  detail::Pointwise operands_;
  bool uses_tanh_;
};

class SiluAndMul;

template <>
struct Schema<SiluAndMul> {
  static constexpr const char* kName = "silu_and_mul";
  static constexpr const char* kDoc =
      "`silu` of the first half of the last dimension, times the second half.";
  using Forms = FormList<Form<In<arg::kInput>, Out<arg::kOut>>>;
};

// The gate of a SwiGLU layer, for floats. The last dimension of `out` is half as long as that of
// `input`. The half types are rounded once.
class SiluAndMul : public Operator<SiluAndMul> {
 public:
  SiluAndMul(const Tensor& input, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input);

  virtual void operator()(const Tensor& input, const Tensor& out) const = 0;

 protected:
  struct Halves {
    explicit Halves(const Tensor& input);
    Tensor gate, up;
  };

  detail::Pointwise operands_;  // Its inputs are the two halves.

 private:
  static detail::Pointwise Validate(const Tensor& input, const Tensor& out);
};

}  // namespace infini::ops::inline triops_abi
