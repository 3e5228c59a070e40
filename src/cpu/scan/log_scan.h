#pragma once

// The carries and the loops of tile_scan.h for `logcumsumexp`, over tiles of float or double.

#include <algorithm>
#include <cstdint>

#include "cpu/scan/tile_scan.h"
#include "math/log_sum.h"

namespace infini::ops::inline triops_abi::cpu {

template <class T>
struct Carries<math::LogSumExp, T> {
  static constexpr std::int64_t kMaxColumns = Carries<math::Sum, T>::kMaxColumns;
  using Total = math::LogSum<double>;

  void Reset(std::int64_t columns) {
    std::fill_n(totals, columns, math::LogSumExp::Identity<double>());
  }
  Total Get(std::int64_t column) const { return totals[column]; }
  void Set(std::int64_t column, Total total) { totals[column] = total; }
  void ResumeAfter(std::int64_t column, Total before) { totals[column] = before; }

  Total totals[kMaxColumns];
};

// A tile has at most `Stager::kMaxElements`.
template <class T, bool kWrites>
void ScanLogSums(const ScanTile<T>& tile, Carries<math::LogSumExp, T>& carries);

template <class T>
struct ScanLoops<math::LogSumExp, T> {
  static constexpr auto scan = ScanLogSums<T, true>;
  static constexpr auto total = ScanLogSums<T, false>;
  static constexpr auto resume = scan;
};

}  // namespace infini::ops::inline triops_abi::cpu
