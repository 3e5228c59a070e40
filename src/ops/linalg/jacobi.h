#pragma once

// One-sided Jacobi in float64, for strongly graded matrices above 32 × 32. It is the algorithm of
// math/small/jacobi-inl.h on columns in memory, shared by the host and kernels. V starts as the
// identity and B as A. Pairs of columns of both are rotated until BᵀB is diagonal, or for a
// symmetric matrix VᵀB, and are swapped until the values are in order.
//
// A sweep has n rounds, and round r takes the disjoint pairs whose indices add up to r modulo n.
// That is the row-cyclic order, pipelined.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>

#include "math/exponents.h"
#include "ops/linalg/task.h"

namespace infini::ops::inline triops_abi::base {

// About ten sweeps are usual. Graded rows take more, as a sweep uncovers at most 16 digits of them.
inline constexpr int kMaxJacobiSweeps = 200;

// Pair number `pair`, out of n / 2, in one round of a `kJacobi`. `lanes` threads share its rows,
// and `reduce(array, combine)` gives each of them the array combined over all.
template <class Reduce>
class JacobiPair {
 public:
  constexpr JacobiPair(const Task& task, std::int64_t matrix, int round, int pair, int lane,
                       int lanes, const Reduce& reduce)
      : task_(task), matrix_(matrix), lane_(lane), lanes_(lanes), reduce_(reduce) {
    const int n = task.a.columns;
    const int one = (round / 2 + 1 + pair) % n;
    const int other = (round + n - one) % n;
    p_ = std::min(+one, +other);
    q_ = std::max(+one, +other);
    if (task.is_ascending) p_ = n - 1 - p_, q_ = n - 1 - q_;
  }

  // Writes the pair's values, and returns whether it then rotated or swapped the columns.
  constexpr bool Update() const {
    if (p_ == q_) return false;
    const double* const traits = task_.d.At<double>(matrix_);
    const Rotation found = traits[1] == 0 ? ForEigenvalues(traits[0]) : ForSingular(traits[0]);
    if (lane_ == 0) {
      task_.c.At<double>(matrix_)[p_] = found.first;
      task_.c.At<double>(matrix_)[q_] = found.second;
    }
    const bool swaps = task_.is_ascending ? found.first < found.second
                                          : std::fabs(found.first) < std::fabs(found.second);
    if (!swaps && !(std::fabs(found.slope) > 0)) return false;
    Rotate(task_.a, found, swaps);
    Rotate(task_.b, found, swaps);
    return true;
  }

 private:
  using Limits = std::numeric_limits<double>;
  static constexpr double kEpsilon = Limits::epsilon();

  struct Rotation {
    double first, second;  // The values of the two columns.
    double slope = 0;      // The tangent is this times 2^-`gap`, which alone may underflow.
    int gap = 0;
  };

  // The smaller root t of (1 - t²) `off` = t `lead`, over the factor `share` of `off`.
  static constexpr double Slope(double lead, double off, double share) {
    return 2 * off / (lead + std::copysign(std::hypot(lead, 2 * off * share), lead));
  }

  template <class Body>
  constexpr void ForRows(const StridedBatch& a, const Body& body) const {
    for (std::int64_t i = lane_, rows = a.rows; i < rows; i += lanes_) body(i);
  }

  // `floor` is the smallest magnitude in A other than 0. It ends the rotations of a null space,
  // whose columns of B would shrink with every sweep.
  constexpr Rotation ForEigenvalues(double floor) const {
    const double* const x = task_.a.At<double>(matrix_, p_);
    const double* const y = task_.a.At<double>(matrix_, q_);
    const double* const v = task_.b.At<double>(matrix_, p_);
    const double* const w = task_.b.At<double>(matrix_, q_);
    std::array<double, 4> sums{};
    ForRows(task_.a, [&](std::int64_t i) {
      sums[0] += v[i] * x[i];
      sums[1] += w[i] * y[i];
      sums[2] += (v[i] * y[i] + w[i] * x[i]) / 2;
      sums[3] += std::fabs(v[i] * y[i]) + std::fabs(w[i] * x[i]);
    });
    const auto [alpha, beta, gamma, noise] =
        reduce_(sums, [](double s, double t) { return s + t; });
    const double bound =
        kEpsilon * (std::min(std::fabs(alpha), std::fabs(beta)) + noise + kEpsilon * floor) +
        task_.a.rows * Limits::denorm_min();
    return {alpha, beta, std::fabs(gamma) > bound ? Slope(alpha - beta, gamma, 1) : 0};
  }

