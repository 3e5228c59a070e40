#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

namespace linalg {
class Svd;
}  // namespace linalg

template <>
struct Schema<linalg::Svd> {
  static constexpr const char* kName = "linalg.svd";
  static constexpr const char* kDoc =
      "A = U diag(S) Vh, with `S` in descending order. The driver \"gesvd\" is the most careful.";
  static constexpr bool kRaises = true;
  using Forms = FormList<Form<In<arg::kA>, Default<Flag<arg::kFullMatrices>, true>,
                              Keyword<Default<AttributeOrNone<arg::kDriver, std::string_view>>>,
                              Out<arg::kU>, Out<arg::kS>, Out<arg::kVh>>>;
};

// A = U diag(S) Vh for m × n matrices of float32 or float64, with the k = min(m, n) values of `S`
// in descending order. With `full_matrices`, `U` is m × m and `Vh` is n × n; without, m × k and k ×
// n. `driver` is "gesvd", "gesvdj" or "gesvda": it is a hint, which a backend follows if it can.
// NaN or an infinity in `A` is bad data.
class linalg::Svd : public Operator<Svd> {
 public:
  enum class Driver { kAny, kGesvd, kGesvdj, kGesvda };

  Svd(const Tensor& a, bool full_matrices, std::optional<std::string_view> driver, const Tensor& u,
      const Tensor& s, const Tensor& vh);

  static std::array<TensorSpec, 3> InferOutput(const Tensor& a, bool full_matrices = true,
                                               Unread driver = {});

  virtual void operator()(const Tensor& a, bool full_matrices,
                          std::optional<std::string_view> driver, const Tensor& u, const Tensor& s,
                          const Tensor& vh) const = 0;

 protected:
  Tensor a_, u_, s_, vh_;
  bool full_matrices_;
  Driver driver_;
};

}  // namespace infini::ops::inline triops_abi
