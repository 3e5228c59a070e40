#pragma once

// `Var` and `Std`.

#include <optional>

#include "base/reduction.h"

namespace infini::ops::inline triops_abi {

namespace detail {

TensorSpec InferVariance(const char* op, const Tensor& input, const Dims& dim, bool keepdim);

struct SpreadSchema {
  using Forms = FormList<Form<In<arg::kInput>, Default<DimList<arg::kDim>>,
                              Keyword<Default<AttributeOrNone<arg::kCorrection, double>, 1>>,
                              Keyword<Default<Flag<arg::kKeepdim>, false>>, Out<arg::kOut>>,
                         Shorthand<In<arg::kInput>, DimList<arg::kDim>, Flag<arg::kUnbiased>,
                                   FrontEndDefault<Flag<arg::kKeepdim>, false>, Out<arg::kOut>>,
                         Shorthand<In<arg::kInput>, Flag<arg::kUnbiased>, Out<arg::kOut>>>;

  static void Forward(const auto& next, const Tensor& input, const Dims& dim, bool unbiased,
                      bool keepdim, const Tensor& out) {
    next(input, dim, std::optional(unbiased ? 1.0 : 0.0), keepdim, out);
  }

  static void Forward(const auto& next, const Tensor& input, bool unbiased, const Tensor& out) {
    Forward(next, input, Dims{}, unbiased, false, out);
  }
};

}  // namespace detail

// The sum of the squared distances of n floats from their mean, over max(0, n - `correction`); or
// the root of that. `correction` is 1 if it is absent.
template <class Key>
class Spread : public Reduction<Key> {
 public:
  Spread(const Tensor& input, const Dims& dim, std::optional<double> correction, bool keepdim,
         const Tensor& out)
      : Reduction<Key>(input, dim, out, InferOutput(input, dim, keepdim)),
        correction_(correction.value_or(1)) {}

  // A bool as the third and last argument is `keepdim`, and not `correction`.
  static TensorSpec InferOutput(const Tensor& input, const Dims& dim = {},
                                schema::Exactly<bool> keepdim = false) {
    return detail::InferVariance(Key::kName, input, dim, keepdim);
  }
  static TensorSpec InferOutput(const Tensor& input, const Dims& dim,
                                schema::Held<double, true> /*correction*/) {
    return InferOutput(input, dim);
  }
  static TensorSpec InferOutput(const Tensor& input, const Dims& dim, Unread /*correction*/,
                                bool keepdim) {
    return InferOutput(input, dim, keepdim);
  }
  static TensorSpec InferOutput(const Tensor& input, schema::Exactly<bool> /*unbiased*/) {
    return InferOutput(input);
  }

  virtual void operator()(const Tensor& input, const Dims& dim, std::optional<double> correction,
                          bool keepdim, const Tensor& out) const = 0;

 protected:
  double correction_;
};

class Var;
class Std;

template <>
struct Schema<Var> : detail::SpreadSchema {
  static constexpr const char* kName = "var";
  static constexpr const char* kDoc =
      "The sum of the squared distances from the mean, over n - `correction`. `unbiased` is a "
      "correction of 1 or 0.";
};

template <>
struct Schema<Std> : detail::SpreadSchema {
  static constexpr const char* kName = "std";
  static constexpr const char* kDoc = "The square root of `var`.";
};

// The variance over `dim`.
class Var : public Spread<Var> {
 public:
  using Spread::Spread;
};

// The standard deviation over `dim`.
class Std : public Spread<Std> {
 public:
  using Spread::Spread;
};

}  // namespace infini::ops::inline triops_abi
