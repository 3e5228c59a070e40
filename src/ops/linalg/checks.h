#pragma once

// Tests of a triangular factor for bad data, shared by the host and kernels.

#include <cstdint>

#include "ops/linalg/task.h"

namespace infini::ops::inline triops_abi::base {

// Whether R, with each column divided by its norm, has a singular value below `rcond`. It estimates
// the smallest by one step of inverse iteration, which is close if that value is well separated.
// The three columns of `task.b` hold the norms, y = R⁻ᵀ p for the `kRandomProbe` p, and R⁻¹ y.
template <class T>
constexpr bool IsNearlySingular(const Task& task, std::int64_t matrix) {
  double before = 0;
  double after = 0;
  for (int i = 0; i < task.b.rows; ++i) {
    const double norm = task.b.At<T>(matrix, 0)[i];
    if (norm == 0) return true;
    const double y = task.b.At<T>(matrix, 1)[i];
    const double z = norm * task.b.At<T>(matrix, 2)[i];
    before += y * y;
    after += z * z;
  }
  return !(after * task.rcond * task.rcond < before);
}

// Whether the routine's result is checked by its diagonal. Libraries' potrf accepts a NaN pivot.
constexpr bool ChecksDiagonal(Routine routine) {
  return routine == Routine::kCheckDiagonal || routine == Routine::kPotrf;
}

template <class T>
constexpr bool IsBadPivot(const Task& task, std::int64_t matrix, int i) {
  const T pivot = task.a.At<T>(matrix, i)[i];
  return task.routine == Routine::kPotrf ? !(pivot > 0) : pivot == 0;
}

// Returns its index counted from 1, as LAPACK's `info` does, or 0 if there is none.
template <class T>
constexpr int FirstBadPivot(const Task& task, std::int64_t matrix) {
  for (int i = 0; i < task.a.rows; ++i) {
    if (IsBadPivot<T>(task, matrix, i)) return i + 1;
  }
  return 0;
}

}  // namespace infini::ops::inline triops_abi::base
