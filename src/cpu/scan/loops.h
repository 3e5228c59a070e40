#pragma once

// The inner loops of the scans, over a tile whose elements are float, double, uint32 or uint64.

#include <cstdint>
#include <type_traits>

namespace infini::ops::inline triops_abi::cpu {

// Floats accumulate in double. That is more accurate than a pairwise sum, and no product of the
// floats in one vector can overflow.
template <class T>
using Carry = std::conditional_t<std::is_integral_v<T>, T, double>;

// A tile whose contiguous runs are shorter than this must have no gaps between them.
inline constexpr std::int64_t kLongRun = 32;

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

template <class T>
struct ScanLoops {
  template <class Fold>
  static ScanLoops For();

  // Both go on from `carries`, one for each column, and leave the new ones there. Several rows each
  // start afresh.
  void (*scan)(const ScanTile<T>& tile, Carry<T>* carries);
  void (*total)(const ScanTile<T>& tile, Carry<T>* carries);  // Of one row. It writes no output.
};

}  // namespace infini::ops::inline triops_abi::cpu
