#pragma once

// The inner loops of the scans, over a tile whose elements are float, double, uint32 or uint64.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "math/exponents.h"
#include "math/scan_ops.h"

namespace infini::ops::inline triops_abi::cpu {

// Floats accumulate in double, which is more accurate than a pairwise sum.
template <class T>
using Carry = std::conditional_t<std::is_integral_v<T>, T, double>;

// A tile whose contiguous runs are shorter than this must have no gaps between them.
inline constexpr std::int64_t kMinGappedRun = 32;

// A tile of [rows, length, columns], which is scanned along its middle axis. With one column, each
// row is contiguous, and a pitch is the stride between rows. With more, the columns are contiguous,
// and a pitch is the stride of the middle axis, which runs on from row to row.
template <class T>
struct ScanTile {
  std::int64_t rows, length, columns;
  const T* in;
  std::int64_t in_pitch;
  T* out;
  std::int64_t out_pitch;
};

// The running total of each column of a strip.
template <class Op, class T>
struct Carries {
  static constexpr std::int64_t kMaxColumns = 512;
  static constexpr bool kSumsFloats = !std::is_integral_v<T> && std::is_same_v<Op, math::Sum>;
  static constexpr bool kIsScaled = !std::is_integral_v<T> && !kSumsFloats;
  using Total = std::conditional_t<kIsScaled, math::ScaledFloat<double>, Carry<T>>;

  void Reset(std::int64_t columns) {
    std::fill_n(running, columns, Op::kIdentity);
    if constexpr (kIsScaled) std::fill_n(exponents, columns, 0);
  }

  Total Get(std::int64_t column) const {
    if constexpr (kIsScaled) {
      return {running[column], exponents[column]};
    } else {
      return running[column];
    }
  }
  void Set(std::int64_t column, Total total) {
    if constexpr (kIsScaled) {
      running[column] = total.mantissa;
      exponents[column] = total.exponent;
    } else {
      running[column] = total;
    }
  }

  // Prepares for `resume`, where `before` is the total of the earlier chunks. A float sum restarts
  // from 0, and adds `before` to each result. The chunk's last result is then exactly the `before`
  // of the next chunk, so the sums stay monotonic across the boundary.
  void ResumeAfter(std::int64_t column, Total before) {
    if constexpr (kSumsFloats) offsets[column] = before;
    Set(column, kSumsFloats ? Total{} : before);
  }

  Carry<T> running[kMaxColumns];
  double offsets[kSumsFloats ? kMaxColumns : 1];
  std::int64_t exponents[kIsScaled ? kMaxColumns : 1];
};

// What a loop does with each running total.
enum class ScanOutput { kNone, kWrite, kWriteAfterOffset };

template <class Op, class T>
struct ScanLoops {
  using Function = void (*)(const ScanTile<T>& tile, Carries<Op, T>& carries);

  ScanLoops();

  // Each starts from `carries`, and updates them. If a tile has several rows, they are whole
  // segments, and each starts from the identity.
  Function scan;
  Function total;   // Reduces a tile of one row, and writes no output.
  Function resume;  // Scans a tile of one row, after `ResumeAfter`.
};

}  // namespace infini::ops::inline triops_abi::cpu
