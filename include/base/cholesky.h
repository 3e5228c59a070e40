#pragma once

// A symmetric positive definite matrix of float32 or float64 as L Lᵀ, or with `upper` as Uᵀ U. Each
// operator reads only the triangle that `upper` names.

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class CholeskyInverse;
class CholeskySolve;

namespace linalg {
class Cholesky;
}  // namespace linalg

template <>
struct Schema<linalg::Cholesky> {
  static constexpr const char* kName = "linalg.cholesky";
  static constexpr const char* kDoc =
      "The triangular factor of a positive definite matrix, from that triangle of it.";
  static constexpr bool kRaises = true;
  using Forms =
      FormList<Form<In<arg::kInput>, Keyword<Default<Flag<arg::kUpper>, false>>, Out<arg::kOut>>>;
};

template <>
struct Schema<CholeskyInverse> {
  static constexpr const char* kName = "cholesky_inverse";
  static constexpr const char* kDoc = "The inverse of the matrix whose Cholesky factor is `input`.";
  static constexpr bool kRaises = true;
  using Forms = FormList<Form<In<arg::kInput>, Default<Flag<arg::kUpper>, false>, Out<arg::kOut>>>;
};

template <>
struct Schema<CholeskySolve> {
  static constexpr const char* kName = "cholesky_solve";
  static constexpr const char* kDoc =
      "The X of A X = `input`, where `input2` is the Cholesky factor of A.";
  using Forms = FormList<
      Form<In<arg::kInput>, In<arg::kInput2>, Default<Flag<arg::kUpper>, false>, Out<arg::kOut>>>;
};

// The factor, with zeros in the other triangle. A matrix that is not positive definite is bad data.
class linalg::Cholesky : public Operator<Cholesky> {
 public:
  Cholesky(const Tensor& input, bool upper, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, Unread upper = {});

  virtual void operator()(const Tensor& input, bool upper, const Tensor& out) const = 0;

 protected:
  Tensor input_, out_;
  bool upper_;
};

// The X of A X = `input`, where `input2` is the factor of A. The batches broadcast. A 0 on the
// factor's diagonal gives infinities or NaN, and no error.
class CholeskySolve : public Operator<CholeskySolve> {
 public:
  CholeskySolve(const Tensor& input, const Tensor& input2, bool upper, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& input2, Unread upper = {});

  virtual void operator()(const Tensor& input, const Tensor& input2, bool upper,
                          const Tensor& out) const = 0;

 protected:
  Tensor input_, input2_, out_;
  bool upper_;
};

// The whole inverse of the matrix whose factor is `input`. A 0 on the diagonal is bad data.
class CholeskyInverse : public Operator<CholeskyInverse> {
 public:
  CholeskyInverse(const Tensor& input, bool upper, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, Unread upper = {});

  virtual void operator()(const Tensor& input, bool upper, const Tensor& out) const = 0;

 protected:
  Tensor input_, out_;
  bool upper_;
};

}  // namespace infini::ops::inline triops_abi
