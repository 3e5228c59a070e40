#pragma once

#include <cstdint>

#include "base/pointwise.h"
#include "base/pointwise_table.h"

namespace infini::ops::inline triops_abi {

namespace detail {

struct UnarySchema {
  using Forms = FormList<Form<Elementwise<arg::kInput>, Out<arg::kOut>>>;
};

template <const char* kName>
using UnaryForm = Form<Elementwise<arg::kInput>, Integer<kName>, Out<arg::kOut>>;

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

#define TRIOPS_DECLARE(Key, name, dtypes, result) \
  TRIOPS_DECLARE_POINTWISE(Key, Unary, detail::UnarySchema, name, dtypes, nullptr)
TRIOPS_UNARY_OPERATORS(TRIOPS_DECLARE)
#undef TRIOPS_DECLARE

class Round;

template <>
struct Schema<Round> {
  static constexpr const char* kName = "round";
  using Forms = FormList<detail::UnaryForm<arg::kDecimals>,
                         Shorthand<Elementwise<arg::kInput>, Out<arg::kOut>>>;

  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const Tensor& out) {
    next(input, std::int64_t{0}, out);
  }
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
  using Forms = FormList<detail::UnaryForm<arg::kN>>;
};

// The `n`-th derivative of `Digamma`, for `n` from 0 to 170.
class Polygamma : public Operator<Polygamma> {
 public:
  Polygamma(const Tensor& input, std::int64_t n, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input);

  virtual void operator()(const Tensor& input, std::int64_t n, const Tensor& out) const = 0;

 protected:
  detail::Pointwise operands_;
  std::int64_t n_;
};

}  // namespace infini::ops::inline triops_abi
