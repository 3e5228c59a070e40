#pragma once

// `Quantile` and `Nanquantile`.

#include <cstdint>
#include <optional>
#include <string_view>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

// What a quantile is where its position falls between two elements. `kNearest` takes the even rank
// if both are as near.
enum class Interpolation { kLinear, kLower, kHigher, kMidpoint, kNearest };

namespace detail {

TensorSpec InferQuantiles(const char* op, const Tensor& input, const Tensor& q,
                          std::optional<std::int64_t> dim, bool keepdim);
// Returns `dim` counted from the front.
std::optional<std::int64_t> CheckQuantiles(const char* op, const Tensor& input, const Tensor& q,
                                           std::optional<std::int64_t> dim, bool keepdim,
                                           const Tensor& out);
Interpolation InterpolationNamed(const char* op, std::string_view name);

struct QuantileSchema {
  static constexpr char kQ[] = "q";
  static constexpr char kInterpolation[] = "interpolation";
  static constexpr char kLinear[] = "linear";

  template <template <class...> class Kind, class Q>
  using FormWith =
      Kind<In<arg::kInput>, Q, Default<AttributeOrNone<arg::kDim, std::int64_t>>,
           Default<Flag<arg::kKeepdim>, false>,
           Keyword<Default<Attribute<kInterpolation, std::string_view>, kLinear>>, Out<arg::kOut>>;
  using Forms = FormList<FormWith<Shorthand, Number<kQ>>, FormWith<Form, In<kQ>>>;

  static void Forward(const auto& next, const Tensor& input, const Scalar& q,
                      std::optional<std::int64_t> dim, bool keepdim, std::string_view interpolation,
                      const Tensor& out) {
    next(input, q.AsTensor(), dim, keepdim, interpolation, out);
  }
};

}  // namespace detail

// The value at the position q (n - 1) of the n sorted elements along `dim`, or of all elements.
// `input` is float32 or float64, and not empty. `q` is a number, or has the dtype of `input` and at
// most one dimension, which becomes the first of `out`. A `q` outside [0, 1] is bad data.
template <class Key>
class QuantileOf : public Operator<Key> {
 public:
  QuantileOf(const Tensor& input, const Tensor& q, std::optional<std::int64_t> dim, bool keepdim,
             std::string_view interpolation, const Tensor& out)
      : input_(input.WithData(nullptr)),
        q_(q.WithData(nullptr)),
        out_(out.WithData(nullptr)),
        dim_(detail::CheckQuantiles(Key::kName, input, q, dim, keepdim, out)),
        interpolation_(detail::InterpolationNamed(Key::kName, interpolation)) {}

  static TensorSpec InferOutput(const Tensor& input, const Tensor& q,
                                std::optional<std::int64_t> dim = std::nullopt,
                                bool keepdim = false, Unread /*interpolation*/ = {}) {
    return detail::InferQuantiles(Key::kName, input, q, dim, keepdim);
  }
  static TensorSpec InferOutput(const Tensor& input, const Scalar& q,
                                std::optional<std::int64_t> dim = std::nullopt,
                                bool keepdim = false, Unread /*interpolation*/ = {}) {
    return InferOutput(input, q.AsTensor(), dim, keepdim);
  }

  virtual void operator()(const Tensor& input, const Tensor& q, std::optional<std::int64_t> dim,
                          bool keepdim, std::string_view interpolation,
                          const Tensor& out) const = 0;

 protected:
  Tensor input_, q_, out_;
  std::optional<std::int64_t> dim_;  // Counted from the front.
  Interpolation interpolation_;
};

class Quantile;
class Nanquantile;

template <>
struct Schema<Quantile> : detail::QuantileSchema {
  static constexpr const char* kName = "quantile";
  static constexpr const char* kDoc =
      "The value at each fraction `q` of the sorted elements along `dim`, or NaN if there is one. "
      "`interpolation` may also be \"lower\", \"higher\", \"midpoint\" or \"nearest\".";
};

template <>
struct Schema<Nanquantile> : detail::QuantileSchema {
  static constexpr const char* kName = "nanquantile";
  static constexpr const char* kDoc =
      "As `quantile`, of the elements that are not NaN. It is NaN only if all are.";
};

// NaN if an element is.
class Quantile : public QuantileOf<Quantile> {
 public:
  using QuantileOf::QuantileOf;
};

// Leaves out the NaNs, unless there is nothing else.
class Nanquantile : public QuantileOf<Nanquantile> {
 public:
  using QuantileOf::QuantileOf;
};

}  // namespace infini::ops::inline triops_abi
