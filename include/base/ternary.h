#pragma once

#include <optional>

#include "base/pointwise.h"

namespace infini::ops::inline triops_abi {

class Clamp;

template <>
struct Schema<Clamp> {
  static constexpr const char* kName = "clamp";
  static constexpr const char* kDoc =
      "`input`, but at least `min`, and then at most `max`. The bounds are tensors, or else "
      "numbers, and one may be none.";
  template <class P>
  using Bound = FrontEndDefault<P, nullptr>;
  using Forms = FormList<Form<Elementwise<arg::kInput>, Bound<ElementwiseOrNone<arg::kMin>>,
                              Bound<ElementwiseOrNone<arg::kMax>>, OutLikeInputs<arg::kOut>>,
                         Form<Elementwise<arg::kInput>, Bound<Optional<arg::kMin, Scalar>>,
                              Bound<Optional<arg::kMax, Scalar>>, OutLikeInputs<arg::kOut>>>;
};

// `input`, but at least `min`, and then at most `max`. One of the two may be absent. A NaN in any
// of the three gives NaN.
class Clamp : public Operator<Clamp> {
 public:
  Clamp(const Tensor& input, const Term& min, const Term& max, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Term& min, const Term& max);

  virtual void operator()(const Tensor& input, const std::optional<Scalar>& min,
                          const std::optional<Scalar>& max, const Tensor& out) const = 0;
  virtual void operator()(const Tensor& input, const std::optional<Tensor>& min,
                          const std::optional<Tensor>& max, const Tensor& out) const = 0;

 protected:
  detail::Pointwise operands_;
};

class Lerp;

template <>
struct Schema<Lerp> {
  static constexpr const char* kName = "lerp";
  static constexpr const char* kDoc = "`input + weight * (end - input)`, for each element.";
  using Forms = FormList<Form<Elementwise<arg::kInput>, Elementwise<arg::kEnd>,
                              Number<arg::kWeight>, OutLikeInputs<arg::kOut>>,
                         Form<Elementwise<arg::kInput>, Elementwise<arg::kEnd>,
                              Elementwise<arg::kWeight>, OutLikeInputs<arg::kOut>>>;
};

// `input + weight * (end - input)`, for floats.
class Lerp : public Operator<Lerp> {
 public:
  Lerp(const Tensor& input, const Tensor& end, const Term& weight, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& end, const Term& weight);

  virtual void operator()(const Tensor& input, const Tensor& end, const Scalar& weight,
                          const Tensor& out) const = 0;
  virtual void operator()(const Tensor& input, const Tensor& end, const Tensor& weight,
                          const Tensor& out) const = 0;

 protected:
  detail::Pointwise operands_;
};

namespace detail {

struct ScaledTernarySchema {
  using Forms = FormList<
      Form<Elementwise<arg::kInput>, Elementwise<arg::kTensor1>, Elementwise<arg::kTensor2>,
           Keyword<Default<Number<arg::kValue>, 1>>, OutLikeInputs<arg::kOut>>>;
};

}  // namespace detail

// `input` plus `value` times the product, or the quotient, of `tensor1` and `tensor2`.
template <class Key>
class ScaledTernary : public Operator<Key> {
 public:
  ScaledTernary(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2,
                const Scalar& /*value*/, const Tensor& out)
      : operands_(Schema<Key>::kRule, {input, tensor1, tensor2}, out) {}

  static TensorSpec InferOutput(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2,
                                Unread /*value*/ = {}) {
    return detail::InferPointwise(Schema<Key>::kRule, {input, tensor1, tensor2});
  }

  virtual void operator()(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2,
                          const Scalar& value, const Tensor& out) const = 0;

 protected:
  detail::Pointwise operands_;
};

TRIOPS_DECLARE_POINTWISE(Addcmul, ScaledTernary, detail::ScaledTernarySchema, "addcmul",
                         "`input + value * tensor1 * tensor2`, for each element.", kNumbers,
                         arg::kTensor1, arg::kTensor2)
TRIOPS_DECLARE_POINTWISE(Addcdiv, ScaledTernary, detail::ScaledTernarySchema, "addcdiv",
                         "`input + value * tensor1 / tensor2`, for each element.", kFloats,
                         arg::kTensor1, arg::kTensor2)

}  // namespace infini::ops::inline triops_abi
