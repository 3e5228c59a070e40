#pragma once

// `Var` and `Std`.

#include <optional>

#include "base/reduction.h"

namespace infini::ops::inline triops_abi {

namespace detail {

TensorSpec InferSpread(const char* op, const Tensor& input, const Dims& dim, bool keepdim);

struct SpreadSchema {
  using Forms =
      FormList<Form<In<arg::kInput>, DimList<arg::kDim>, AttributeOrNone<arg::kCorrection, double>,
                    Flag<arg::kKeepdim>, Out<arg::kOut>>,
               Shorthand<In<arg::kInput>, DimList<arg::kDim>, Flag<arg::kUnbiased>,
                         Flag<arg::kKeepdim>, Out<arg::kOut>>,
               AlongDims, Shorthand<In<arg::kInput>, Out<arg::kOut>>>;

  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const Dims& dim, bool unbiased,
                      bool keepdim, const Tensor& out) {
    next(input, dim, std::optional(unbiased ? 1.0 : 0.0), keepdim, out);
  }
  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const Dims& dim, const Tensor& out) {
    Forward(next, input, dim, true, false, out);
  }
  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const Tensor& out) {
    Forward(next, input, Dims{}, out);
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

  static TensorSpec InferOutput(const Tensor& input, const Dims& dim = {}, bool keepdim = false) {
    return detail::InferSpread(Key::kName, input, dim, keepdim);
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
};

template <>
struct Schema<Std> : detail::SpreadSchema {
  static constexpr const char* kName = "std";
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
