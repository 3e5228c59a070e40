#pragma once

// The p-th root of the sum of the magnitudes' p-th powers. Order 0 counts the non-zero elements,
// and inf and -inf give the largest and the smallest magnitude. Of no elements, a negative or
// infinite order is an error.

#include <optional>

#include "base/reduction.h"

namespace infini::ops::inline triops_abi {

namespace detail {

TensorSpec InferNorm(const char* op, const Tensor& input, double order, const Dims& dim,
                     bool keepdim, std::optional<DataType> dtype);

}  // namespace detail

class Norm;

namespace linalg {
class VectorNorm;
}  // namespace linalg

template <>
struct Schema<Norm> {
  static constexpr const char* kName = "norm";
  using Order = AttributeOrNone<arg::kP, double>;
  using Forms = FormList<
      Form<In<arg::kInput>, Order, DimList<arg::kDim>, Flag<arg::kKeepdim>, Out<arg::kOut>>,
      Shorthand<In<arg::kInput>, Order, DimList<arg::kDim>, Out<arg::kOut>>,
      Shorthand<In<arg::kInput>, Order, Out<arg::kOut>>,
      Shorthand<In<arg::kInput>, Out<arg::kOut>>>;

  template <class Next>
  static void Forward(const Next& next, const Tensor& input, std::optional<double> p,
                      const Dims& dim, const Tensor& out) {
    next(input, p, dim, false, out);
  }
  template <class Next>
  static void Forward(const Next& next, const Tensor& input, std::optional<double> p,
                      const Tensor& out) {
    Forward(next, input, p, Dims{}, out);
  }
  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const Tensor& out) {
    Forward(next, input, std::nullopt, out);
  }
};

template <>
struct Schema<linalg::VectorNorm> {
  static constexpr const char* kName = "linalg.vector_norm";
  using Order = Attribute<arg::kOrd, double>;
  using Forms = FormList<
      Form<In<arg::kInput>, Order, DimList<arg::kDim>, Flag<arg::kKeepdim>, Out<arg::kOut>>,
      Shorthand<In<arg::kInput>, Order, DimList<arg::kDim>, Flag<arg::kKeepdim>,
                Optional<arg::kDtype, DataType>, Out<arg::kOut>>,
      Shorthand<In<arg::kInput>, Order, DimList<arg::kDim>, Out<arg::kOut>>,
      Shorthand<In<arg::kInput>, Out<arg::kOut>>>;

  template <class Next>
  static void Forward(const Next& next, const Tensor& input, double ord, const Dims& dim,
                      bool keepdim, std::optional<DataType> dtype, const Tensor& out) {
    detail::CheckDtypeOfOut(kName, out, dtype);
    next(input, ord, dim, keepdim, out);
  }
  template <class Next>
  static void Forward(const Next& next, const Tensor& input, double ord, const Dims& dim,
                      const Tensor& out) {
    next(input, ord, dim, false, out);
  }
  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const Tensor& out) {
    Forward(next, input, 2.0, Dims{}, out);
  }
};

// `p` is 2 if it is absent. `out` has the floating-point dtype of `input`, or a wider one.
class Norm : public Reduction<Norm> {
 public:
  Norm(const Tensor& input, std::optional<double> p, const Dims& dim, bool keepdim,
       const Tensor& out)
      : Reduction(input, dim, out, InferOutput(input, p, dim, keepdim, out.dtype())),
        p_(p.value_or(2)) {}

  static TensorSpec InferOutput(const Tensor& input, std::optional<double> p = std::nullopt,
                                const Dims& dim = {}, bool keepdim = false,
                                std::optional<DataType> dtype = std::nullopt) {
    return detail::InferNorm(kName, input, p.value_or(2), dim, keepdim, dtype);
  }

  virtual void operator()(const Tensor& input, std::optional<double> p, const Dims& dim,
                          bool keepdim, const Tensor& out) const = 0;

 protected:
  double p_;
};

// As `Norm`.
class linalg::VectorNorm : public Reduction<VectorNorm> {
 public:
  VectorNorm(const Tensor& input, double ord, const Dims& dim, bool keepdim, const Tensor& out)
      : Reduction(input, dim, out, InferOutput(input, ord, dim, keepdim, out.dtype())), p_(ord) {}

  static TensorSpec InferOutput(const Tensor& input, double ord = 2, const Dims& dim = {},
                                bool keepdim = false,
                                std::optional<DataType> dtype = std::nullopt) {
    return detail::InferNorm(kName, input, ord, dim, keepdim, dtype);
  }

  virtual void operator()(const Tensor& input, double ord, const Dims& dim, bool keepdim,
                          const Tensor& out) const = 0;

 protected:
  double p_;
};

}  // namespace infini::ops::inline triops_abi
