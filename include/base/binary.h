#pragma once

#include <optional>
#include <string_view>
#include <type_traits>

#include "base/pointwise.h"
#include "base/pointwise_table.h"

namespace infini::ops::inline triops_abi {

namespace detail {

// Which of the two inputs PyTorch takes as a number. C++ takes either.
enum class Numbers { kNeither, kSecond, kEither };

template <bool kIsInPyTorch, class... P>
using BinaryForm = std::conditional_t<kIsInPyTorch, Form<P..., OutLikeInputs<arg::kOut>>,
                                      CppOnly<Form<P..., OutLikeInputs<arg::kOut>>>>;

// Two tensors, or a tensor and a number in either order; then `Rest`, and `out`.
template <const char* kSecond, Numbers kNumbers, class... Rest>
struct BinarySchema {
  using Forms = FormList<
      BinaryForm<true, Elementwise<arg::kInput>, Elementwise<kSecond>, Rest...>,
      BinaryForm<kNumbers != Numbers::kNeither, Elementwise<arg::kInput>, Number<kSecond>, Rest...>,
      BinaryForm<kNumbers == Numbers::kEither, Number<arg::kInput>, Elementwise<kSecond>, Rest...>>;
};

using ScaledSchema =
    BinarySchema<arg::kOther, Numbers::kEither, Keyword<Default<Number<arg::kAlpha>, 1>>>;

}  // namespace detail

// A function of two elements, of which one may be a number. pointwise_table.h lists them.
template <class Key>
class Binary : public Operator<Key> {
 public:
  Binary(const Term& input, const Term& other, const Tensor& out)
      : operands_(Schema<Key>::kRule, {input, other}, out) {}

  static TensorSpec InferOutput(const Term& input, const Term& other) {
    return detail::InferPointwise(Schema<Key>::kRule, {input, other});
  }

  virtual void operator()(const Tensor& input, const Tensor& other, const Tensor& out) const = 0;
  virtual void operator()(const Tensor& input, const Scalar& other, const Tensor& out) const = 0;
  virtual void operator()(const Scalar& input, const Tensor& other, const Tensor& out) const = 0;

 protected:
  detail::Pointwise operands_;
};

#define TRIOPS_DECLARE(Key, name, dtypes, second, numbers, result)                               \
  namespace detail {                                                                             \
  using Key##Schema = BinarySchema<arg::second, Numbers::numbers>;                               \
  }                                                                                              \
  TRIOPS_DECLARE_POINTWISE(Key, Binary, detail::Key##Schema, name, result ", for each element.", \
                           dtypes, arg::second)
TRIOPS_BINARY_OPERATORS(TRIOPS_DECLARE)
#undef TRIOPS_DECLARE

// `input` plus or minus `alpha * other`. `alpha` is a float only for a float result, and a bool
// only for a bool one.
template <class Key>
class ScaledBinary : public Operator<Key> {
 public:
  ScaledBinary(const Term& input, const Term& other, const Scalar& /*alpha*/, const Tensor& out)
      : operands_(Schema<Key>::kRule, {input, other}, out) {}

  static TensorSpec InferOutput(const Term& input, const Term& other, Unread /*alpha*/ = {}) {
    return detail::InferPointwise(Schema<Key>::kRule, {input, other});
  }

  virtual void operator()(const Tensor& input, const Tensor& other, const Scalar& alpha,
                          const Tensor& out) const = 0;
  virtual void operator()(const Tensor& input, const Scalar& other, const Scalar& alpha,
                          const Tensor& out) const = 0;
  virtual void operator()(const Scalar& input, const Tensor& other, const Scalar& alpha,
                          const Tensor& out) const = 0;

 protected:
  detail::Pointwise operands_;
};

TRIOPS_DECLARE_POINTWISE(Add, ScaledBinary, detail::ScaledSchema, "add",
                         "`input + alpha * other`, for each element.", kAll, arg::kOther)
TRIOPS_DECLARE_POINTWISE(Sub, ScaledBinary, detail::ScaledSchema, "sub",
                         "`input - alpha * other`, for each element.", kNoBools, arg::kOther)

class Div;

template <>
struct Schema<Div> : detail::BinarySchema<
                         arg::kOther, detail::Numbers::kEither,
                         Keyword<Default<AttributeOrNone<arg::kRoundingMode, std::string_view>>>> {
  static constexpr const char* kName = "div";
  static constexpr const char* kDoc =
      "`input / other`, for each element. `rounding_mode` may be \"trunc\" or \"floor\".";
};

// `input / other`. Without a `rounding_mode` the result is a float. With "trunc" or "floor" it has
// the promoted dtype, and an integer division by zero is bad data.
class Div : public Operator<Div> {
 public:
  using Mode = std::optional<std::string_view>;

  Div(const Term& input, const Term& other, Mode rounding_mode, const Tensor& out);

  static TensorSpec InferOutput(const Term& input, const Term& other,
                                Mode rounding_mode = std::nullopt);

  virtual void operator()(const Tensor& input, const Tensor& other, Mode rounding_mode,
                          const Tensor& out) const = 0;
  virtual void operator()(const Tensor& input, const Scalar& other, Mode rounding_mode,
                          const Tensor& out) const = 0;
  virtual void operator()(const Scalar& input, const Tensor& other, Mode rounding_mode,
                          const Tensor& out) const = 0;

 protected:
  enum class Rounding { kNone, kTrunc, kFloor };

  detail::Pointwise operands_;
  Rounding rounding_;
};

}  // namespace infini::ops::inline triops_abi
