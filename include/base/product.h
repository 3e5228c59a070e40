#pragma once

// Products of vectors and matrices. All tensors have one dtype, which is not bool. The half types
// are summed in float32 and rounded once, and integers wrap.

#include <optional>
#include <string_view>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {
namespace detail {

// A factor's name, and a letter for each of its dimensions: b, m, n or k.
struct Factor {
  const char* name;
  std::string_view letters;
};

// The letters name the last dimensions of each tensor, and those that `out` lacks are summed over.
// Any dimensions in front of them are a batch, which broadcasts.
struct ProductRule {
  const char* op;
  Factor a, b;
  std::string_view out;
  bool has_independent_rows = false;  // Whether a row's bits must not depend on the other rows.

  // Only the outer product, `Addr`, promotes dtypes and takes bool.
  constexpr bool IsOuter() const { return a.letters == "m"; }
};

// `input` is null if there is none.
TensorSpec InferProduct(const ProductRule& rule, const Tensor* input, const Tensor& a,
                        const Tensor& b);

// The checked layouts of a product.
struct ProductOperands {
  ProductOperands(const ProductRule& rule, const Tensor* input, const Tensor& a, const Tensor& b,
                  const Tensor& out);
  // For views of operands whose shapes and dtypes the caller has checked.
  ProductOperands(const ProductRule& rule, const std::optional<Tensor>& input, const Tensor& a,
                  const Tensor& b, const Tensor& out);

  ProductRule rule;
  std::optional<Tensor> input;
  Tensor a, b, out;
};

template <const char* kA, const char* kB>
struct ProductSchema {
  using Forms = FormList<Form<In<kA>, In<kB>, Out<arg::kOut>>>;
};

template <const char* kA, const char* kB>
struct AddedProductSchema {
  using Forms = FormList<
      Form<Elementwise<arg::kInput>, In<kA>, In<kB>, Keyword<Default<Number<arg::kBeta>, 1>>,
           Keyword<Default<Number<arg::kAlpha>, 1>>, Out<arg::kOut>>>;
};

}  // namespace detail

// The product of `a` and `b`.
template <class Key>
class Product : public Operator<Key> {
 public:
  Product(const Tensor& a, const Tensor& b, const Tensor& out)
      : operands_(Schema<Key>::kRule, nullptr, a, b, out) {}

  static TensorSpec InferOutput(const Tensor& a, const Tensor& b) {
    return detail::InferProduct(Schema<Key>::kRule, nullptr, a, b);
  }

  virtual void operator()(const Tensor& a, const Tensor& b, const Tensor& out) const = 0;

 protected:
  detail::ProductOperands operands_;
};

// `beta` times `input`, which is broadcast, plus `alpha` times the product of `a` and `b`. With a
// `beta` of 0, `input` is not read. `out` may be `input`.
template <class Key>
class AddedProduct : public Operator<Key> {
 public:
  AddedProduct(const Tensor& input, const Tensor& a, const Tensor& b, const Scalar& /*beta*/,
               const Scalar& /*alpha*/, const Tensor& out)
      : operands_(Schema<Key>::kRule, &input, a, b, out) {}

  static TensorSpec InferOutput(const Tensor& input, const Tensor& a, const Tensor& b,
                                Unread /*beta*/ = {}, Unread /*alpha*/ = {}) {
    return detail::InferProduct(Schema<Key>::kRule, &input, a, b);
  }

  virtual void operator()(const Tensor& input, const Tensor& a, const Tensor& b, const Scalar& beta,
                          const Scalar& alpha, const Tensor& out) const = 0;

 protected:
  detail::ProductOperands operands_;
};

#define TRIOPS_DECLARE_PRODUCT(Class, Base, name, a, a_letters, b, b_letters, out_letters, doc) \
  class Class;                                                                                  \
  template <>                                                                                   \
  struct Schema<Class> : detail::Base##Schema<arg::a, arg::b> {                                 \
    static constexpr const char* kName = name;                                                  \
    static constexpr const char* kDoc = doc;                                                    \
    static constexpr detail::ProductRule kRule{                                                 \
        name, {arg::a, a_letters}, {arg::b, b_letters}, out_letters};                           \
  };                                                                                            \
  class Class : public Base<Class> {                                                            \
   public:                                                                                      \
    using Base::Base;                                                                           \
  };

TRIOPS_DECLARE_PRODUCT(Dot, Product, "dot", kInput, "k", kTensor, "k", "",
                       "The sum of the products of two vectors' elements.")
TRIOPS_DECLARE_PRODUCT(Mv, Product, "mv", kInput, "mk", kVec, "k", "m",
                       "The product of a matrix and a vector.")
TRIOPS_DECLARE_PRODUCT(Mm, Product, "mm", kInput, "mk", kMat2, "kn", "mn",
                       "The product of two matrices.")
TRIOPS_DECLARE_PRODUCT(Bmm, Product, "bmm", kInput, "bmk", kMat2, "bkn", "bmn",
                       "The products of two batches of matrices, pair by pair.")
TRIOPS_DECLARE_PRODUCT(
    Addmv, AddedProduct, "addmv", kMat, "mk", kVec, "k", "m",
    "`beta * input + alpha * mv(mat, vec)`. With a `beta` of 0, `input` is not read.")
TRIOPS_DECLARE_PRODUCT(
    Addmm, AddedProduct, "addmm", kMat1, "mk", kMat2, "kn", "mn",
    "`beta * input + alpha * mm(mat1, mat2)`. With a `beta` of 0, `input` is not read.")
TRIOPS_DECLARE_PRODUCT(
    Addr, AddedProduct, "addr", kVec1, "m", kVec2, "n", "mn",
    "`beta * input + alpha * outer(vec1, vec2)`. With a `beta` of 0, `input` is not read.")
TRIOPS_DECLARE_PRODUCT(
    Addbmm, AddedProduct, "addbmm", kBatch1, "bmk", kBatch2, "bkn", "mn",
    "`beta * input + alpha * bmm(batch1, batch2).sum(0)`. With a `beta` of 0, `input` is not read.")
TRIOPS_DECLARE_PRODUCT(
    Baddbmm, AddedProduct, "baddbmm", kBatch1, "bmk", kBatch2, "bkn", "bmn",
    "`beta * input + alpha * bmm(batch1, batch2)`. With a `beta` of 0, `input` is not read.")

#undef TRIOPS_DECLARE_PRODUCT

}  // namespace infini::ops::inline triops_abi
