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
  static constexpr const char* kDoc =
      "The eigenvalues, ascending, and the eigenvectors of a symmetric matrix, from its triangle "
      "\"L\" or \"U\".";
  static constexpr bool kRaises = true;
  static constexpr char kLower[] = "L";
  using Forms =
      FormList<Form<In<arg::kInput>, Default<Attribute<arg::kUplo, std::string_view>, kLower>,
                    Out<arg::kEigvals>, Out<arg::kEigvecs>>>;
};

template <>
struct Schema<linalg::Eig> {
  static constexpr const char* kName = "linalg.eig";
  static constexpr const char* kDoc =
      "The complex eigenvalues and eigenvectors of a real square matrix, in no order.";
  static constexpr bool kRaises = true;
  using Forms = FormList<
      Form<In<arg::kInput>, Complex<Out<arg::kEigenvalues>>, Complex<Out<arg::kEigenvectors>>>>;
};

// Of a symmetric matrix, in ascending order. It reads the triangle that `UPLO` names: "L" or "U".
class linalg::Eigh : public Operator<Eigh> {
 public:
  Eigh(const Tensor& input, std::string_view uplo, const Tensor& eigvals, const Tensor& eigvecs);

  static TensorSpecPair InferOutput(const Tensor& input, Unread uplo = {});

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
