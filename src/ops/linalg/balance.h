#pragma once

// Osborne's balancing, D⁻¹ A D for a diagonal D of powers of two, which keeps the eigenvalues. geev
// balances too, but only after it has scaled the whole matrix down, which flushes the small
// elements of one like [[1, 1e30], [1e-30, 1]]. Only such a matrix is balanced here. It is rare, so
// one thread does it.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "math/exponents.h"
#include "ops/linalg/task.h"

namespace infini::ops::inline triops_abi::base {

// The largest and the smallest magnitude other than 0 among `count` elements, `stride` apart.
template <class T>
struct MagnitudeRange {
  constexpr void Include(const T* x, int count, std::int64_t stride, int skipped = -1) {
    for (int i = 0; i < count; ++i) {
      const T size = std::fabs(x[i * stride]);
      if (i == skipped || size == 0) continue;
      if (size > most) most = size;
      if (size < least) least = size;
    }
  }

  T least = std::numeric_limits<T>::max();
  T most = 0;
};

template <class T>
constexpr MagnitudeRange<T> RangeOf(const StridedBatch& a, std::int64_t matrix) {
  MagnitudeRange<T> range;
  for (int column = 0; column < a.columns; ++column)
    range.Include(a.At<T>(matrix, column), a.rows, 1);
  return range;
}

// Runs a `kBalance` on a matrix whose largest magnitude is `magnitude`, and returns the new one.
template <class T>
constexpr T Balance(const Task& task, std::int64_t matrix, T magnitude) {
  const StridedBatch& a = task.b;
  T* const exponents = task.c.At<T>(matrix);
  for (int i = 0; i < a.rows; ++i) exponents[i] = 0;
  // No library scales down a matrix whose elements are all below 2^40.
  if (magnitude < math::PowerOfTwo<T>(40) ||
      RangeOf<T>(a, matrix).least > magnitude * std::numeric_limits<T>::min())
    return magnitude;
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    for (int i = 0; i < a.rows; ++i) {
      T* const column = a.At<T>(matrix, i);
      T* const row = a.At<T>(matrix) + i;
      MagnitudeRange<T> down, across;
      down.Include(column, a.rows, 1, i);
      across.Include(row, a.rows, a.pitch, i);
      // If the row or the column is all zeros, the other may shrink freely: to the diagonal's size.
      const T diagonal = std::fabs(column[i]);
      const T row_size = across.most > 0 ? T{across.most} : std::min(+down.most, +diagonal);
      const T column_size = down.most > 0 ? T{down.most} : std::min(+across.most, +diagonal);
      if (row_size == 0 || column_size == 0) continue;
      const int shift =
          (math::Split<T>(row_size).exponent - math::Split<T>(column_size).exponent) / 2;
      if (shift == 0) continue;
      for (std::int64_t j = 0; j < a.rows; ++j) {
        if (j == i) continue;
        column[j] = math::TimesPowerOfTwo(column[j], shift);
        row[j * a.pitch] = math::TimesPowerOfTwo(row[j * a.pitch], -shift);
      }
      exponents[i] += static_cast<T>(shift);
      has_changed = true;
    }
  }
  return RangeOf<T>(a, matrix).most;
}

// Runs a `kUnbalance`: multiplies one eigenvector by D, and normalises it again.
template <class T>
constexpr void Unbalance(const Task& task, std::int64_t matrix, std::int64_t column) {
  const T* const exponents = task.d.At<T>(matrix);
  const int order = task.d.rows;
  bool is_balanced = false;
  for (int i = 0; i < order; ++i) is_balanced |= exponents[i] != 0;
  if (!is_balanced) return;
  const auto each = [&](const auto& visit) {
    for (int i = 0; i < order; ++i) {
      visit(task.b.At<T>(matrix, column)[i], static_cast<int>(exponents[i]));
      visit(task.c.At<T>(matrix, column)[i], static_cast<int>(exponents[i]));
    }
  };
  int top = std::numeric_limits<int>::min() / 2;
  each([&](T x, int exponent) {
    if (x != 0) top = std::max(+top, math::Split<T>(x).exponent + exponent);
  });
  T squares = 0;
  each([&](T& x, int exponent) {
    x = math::TimesPowerOfTwo(x, exponent - top);
    squares += x * x;
  });
  each([&](T& x, int /*exponent*/) { x /= std::sqrt(squares); });
}

}  // namespace infini::ops::inline triops_abi::base
