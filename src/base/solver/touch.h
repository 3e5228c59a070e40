#pragma once

// The work on elements around a library's routines, for the host and for kernels.

#include <algorithm>
#include <cstdint>
#include <limits>

#include "base/solver/task.h"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::base {

// What completes a `kGeev` after the library's routine.
constexpr Task PairingOf(const Task& geev) {
  return {Routine::kPair, geev.dtype, geev.count, geev.c, geev.b, geev.d};
}

// A touch is shared out in pieces of a column.
inline constexpr std::int64_t kPieceRows = 512;

constexpr std::int64_t PiecesOfEach(const Stack& a) {
  return math::CeilDiv(std::int64_t{a.rows}, kPieceRows) * a.columns;
}

// Does one lane's share of a piece of a matrix. Returns false if `kScreen` found something.
template <class T>
constexpr bool Touch(const Task& task, std::int64_t matrix, std::int64_t piece, int lane,
                     int lanes) {
  const std::int64_t column = piece % task.a.columns;
  std::int64_t begin = piece / task.a.columns * kPieceRows;
  std::int64_t end = std::min<std::int64_t>(begin + kPieceRows, task.a.rows);
  if (task.routine == Routine::kClear || task.routine == Routine::kMirror) {
    if (task.is_upper && begin <= column) begin = column + 1;
    if (!task.is_upper && end > column) end = column;
  }
  const auto each = [&](const auto& visit) {
    for (std::int64_t row = begin + lane; row < end; row += lanes) visit(row);
  };
  T* const x = task.a.At<T>(matrix, column);
  if (task.routine == Routine::kIdentity) {
    each([&](std::int64_t row) { x[row] = row == column ? T{1} : T{0}; });
  } else if (task.routine == Routine::kMirror) {
    each([&](std::int64_t row) { x[row] = task.a.At<T>(matrix, row)[column]; });
  } else if (task.routine == Routine::kPair) {
    // A conjugate pair has the real parts in its first column, and the imaginary ones in its
    // second.
    const T sign = task.b.At<T>(matrix, 1)[column];
    T* const y = task.c.At<T>(matrix, column);
    if (sign == 0) each([&](std::int64_t row) { y[row] = 0; });
    if (!(sign > 0) || column + 1 == task.a.columns) return true;
    each([&](std::int64_t row) {
      y[row] = x[task.a.pitch + row];
      y[task.c.pitch + row] = -y[row];
      x[task.a.pitch + row] = x[row];
    });
  } else {
    if (task.routine == Routine::kScreen) {
      constexpr T kLargest = std::numeric_limits<T>::max();
      int is_finite = 1;
      each([&](std::int64_t row) {
        is_finite &= int{x[row] <= kLargest} & int{x[row] >= -kLargest};
      });
      if (is_finite != 0) return true;
    }
    each([&](std::int64_t row) { x[row] = 0; });
  }
  return task.routine != Routine::kScreen;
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
