#pragma once

// Tests of a triangular factor for bad data, shared by the host and kernels.

#include <cstdint>

#include "ops/linalg/task.h"

namespace infini::ops::inline triops_abi::base {

// Whether R, with each column divided by its norm, has a singular value below `rcond`. The columns
// of `task.b` hold those norms, a y = R⁻ᵀ p for the `kRandomProbe` p, and R⁻¹ y. This step of
// inverse iteration is close to the smallest singular value wherever that stands apart.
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

// Whether a task's result is judged by its diagonal. Libraries let NaN pass for positive.
constexpr bool ChecksDiagonal(Routine routine) {
  return routine == Routine::kCheckDiagonal || routine == Routine::kPotrf;
}

template <class T>
constexpr bool IsBadPivot(const Task& task, std::int64_t matrix, int i) {
  const T pivot = task.a.At<T>(matrix, i)[i];
  return task.routine == Routine::kPotrf ? !(pivot > 0) : pivot == 0;
}

// Counted from 1, or 0 if there is none.
template <class T>
constexpr int FirstBadPivot(const Task& task, std::int64_t matrix) {
  for (int i = 0; i < task.a.rows; ++i) {
    if (IsBadPivot<T>(task, matrix, i)) return i + 1;
  }
  return 0;
}

}  // namespace infini::ops::inline triops_abi::base
