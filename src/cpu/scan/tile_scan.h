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

// [rows, length, columns], to be scanned down its middle axis. With one column, each row is
// contiguous and `pitch` leads to the next. With more, the columns are, and `pitch` leads to the
// next place, from row to row as well.
template <class T>
struct ScanTile {
  std::int64_t rows, length, columns;
  const T* in;
  std::int64_t in_pitch;
  T* out;
  std::int64_t out_pitch;
};

// Where each line of a strip has got to.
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

  // For `resume`. A chunk of a float sum runs from 0, and adds the chunks before it to each result.
  // Its last result is then the very sum that the next chunk adds, so no result steps backwards.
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

  // Each goes on from `carries`, and leaves the new ones there. Several rows each start afresh.
  Function scan;
  Function total;   // Of one row. It writes no output.
  Function resume;  // Of one row.
};

}  // namespace infini::ops::inline triops_abi::cpu
