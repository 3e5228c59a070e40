#pragma once

// LAPACK-style auxiliary operations: the elementwise steps around a library's routines. They are
// constexpr, so the host and kernels share them.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "math/divider.h"
#include "math/exponents.h"
#include "math/hash.h"
#include "ops/linalg/grading.h"
#include "ops/linalg/task.h"

namespace infini::ops::inline triops_abi::base {

// The task that unpacks the eigenvectors after the library's geev.
constexpr Task UnpackTaskOf(const Task& geev) {
  return {Routine::kUnpackEigenvectors, geev.dtype, geev.count, geev.c, geev.b, geev.d};
}

// Threads share out an auxiliary operation in chunks of this many rows of one column.
inline constexpr std::int64_t kChunkRows = 512;

constexpr std::int64_t ChunksPerMatrix(const StridedBatch& a) {
  return math::CeilDiv(std::int64_t{a.rows}, kChunkRows) * a.columns;
}

// The even exponent that scales a magnitude into `range`, or to within a factor of 2 of it. It is
// even so that its square root is exact, and 0 for a magnitude that is absent, 0 or not finite.
template <class T>
constexpr int ScaleExponent(Task::ExponentRange range, const StridedBatch& magnitudes,
                            std::int64_t matrix, std::int64_t row, std::int64_t column) {
  if (magnitudes.rows == 0) return 0;
  const T magnitude =
      magnitudes.At<T>(matrix, magnitudes.columns > 1 ? column : 0)[magnitudes.rows > 1 ? row : 0];
  if (!(magnitude > 0 && magnitude <= std::numeric_limits<T>::max())) return 0;
  const int exponent = math::Split<T>(magnitude).exponent;
  return (std::clamp(exponent, +range.low, +range.high) - exponent) / 2 * 2;
}

// Scales the rows from `begin` to `end` of a column, in steps of `lanes`. The factor is usually 1.
template <class T>
constexpr void ScaleRows(const Task& task, std::int64_t matrix, std::int64_t column,
                         std::int64_t begin, std::int64_t end, int lanes) {
  const auto exponent_at = [&](std::int64_t row) {
    return (ScaleExponent<T>(task.range, task.b, matrix, row, column) -
            ScaleExponent<T>(task.undone_range, task.c, matrix, row, column)) /
           (task.takes_root ? 2 : 1);
  };
  if (task.is_upper && end > column) end = column + 1;
  const bool is_uniform = task.b.rows <= 1 && task.c.rows <= 1;
  if (is_uniform && exponent_at(0) == 0) return;
  T* const x = task.a.At<T>(matrix, column);
  for (std::int64_t row = begin; row < end; row += lanes) {
    if (const int exponent = exponent_at(row)) x[row] = math::TimesPowerOfTwo(x[row], exponent);
  }
}

// Limits how far a row or a column of `task.b` is scaled down, by returning a lower `magnitude` for
// it. Its smallest element then stays clear of the subnormals, provided that its largest stays 3
// binades below the top of the exponent range.
template <class T>
constexpr T LimitedMagnitude(const Task& task, std::int64_t matrix, std::int64_t line,
                             T magnitude) {
  constexpr int kReach = math::kMaxExponent<T> - math::kFractionBits<T> - 2;
  constexpr int kTop = math::kMaxExponent<T> - 3;
  if (!(magnitude > math::PowerOfTwo<T>(task.range.high))) return magnitude;
  const StridedBatch& a = task.b;
  const T least = task.is_transposed ? LeastMagnitude(a.At<T>(matrix, line), a.rows)
                                     : LeastMagnitude(a.At<T>(matrix) + line, a.columns, a.pitch);
  const T lossless = math::TimesPowerOfTwo(least, kReach + task.range.high);
  return std::max(std::min(+magnitude, +lossless),
                  math::TimesPowerOfTwo(magnitude, task.range.high - kTop));
}

// Does one lane's share of one chunk. Returns false if `kCheckFinite` found NaN or an infinity.
template <class T>
constexpr bool ApplyAuxOp(const Task& task, std::int64_t matrix, std::int64_t chunk, int lane,
                          int lanes) {
  const std::int64_t column = chunk % task.a.columns;
  std::int64_t begin = chunk / task.a.columns * kChunkRows;
  std::int64_t end = std::min<std::int64_t>(begin + kChunkRows, task.a.rows);
  if (task.routine == Routine::kKeepTriangle || task.routine == Routine::kSymmetrize) {
    if (task.is_upper && begin <= column) begin = column + 1;
    if (!task.is_upper && end > column) end = column;
  }
  const auto each = [&](const auto& visit) {
    for (std::int64_t row = begin + lane; row < end; row += lanes) visit(row);
  };
  T* const x = task.a.At<T>(matrix, column);
  if (task.routine == Routine::kIdentity) {
    each([&](std::int64_t row) { x[row] = row == column ? T{1} : T{0}; });
  } else if (task.routine == Routine::kScale) {
    ScaleRows<T>(task, matrix, column, begin + lane, end, lanes);
  } else if (task.routine == Routine::kLimitScale) {
    each([&](std::int64_t row) {
      x[row] = LimitedMagnitude<T>(task, matrix, row + column, x[row]);
    });
  } else if (task.routine == Routine::kLeastMagnitudes) {
    each([&](std::int64_t row) {
      x[row] = LeastMagnitude(task.b.At<T>(matrix, column), task.b.rows);
    });
  } else if (task.routine == Routine::kDiagonalScales) {
    each([&](std::int64_t row) { x[row] = DiagonalScale<T>(task, matrix, row, x[row]); });
  } else if (task.routine == Routine::kFlagGraded) {
    each([&](std::int64_t row) {
      if (!IsGraded<T>(task, matrix, x[row] * task.rcond)) return;
      task.c.At<int>(0)[0] = 1;
      if (IsGraded<T>(task, matrix, x[row] * task.cutoff)) task.c.At<int>(0)[1] = 1;
    });
  } else if (task.routine == Routine::kFlagTiny) {
    each([&](std::int64_t row) {
      if (IsTooSmallForGeev<T>(task, matrix, x[row])) *task.d.At<int>(0) = 1;
    });
  } else if (task.routine == Routine::kFlagNotUnit) {
    each([&](std::int64_t row) {
      if (!(std::fabs(x[row] - 1) <= task.rcond)) *task.b.At<int>(0) = 1;
    });
  } else if (task.routine == Routine::kMarkAsymmetric) {
    each([&](std::int64_t row) {
      if (IsAsymmetric<T>(task, matrix, row, column)) *task.b.At<T>(matrix) = 1;
    });
  } else if (task.routine == Routine::kLeftVectors) {
    const T value = task.c.At<T>(matrix)[column];
    if (task.d.At<T>(matrix)[1] == 0) {
      const T* const v = task.b.At<T>(matrix, column);
      each([&](std::int64_t row) { x[row] = value < 0 ? -v[row] : +v[row]; });
    } else if (value > 0) {
      each([&](std::int64_t row) { x[row] /= value; });
    }
  } else if (task.routine == Routine::kApplySigns) {
    if (task.b.At<T>(matrix)[column] < 0) each([&](std::int64_t row) { x[row] = -x[row]; });
  } else if (task.routine == Routine::kRandomProbe) {
    each([&](std::int64_t row) {
      const auto random = math::Probes<std::uint32_t>(static_cast<std::uint32_t>(row), 0).Next();
      x[row] = static_cast<T>(static_cast<std::int32_t>(random)) * T{0x1p-31} *
               task.b.At<T>(matrix)[row];
    });
  } else if (task.routine == Routine::kSymmetrize) {
    each([&](std::int64_t row) { x[row] = task.a.At<T>(matrix, row)[column]; });
  } else if (task.routine == Routine::kUnpackEigenvectors) {
    // geev stores a conjugate pair as two columns: the real parts, and then the imaginary parts.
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
    if (task.routine == Routine::kCheckFinite) {
      constexpr T kLargest = std::numeric_limits<T>::max();
      int is_finite = 1;
      each([&](std::int64_t row) {
        is_finite &= int{x[row] <= kLargest} & int{x[row] >= -kLargest};
      });
      if (is_finite != 0) return true;
    }
    each([&](std::int64_t row) { x[row] = 0; });
  }
  return task.routine != Routine::kCheckFinite;
}

}  // namespace infini::ops::inline triops_abi::base
