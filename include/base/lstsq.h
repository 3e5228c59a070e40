#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

namespace linalg {
class Lstsq;
}  // namespace linalg

template <>
struct Schema<linalg::Lstsq> {
  static constexpr const char* kName = "linalg.lstsq";
  static constexpr const char* kDoc =
      "The shortest X that minimises |input X - b|, for any rank. `driver` may be \"gels\", which "
      "needs full rank, or on the CPU \"gelsy\" (its default), \"gelsd\" or \"gelss\". Results "
      "that it lacks are empty, and the residuals of a matrix whose rank is too low are NaN.";
  static constexpr bool kRaises = true;
  using Forms = FormList<
      Form<In<arg::kInput>, In<arg::kLowerB>, Default<AttributeOrNone<arg::kRcond, double>>,
           Keyword<Default<AttributeOrNone<arg::kDriver, std::string_view>>>, Out<arg::kSolution>,
           Out<arg::kResiduals>, Out<arg::kRank>, Out<arg::kSingularValues>>,
      CppOnly<Shorthand<In<arg::kInput>, In<arg::kLowerB>, Out<arg::kSolution>>>>;

  static void Forward(const auto& next, const Tensor& input, const Tensor& b,
                      const Tensor& solution) {
    const Tensor none(nullptr, {0}, input.dtype(), input.device());
    next(input, b, std::optional<double>(), std::optional<std::string_view>(), solution, none,
         Tensor(nullptr, {0}, DataType::kInt64, input.device()), none);
  }
};

// The shortest X that minimises |input X - b|, for m × n matrices of float32 or float64. `b` has as
// many dimensions as `input`, and their batches broadcast; or it holds a vector for each matrix.
//
//   driver   method                                     residuals   rank   singular_values
//   gels     QR; a deficient rank is bad data           if m > n
//   gelsy    QR with pivoting                                       yes
//   gelsd    SVD by divide and conquer                  if m > n    yes    yes
//   gelss    SVD                                        if m > n    yes    yes
//
// The default is "gelsy" on the host. Elsewhere it has the outputs of "gels", and pivots where the
// rank is deficient. An output that the driver lacks has shape [0], and any of the three may have
// that shape if it is not wanted. `residuals` are sums of squares, and NaN for a matrix whose rank
// is below n. NaN or an infinity in `input` is bad data.
//
// Singular values below `rcond` times the largest count as 0. If it is absent or negative, the last
// three drivers take max(m, n, 8) times the dtype's epsilon. QR then drops only what is singular
// within its own rounding, whatever the scales of the columns.
class linalg::Lstsq : public Operator<Lstsq> {
 public:
  enum class Driver { kGels, kGelsy, kGelsd, kGelss };

  Lstsq(const Tensor& input, const Tensor& b, std::optional<double> rcond,
        std::optional<std::string_view> driver, const Tensor& solution, const Tensor& residuals,
        const Tensor& rank, const Tensor& singular_values);

  static std::array<TensorSpec, 4> InferOutput(
      const Tensor& input, const Tensor& b, std::optional<std::string_view> driver = std::nullopt);
  template <std::convertible_to<std::optional<double>> Rcond>
  static std::array<TensorSpec, 4> InferOutput(
      const Tensor& input, const Tensor& b, const Rcond& /*rcond*/,
      std::optional<std::string_view> driver = std::nullopt) {
    return InferOutput(input, b, driver);
  }

  virtual void operator()(const Tensor& input, const Tensor& b, std::optional<double> rcond,
                          std::optional<std::string_view> driver, const Tensor& solution,
                          const Tensor& residuals, const Tensor& rank,
                          const Tensor& singular_values) const = 0;

 protected:
  Tensor input_, b_, solution_, residuals_, rank_, singular_values_;
  Driver driver_;
  double rcond_;
  bool has_driver_, has_rcond_;  // Whether the caller gave them.
};

}  // namespace infini::ops::inline triops_abi
