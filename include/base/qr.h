#pragma once

// Householder's QR factorisation of m × n matrices of float32 or float64, where k = min(m, n).

#include <string_view>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Geqrf;

namespace linalg {
class Qr;
}  // namespace linalg

template <>
struct Schema<linalg::Qr> {
  static constexpr const char* kName = "linalg.qr";
  static constexpr const char* kDoc =
      "An orthogonal and a triangular factor. `mode` is \"reduced\", \"complete\" or \"r\".";
  static constexpr char kReduced[] = "reduced";
  using Forms =
      FormList<Form<In<arg::kA>, Default<Attribute<arg::kMode, std::string_view>, kReduced>,
                    Out<arg::kQ>, Out<arg::kR>>>;
};

template <>
struct Schema<Geqrf> {
  static constexpr const char* kName = "geqrf";
  static constexpr const char* kDoc = "R, and Q as Householder reflectors, as LAPACK has them.";
  using Forms = FormList<Form<In<arg::kInput>, Out<arg::kLowerA>, Out<arg::kTau>>>;
};

// With `mode` "reduced", `Q` is m × k and `R` is k × n. With "complete" they are m × m and m × n.
// With "r", `Q` has shape [0]. The diagonal of `R` may have either sign.
class linalg::Qr : public Operator<Qr> {
 public:
  enum class Mode { kReduced, kComplete, kR };

  Qr(const Tensor& a, std::string_view mode, const Tensor& q, const Tensor& r);

  static TensorSpecPair InferOutput(const Tensor& a, std::string_view mode = "reduced");

  virtual void operator()(const Tensor& a, std::string_view mode, const Tensor& q,
                          const Tensor& r) const = 0;

 protected:
  Tensor a_, q_, r_;
  Mode mode_;
};

// As LAPACK has it: R is on and above the diagonal of `a`, and Q is the product of the k reflectors
// I - tau[j] v vᵀ, where v is 1 in row j and then column j of `a` below the diagonal.
class Geqrf : public Operator<Geqrf> {
 public:
  Geqrf(const Tensor& input, const Tensor& a, const Tensor& tau);

  static TensorSpecPair InferOutput(const Tensor& input);

  virtual void operator()(const Tensor& input, const Tensor& a, const Tensor& tau) const = 0;

 protected:
  Tensor input_, a_, tau_;
};

}  // namespace infini::ops::inline triops_abi
