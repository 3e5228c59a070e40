#pragma once

// `Sum`, `Prod` and `Mean`.

#include <cstdint>
#include <optional>

#include "base/reduction.h"

namespace infini::ops::inline triops_abi {

namespace detail {

TensorSpec InferTotal(const char* op, bool is_mean, const Tensor& input, const Dims& dim,
                      bool keepdim, std::optional<DataType> dtype);

template <class Key, class... Extra>
struct TotalSchema
    : ReductionSchema<Shorthand<In<arg::kInput>, DimList<arg::kDim>, Flag<arg::kKeepdim>,
                                Optional<arg::kDtype, DataType>, Out<arg::kOut>>,
                      Extra...> {
  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const Dims& dim, bool keepdim,
                      std::optional<DataType> dtype, const Tensor& out) {
    CheckDtypeOfOut(Schema<Key>::kName, out, dtype);
    next(input, dim, keepdim, out);
  }
  using TotalSchema::ReductionSchema::Forward;
};

// `std::nullopt` in second place is the dtype here, so a `dim` there is one integer.
template <class Key>
struct TypedTotalSchema
    : TotalSchema<Key, Shorthand<In<arg::kInput>, Integer<arg::kDim>, Out<arg::kOut>>,
                  Shorthand<In<arg::kInput>, Optional<arg::kDtype, DataType>, Out<arg::kOut>>> {
  template <class Next>
  static void Forward(const Next& next, const Tensor& input, std::int64_t dim, const Tensor& out) {
    next(input, Dims{dim}, false, out);
  }
  template <class Next>
  static void Forward(const Next& next, const Tensor& input, std::optional<DataType> dtype,
                      const Tensor& out) {
    Forward(next, input, Dims{}, false, dtype, out);
  }
  using TypedTotalSchema::TotalSchema::Forward;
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

  virtual void operator()(const Tensor& input, const Dims& dim, bool keepdim,
                          const Tensor& out) const = 0;
};

class Sum;
class Prod;
class Mean;

template <>
struct Schema<Sum> : detail::TotalSchema<Sum, detail::AlongDims> {
  static constexpr const char* kName = "sum";
};

template <>
struct Schema<Prod> : detail::TypedTotalSchema<Prod> {
  static constexpr const char* kName = "prod";
};

template <>
struct Schema<Mean> : detail::TypedTotalSchema<Mean> {
  static constexpr const char* kName = "mean";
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