  // Each column is scaled to about 1 for its dot products, so that no square leaves the range.
  constexpr Rotation ForSingular(double floor) const {
    const double* const x = task_.a.At<double>(matrix_, p_);
    const double* const y = task_.a.At<double>(matrix_, q_);
    std::array<double, 2> largest{Limits::min(), Limits::min()};
    const auto larger = [](double s, double t) { return t > s ? t : s; };
    ForRows(task_.a, [&](std::int64_t i) {
      largest = {larger(largest[0], std::fabs(x[i])), larger(largest[1], std::fabs(y[i]))};
    });
    largest = reduce_(largest, larger);
    const int of_x = std::min(math::ExponentOf(largest[0]), +math::kMaxExponent<double>);
    const int of_y = std::min(math::ExponentOf(largest[1]), +math::kMaxExponent<double>);
    std::array<double, 3> sums{};
    ForRows(task_.a, [&](std::int64_t i) {
      const double s = x[i] * math::PowerOfTwo<double>(-of_x);
      const double t = y[i] * math::PowerOfTwo<double>(-of_y);
      sums = {sums[0] + s * s, sums[1] + t * t, sums[2] + s * t};
    });
    const auto [alpha, beta, gamma] = reduce_(sums, [](double s, double t) { return s + t; });
    const double first = std::sqrt(alpha) * math::PowerOfTwo<double>(of_x);
    const double second = std::sqrt(beta) * math::PowerOfTwo<double>(of_y);
    const double smaller = std::min(+first, +second);
    const double rows = task_.a.rows;
    if (smaller <= floor * kEpsilon * kEpsilon ||
        std::fabs(gamma) <=
            std::sqrt(rows * alpha * beta) * (kEpsilon + Limits::denorm_min() / smaller))
      return {first, second};
    const int gap = of_x > of_y ? of_x - of_y : of_y - of_x;
    const double share = math::TimesPowerOfTwo(1.0, -gap);
    const double lead = of_x > of_y ? alpha - beta * share * share : alpha * share * share - beta;
    return {first, second, Slope(lead, gamma, share), gap};
  }

  // It subtracts 1 - cos, since a cosine that rounds to 1 would stretch the columns.
  constexpr void Rotate(const StridedBatch& a, const Rotation& rotation, bool swaps) const {
    const double part = math::PowerOfTwo<double>(-rotation.gap / 2);
    const double rest = math::TimesPowerOfTwo(+rotation.slope, rotation.gap / 2 - rotation.gap);
    const double tangent = part * rest;
    const double secant = std::sqrt(1 + tangent * tangent);
    const double sine = rest / secant;  // Without `part`.
    const double versine = tangent * tangent / (secant * (1 + secant));
    double* const x = a.At<double>(matrix_, p_);
    double* const y = a.At<double>(matrix_, q_);
    ForRows(a, [&](std::int64_t i) {
      const double s = x[i] + (y[i] * part * sine - x[i] * versine);
      const double t = y[i] - (x[i] * part * sine + y[i] * versine);
      x[i] = swaps ? t : s;
      y[i] = swaps ? s : t;
    });
  }

  const Task& task_;
  std::int64_t matrix_;
  int lane_, lanes_;
  const Reduce& reduce_;
  int p_, q_;  // Column `p_` is to get the larger value.
};

}  // namespace infini::ops::inline triops_abi::base
