#pragma once

// Eigenvalues and eigenvectors of square matrices of float32 or float64. The vectors are columns of
// length 1, of either sign. NaN or an infinity among the elements that are read is bad data.

#include <string_view>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

namespace linalg {
class Eig;
class Eigh;
}  // namespace linalg

template <>
struct Schema<linalg::Eigh> {
  static constexpr const char* kName = "linalg.eigh";
  using Forms = FormList<Form<In<arg::kInput>, Attribute<arg::kUplo, std::string_view>,
                              Out<arg::kEigvals>, Out<arg::kEigvecs>>,
                         Shorthand<In<arg::kInput>, Out<arg::kEigvals>, Out<arg::kEigvecs>>>;

  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const Tensor& eigvals,
                      const Tensor& eigvecs) {
    next(input, std::string_view("L"), eigvals, eigvecs);
  }
};

template <>
struct Schema<linalg::Eig> {
  static constexpr const char* kName = "linalg.eig";
  using Forms = FormList<Form<In<arg::kInput>, Out<arg::kEigenvalues>, Out<arg::kEigenvectors>>>;
};

// Of a symmetric matrix, in ascending order. It reads the triangle that `UPLO` names: "L" or "U".
class linalg::Eigh : public Operator<Eigh> {
 public:
  Eigh(const Tensor& input, std::string_view uplo, const Tensor& eigvals, const Tensor& eigvecs);

  static TensorSpecPair InferOutput(const Tensor& input);

  virtual void operator()(const Tensor& input, std::string_view uplo, const Tensor& eigvals,
                          const Tensor& eigvecs) const = 0;

 protected:
  Tensor input_, eigvals_, eigvecs_;
  bool upper_;
};

// Of any matrix, in no order. Both outputs end in a dimension of size 2: the real and the imaginary
// part.
class linalg::Eig : public Operator<Eig> {
 public:
  Eig(const Tensor& input, const Tensor& eigenvalues, const Tensor& eigenvectors);

  static TensorSpecPair InferOutput(const Tensor& input);

  virtual void operator()(const Tensor& input, const Tensor& eigenvalues,
                          const Tensor& eigenvectors) const = 0;

 protected:
  Tensor input_, eigenvalues_, eigenvectors_;
};

}  // namespace infini::ops::inline triops_abi
