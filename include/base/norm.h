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
  static constexpr const char* kDoc =
      "As `linalg.vector_norm`. The order \"fro\" is 2, and there is no nuclear norm.";
  template <template <class...> class Kind, class Order>
  using With = Kind<In<arg::kInput>, Order, Default<DimList<arg::kDim>>,
                    Default<Flag<arg::kKeepdim>, false>, DtypeKeyword, Out<arg::kOut>>;
  using Forms = FormList<With<Form, Default<AttributeOrNone<arg::kP, double>, 2>>,
                         With<Shorthand, Attribute<arg::kP, std::string_view>>>;

  static void Forward(const auto& next, const Tensor& input, std::string_view p, const Dims& dim,
                      bool keepdim, const Tensor& out) {
    next(input, std::optional(OrderNamed(p)), dim, keepdim, out);
  }

  static double OrderNamed(std::string_view p);
};

template <>
struct Schema<linalg::VectorNorm> {
  static constexpr const char* kName = "linalg.vector_norm";
  static constexpr const char* kDoc =
      "The norm of any order along `dim`. Order 0 counts the non-zero elements, and inf and -inf "
      "give the largest and the smallest magnitude.";
  using Forms = FormList<
      Form<In<arg::kInput>, Default<Attribute<arg::kOrd, double>, 2>, Default<DimList<arg::kDim>>,
           Default<Flag<arg::kKeepdim>, false>, DtypeKeyword, Out<arg::kOut>>>;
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
  static TensorSpec InferOutput(const Tensor& input, schema::Held<std::string_view, false> p,
                                const Dims& dim = {}, bool keepdim = false,
                                std::optional<DataType> dtype = std::nullopt) {
    return InferOutput(input, Schema<Norm>::OrderNamed(p), dim, keepdim, dtype);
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
