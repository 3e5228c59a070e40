#pragma once

// `Sum`, `Prod` and `Mean`.

#include <cstdint>
#include <optional>

#include "base/reduction.h"

namespace infini::ops::inline triops_abi {

namespace detail {

TensorSpec InferTotal(const char* op, bool is_mean, const Tensor& input, const Dims& dim,
                      bool keepdim, std::optional<DataType> dtype);

// The overload with a dtype as its second argument. A `std::nullopt` there is taken for `dim`,
// which gives the same result.
struct SecondDtype : std::optional<DataType> {
  template <class T>
    requires std::same_as<T, DataType> || std::same_as<T, std::optional<DataType>>
  SecondDtype(const T& dtype) : optional(dtype) {}
};

struct TotalSchema {
  using Forms =
      FormList<ReductionForm<DimList<arg::kDim>, DtypeKeyword>,
               CppOnly<Shorthand<In<arg::kInput>, DtypeOfOut<SecondDtype>, Out<arg::kOut>>>>;

  static void Forward(const auto& next, const Tensor& input, const Tensor& out) {
    next(input, Dims{}, false, out);
  }
};

}  // namespace detail

// The input is first converted to the dtype of `out`, which is `dtype` if that is given. Integers
// wrap. The half types accumulate in float32.
template <class Key, bool kIsMean = false>
class Totalling : public Reduction<Key> {
 public:
  Totalling(const Tensor& input, const Dims& dim, bool keepdim, const Tensor& out)
      : Reduction<Key>(input, dim, out, InferOutput(input, dim, keepdim, out.dtype())) {}

  // Without `dtype`, bool and the integers give int64. A mean needs a floating-point dtype.
  static TensorSpec InferOutput(const Tensor& input, const Dims& dim = {}, bool keepdim = false,
                                std::optional<DataType> dtype = std::nullopt) {
    return detail::InferTotal(Key::kName, kIsMean, input, dim, keepdim, dtype);
  }
  static TensorSpec InferOutput(const Tensor& input, const detail::SecondDtype& dtype) {
    return InferOutput(input, {}, false, dtype);
  }

  virtual void operator()(const Tensor& input, const Dims& dim, bool keepdim,
                          const Tensor& out) const = 0;
};

class Sum;
class Prod;
class Mean;

template <>
struct Schema<Sum> : detail::TotalSchema {
  static constexpr const char* kName = "sum";
  static constexpr const char* kDoc =
      "The sum along `dim`, or of all. Without `dtype`, bool and integers give int64.";
};

template <>
struct Schema<Prod> : detail::TotalSchema {
  static constexpr const char* kName = "prod";
  static constexpr const char* kDoc =
      "The product along `dim`, or of all. Without `dtype`, bool and integers give int64.";
};

template <>
struct Schema<Mean> : detail::TotalSchema {
  static constexpr const char* kName = "mean";
  static constexpr const char* kDoc =
      "The mean along `dim`, or of all. Integers need a floating-point `dtype`.";
};

// The sum over `dim`, which is 0 of no elements.
class Sum : public Totalling<Sum> {
 public:
  using Totalling::Totalling;
};

// The product over `dim`, which is 1 of no elements.
class Prod : public Totalling<Prod> {
 public:
  using Totalling::Totalling;
};

// The mean over `dim`, as a float. It is NaN of no elements.
class Mean : public Totalling<Mean, true> {
 public:
  using Totalling::Totalling;
};

}  // namespace infini::ops::inline triops_abi
