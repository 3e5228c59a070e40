#pragma once

#include <optional>
#include <string_view>

#include "base/pointwise.h"
#include "base/pointwise_table.h"

namespace infini::ops::inline triops_abi {

namespace detail {

// Two tensors, or a tensor and a number in either order; then `Rest`, and `out`.
template <template <class...> class Kind, const char* kSecond, class... Rest>
using BinaryForms =
    FormList<Kind<Elementwise<arg::kInput>, Elementwise<kSecond>, Rest..., Out<arg::kOut>>,
             Kind<Elementwise<arg::kInput>, Number<kSecond>, Rest..., Out<arg::kOut>>,
             Kind<Number<arg::kInput>, Elementwise<kSecond>, Rest..., Out<arg::kOut>>>;

template <class... First, class... Second>
FormList<First..., Second...> JoinForms(FormList<First...> first, FormList<Second...> second);

// With `Last` before `out`, which may be left out.
template <class Last>
using BinaryFormsWith = decltype(JoinForms(BinaryForms<Form, arg::kOther, Last>{},
                                           BinaryForms<Shorthand, arg::kOther>{}));

template <const char* kSecond>
struct BinarySchema {
  using Forms = BinaryForms<Form, kSecond>;
};

struct ScaledSchema {
  using Forms = BinaryFormsWith<Number<arg::kAlpha>>;

  static void Forward(const auto& next, const auto& input, const auto& other, const Tensor& out) {
    next(input, other, Scalar(1), out);
  }
};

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

#define TRIOPS_DECLARE(Key, name, dtypes, second, numbers, result)                       \
  TRIOPS_DECLARE_POINTWISE(Key, Binary, detail::BinarySchema<arg::second>, name, dtypes, \
                           arg::second)
TRIOPS_BINARY_OPERATORS(TRIOPS_DECLARE)
#undef TRIOPS_DECLARE

// `input` plus or minus `alpha * other`. `alpha` is a float only for a float result, and a bool
// only for a bool one.
template <class Key>
class ScaledBinary : public Operator<Key> {
 public:
  ScaledBinary(const Term& input, const Term& other, const Scalar& /*alpha*/, const Tensor& out)
      : operands_(Schema<Key>::kRule, {input, other}, out) {}

  static TensorSpec InferOutput(const Term& input, const Term& other) {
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

TRIOPS_DECLARE_POINTWISE(Add, ScaledBinary, detail::ScaledSchema, "add", kAll, arg::kOther)
TRIOPS_DECLARE_POINTWISE(Sub, ScaledBinary, detail::ScaledSchema, "sub", kNoBools, arg::kOther)

class Div;

template <>
struct Schema<Div> {
  static constexpr const char* kName = "div";
  using Forms = detail::BinaryFormsWith<AttributeOrNone<arg::kRoundingMode, std::string_view>>;

  static void Forward(const auto& next, const auto& input, const auto& other, const Tensor& out) {
    next(input, other, std::optional<std::string_view>(), out);
  }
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
