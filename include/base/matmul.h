#pragma once

// `Matmul` and `Gemm`: products whose batches have any rank, and broadcast. The rules of
// base/product.h for dtypes hold here too.

#include <cstdint>
#include <optional>

#include "base/product.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Matmul;
class Gemm;

template <>
struct Schema<Matmul> : detail::ProductSchema<arg::kInput, arg::kOther> {
  static constexpr const char* kName = "matmul";
  static constexpr const char* kDoc =
      "The product of vectors, matrices or batches of matrices, which broadcast.";
};

// A vector counts as a row on the left and as a column on the right, and `out` lacks that
// dimension.
class Matmul : public Operator<Matmul> {
 public:
  Matmul(const Tensor& input, const Tensor& other, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& other);

  virtual void operator()(const Tensor& input, const Tensor& other, const Tensor& out) const = 0;

 protected:
  detail::ProductOperands operands_;
};

template <>
struct Schema<Gemm> {
  static constexpr const char* kName = "gemm";
  static constexpr const char* kDoc =
      "`alpha * matmul(a, b) + beta * c` of matrices or batches. `trans_a` and `trans_b` transpose "
      "a factor unless they are 0, and `alpha` and `beta` are 1 unless given.";
  static constexpr char kC[] = "c";
  static constexpr char kTransA[] = "trans_a";
  static constexpr char kTransB[] = "trans_b";
  static constexpr char kY[] = "y";

  using Forms =
      FormList<Form<In<arg::kLowerA>, In<arg::kLowerB>, Default<ElementwiseOrNone<kC>>,
                    Default<Optional<arg::kAlpha, Scalar>>, Default<Optional<arg::kBeta, Scalar>>,
                    Default<AttributeOrNone<kTransA, std::int64_t>>,
                    Default<AttributeOrNone<kTransB, std::int64_t>>, Out<kY>>>;
};

// `c` is broadcast, and `y` may be `c`. With a `beta` of 0, `c` is not read.
class Gemm : public Operator<Gemm> {
 public:
  Gemm(const Tensor& a, const Tensor& b, const std::optional<Tensor>& c,
       const std::optional<Scalar>& alpha, const std::optional<Scalar>& beta,
       std::optional<std::int64_t> trans_a, std::optional<std::int64_t> trans_b, const Tensor& y);

  static TensorSpec InferOutput(const Tensor& a, const Tensor& b,
                                const std::optional<Tensor>& c = std::nullopt, Unread alpha = {},
                                Unread beta = {},
                                std::optional<std::int64_t> trans_a = std::nullopt,
                                std::optional<std::int64_t> trans_b = std::nullopt);

  virtual void operator()(const Tensor& a, const Tensor& b, const std::optional<Tensor>& c,
                          const std::optional<Scalar>& alpha, const std::optional<Scalar>& beta,
                          std::optional<std::int64_t> trans_a, std::optional<std::int64_t> trans_b,
                          const Tensor& y) const = 0;

 protected:
  detail::ProductOperands operands_;
};

}  // namespace infini::ops::inline triops_abi
