#pragma once

// Square systems of float32 or float64. The last two dimensions are a matrix, and those in front
// of them a batch, which broadcasts.

#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

namespace linalg {
class Inv;
class Solve;
class SolveTriangular;
}  // namespace linalg

template <>
struct Schema<linalg::Solve> {
  static constexpr const char* kName = "linalg.solve";
  static constexpr const char* kDoc = "The X of A X = B, or without `left` of X A = B.";
  static constexpr bool kRaises = true;
  using Forms = FormList<
      Form<In<arg::kA>, In<arg::kB>, Keyword<Default<Flag<arg::kLeft>, true>>, Out<arg::kOut>>>;
};

template <>
struct Schema<linalg::SolveTriangular> {
  static constexpr const char* kName = "linalg.solve_triangular";
  static constexpr const char* kDoc =
      "As `solve`, with one triangle of `input`. A 0 on its diagonal is no error.";
  using Forms = FormList<Form<In<arg::kInput>, In<arg::kB>, Keyword<Flag<arg::kUpper>>,
                              Keyword<Default<Flag<arg::kLeft>, true>>,
                              Keyword<Default<Flag<arg::kUnitriangular>, false>>, Out<arg::kOut>>>;
};

template <>
struct Schema<linalg::Inv> {
  static constexpr const char* kName = "linalg.inv";
  static constexpr const char* kDoc = "The inverse of each matrix.";
  static constexpr bool kRaises = true;
  using Forms = FormList<Form<In<arg::kA>, Out<arg::kOut>>>;
};

// The X of A X = B, or without `left` of X A = B. `B` holds vectors if it has one dimension, or the
// shape of `A` less its last dimension; those need `left`. A singular `A` is bad data.
class linalg::Solve : public Operator<Solve> {
 public:
  Solve(const Tensor& a, const Tensor& b, bool left, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& a, const Tensor& b, bool left = true);

  virtual void operator()(const Tensor& a, const Tensor& b, bool left, const Tensor& out) const = 0;

 protected:
  Tensor a_, b_, out_;
  bool left_;
};

// As `Solve`, for matrices in `B`. It reads one triangle of `input`, and with `unitriangular` takes
// the diagonal to be ones. A 0 on the diagonal gives infinities or NaN, and no error.
class linalg::SolveTriangular : public Operator<SolveTriangular> {
 public:
  SolveTriangular(const Tensor& input, const Tensor& b, bool upper, bool left, bool unitriangular,
                  const Tensor& out);

  // The result's shape is the same for either side, so without `left` it assumes the side on which
  // `b` fits.
  static TensorSpec InferOutput(const Tensor& input, const Tensor& b, Unread upper = {},
                                std::optional<bool> left = std::nullopt, Unread unitriangular = {});

  virtual void operator()(const Tensor& input, const Tensor& b, bool upper, bool left,
                          bool unitriangular, const Tensor& out) const = 0;

 protected:
  Tensor input_, b_, out_;
  bool upper_, left_, unitriangular_;
};

// The inverse. A singular `A` is bad data.
class linalg::Inv : public Operator<Inv> {
 public:
  Inv(const Tensor& a, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& a);

  virtual void operator()(const Tensor& a, const Tensor& out) const = 0;

 protected:
  Tensor a_, out_;
};

}  // namespace infini::ops::inline triops_abi
