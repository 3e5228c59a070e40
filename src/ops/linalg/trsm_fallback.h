#pragma once

// The fallback of a triangular solve, shared by the host and kernels. A library's trsm multiplies
// by the reciprocals of the diagonal, which overflow for subnormals, and its sums overflow in a row
// of huge elements. Either leaves a solution that is not finite. This substitution divides instead,
// and scales each row.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "math/exponents.h"
#include "ops/linalg/task.h"

namespace infini::ops::inline triops_abi::base {

// The triangle of a `kTrsm` and one right-hand side, which is a row if `is_on_right`.
template <class T>
class TriangularSystem {
 public:
  constexpr TriangularSystem(const Task& task, std::int64_t matrix, std::int64_t rhs_index)
      : n_(task.a.rows),
        is_lower_(task.is_upper == (task.is_transposed != task.is_on_right)),
        is_unit_(task.has_unit_diagonal),
        a_(task.a.At<T>(matrix)),
        row_step_(task.is_transposed != task.is_on_right ? task.a.pitch : 1),
        column_step_(task.a.pitch + 1 - row_step_),
        x_(RhsOf(task, task.b, matrix, rhs_index)),
        b_(RhsOf(task, task.c, matrix, rhs_index)) {}

  static constexpr int NumRhs(const Task& task) {
    return task.is_on_right ? task.b.rows : task.b.columns;
  }

  // Checks the elements of the solution from `lane` on, in steps of `lanes`.
  constexpr bool IsFinite(int lane, int lanes) const {
    int is_finite = 1;
    for (int i = lane; i < n_; i += lanes)
      is_finite &= int{std::fabs(x_[i]) <= std::numeric_limits<T>::max()};
    return is_finite != 0;
  }

  // Solves again, from the copy of the right-hand side. All `lanes` must call it together.
  template <class Barrier>
  constexpr void Solve(int lane, int lanes, const Barrier& barrier) const {
    // A huge right-hand side is scaled down, to leave room for a condition number of 1 / epsilon.
    constexpr int kRoom = math::kFractionBits<T> + 2;
    T scale = 1;
    for (int i = 0; i < n_; ++i) {
      if (math::ExponentOf(b_[i] * RowScale(i)) > math::kMaxExponent<T> - kRoom)
        scale = math::PowerOfTwo<T>(-kRoom);
    }
    for (int i = lane; i < n_; i += lanes) x_[i] = b_[i] * RowScale(i) * scale;
    Substitute(lane, lanes, barrier, [this](int row) { return RowScale(row); });
    for (int i = lane; i < n_; i += lanes) x_[i] /= scale;
  }

  // Plain substitution, without scaling, of a right-hand side that is in the solution's place.
  template <class Barrier>
  constexpr void SubstituteInPlace(int lane, int lanes, const Barrier& barrier) const {
    Substitute(lane, lanes, barrier, [](int /*row*/) { return T{1}; });
  }

 private:
  // The power of two that takes a large diagonal element down to about 1.
  constexpr T RowScale(int row) const {
    const int exponent = is_unit_ ? 0 : math::ExponentOf(At(row, row));
    return math::PowerOfTwo<T>(-std::clamp(exponent, 0, +math::kMaxExponent<T>));
  }

  template <class Barrier, class Scale>
  constexpr void Substitute(int lane, int lanes, const Barrier& barrier, const Scale& scale) const {
    for (int step = 0; step < n_; ++step) {
      const int k = is_lower_ ? step : n_ - 1 - step;
      barrier();
      const T found = is_unit_ ? +x_[k] : x_[k] / (At(k, k) * scale(k));
      barrier();
      if (lane == 0) x_[k] = found;
      for (int i = (is_lower_ ? k + 1 : 0) + lane; i < (is_lower_ ? +n_ : k); i += lanes)
        x_[i] -= At(i, k) * scale(i) * found;
    }
    barrier();
  }

  struct Vector {
    constexpr T& operator[](int i) const { return data[i * step]; }

    T* data;
    std::int64_t step;
  };

  static constexpr Vector RhsOf(const Task& task, const StridedBatch& rhs, std::int64_t matrix,
                                std::int64_t rhs_index) {
    return task.is_on_right ? Vector{rhs.At<T>(matrix) + rhs_index, rhs.pitch}
                            : Vector{rhs.At<T>(matrix, rhs_index), 1};
  }

  constexpr T At(int row, int column) const { return a_[row * row_step_ + column * column_step_]; }

  int n_;
  bool is_lower_, is_unit_;
  const T* a_;
  std::int64_t row_step_, column_step_;
  Vector x_, b_;
};

}  // namespace infini::ops::inline triops_abi::base
