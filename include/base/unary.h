#pragma once

#include <cstdint>

#include "base/pointwise.h"
#include "base/pointwise_table.h"

namespace infini::ops::inline triops_abi {

namespace detail {

struct UnarySchema {
  using Forms = FormList<Form<Elementwise<arg::kInput>, OutLikeInputs<arg::kOut>>>;
};

}  // namespace detail

// A function of each element. pointwise_table.h lists them.
template <class Key>
class Unary : public Operator<Key> {
 public:
  Unary(const Tensor& input, const Tensor& out) : operands_(Schema<Key>::kRule, {input}, out) {}

  static TensorSpec InferOutput(const Tensor& input) {
    return detail::InferPointwise(Schema<Key>::kRule, {input});
  }

  virtual void operator()(const Tensor& input, const Tensor& out) const = 0;

 protected:
  detail::Pointwise operands_;
};

#define TRIOPS_DECLARE(Key, name, dtypes, result)                                             \
  TRIOPS_DECLARE_POINTWISE(Key, Unary, detail::UnarySchema, name, result " of each element.", \
                           dtypes, nullptr)
TRIOPS_UNARY_OPERATORS(TRIOPS_DECLARE)
#undef TRIOPS_DECLARE

class Round;

template <>
struct Schema<Round> {
  static constexpr const char* kName = "round";
  static constexpr const char* kDoc =
      "Each element at the nearest multiple of `10 ** -decimals`; a half goes to the even one.";
  using Forms =
      FormList<Form<Elementwise<arg::kInput>, Keyword<Default<Integer<arg::kDecimals>, 0>>,
                    OutLikeInputs<arg::kOut>>>;
};

// To the nearest multiple of 10^-decimals, and a half to the even one. Integers take only 0
// decimals.
class Round : public Operator<Round> {
 public:
  Round(const Tensor& input, std::int64_t decimals, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, std::int64_t decimals = 0);

  virtual void operator()(const Tensor& input, std::int64_t decimals, const Tensor& out) const = 0;

 protected:
  detail::Pointwise operands_;
  std::int64_t decimals_;
};

class Polygamma;

template <>
struct Schema<Polygamma> {
  static constexpr const char* kName = "polygamma";
  static constexpr const char* kDoc =
      "The `n`-th derivative of `digamma`, of each element, for `n` from 0 to 170.";
  using Forms = FormList<
      Form<Elementwise<arg::kInput>, MovedTo<0, Integer<arg::kN>>, OutLikeInputs<arg::kOut>>>;
};

// The `n`-th derivative of `Digamma`, for `n` from 0 to 170.
class Polygamma : public Operator<Polygamma> {
 public:
  Polygamma(const Tensor& input, std::int64_t n, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, Unread n = {});

  virtual void operator()(const Tensor& input, std::int64_t n, const Tensor& out) const = 0;

 protected:
  detail::Pointwise operands_;
  std::int64_t n_;
};

}  // namespace infini::ops::inline triops_abi
