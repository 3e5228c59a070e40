#pragma once

// The auxiliary operations that find graded matrices: those whose rows or columns differ widely in
// scale. A library's errors are relative to the norm, so it loses their small values.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "ops/linalg/task.h"

namespace infini::ops::inline triops_abi::base {

// The scale of diagonal element `i`: its magnitude, or what the scales of its row and column
// predict for it if that is more. In a positive definite matrix it is the magnitude. In others, the
// prediction keeps an element that is small by chance from counting as grading. Returns 0 for a row
// or a column of zeros.
template <class T>
constexpr T DiagonalScale(const Task& task, std::int64_t matrix, std::int64_t i, T of_column) {
  const T of_row = task.c.At<T>(matrix)[i];
  if (of_row == 0 || of_column == 0) return 0;
  const T expected = of_row * (of_column / *task.d.At<T>(matrix));
  return std::max(std::fabs(task.b.At<T>(matrix, i)[i]),
                  std::max(+expected, std::numeric_limits<T>::denorm_min()));
}

// Whether a scale in `task.b` is below `least` but not 0. Once `task.rank` others have reached it,
// the rest do not matter: a tall matrix may have any number of small rows.
template <class T>
constexpr bool IsGraded(const Task& task, std::int64_t matrix, double least) {
  const T* const scales = task.b.At<T>(matrix);
  bool has_small = false;
  for (int i = 0, num_large = 0; i < task.b.rows; ++i) {
    has_small |= scales[i] > 0 && scales[i] < least;
    if (scales[i] >= least && ++num_large == task.rank) return false;
  }
  return has_small;
}

// Whether `x` is so far below the norm that geev may flush it or its square, in a matrix where that
// can matter: one that also has a small element on its diagonal.
template <class T>
constexpr bool IsTooSmallForGeev(const Task& task, std::int64_t matrix, T x) {
  const double largest = *task.b.At<T>(matrix);
  return *task.c.At<T>(matrix) < largest * task.rcond && x != 0 &&
         std::fabs(x) < largest * task.rcond * task.rcond;
}

// Whether an element differs from its mirror image by more than rounding, which is measured by
// their two diagonal elements.
template <class T>
constexpr bool IsAsymmetric(const Task& task, std::int64_t matrix, std::int64_t i, std::int64_t j) {
  const T* const x = task.a.At<T>(matrix, i);
  const T* const y = task.a.At<T>(matrix, j);
  return std::fabs(x[j] - y[i]) >
         task.rcond * std::sqrt(std::fabs(x[i])) * std::sqrt(std::fabs(y[j]));
}

// The smallest magnitude other than 0.
template <class T>
constexpr T LeastMagnitude(const T* x, int count, std::int64_t stride = 1) {
  T least = std::numeric_limits<T>::max();
  for (int i = 0; i < count; ++i) {
    const T size = std::fabs(x[i * stride]);
    if (size != 0 && size < least) least = size;
  }
  return least;
}

}  // namespace infini::ops::inline triops_abi::base
