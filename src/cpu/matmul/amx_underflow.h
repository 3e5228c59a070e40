#pragma once

// Gradual underflow for AMX, which reads a subnormal factor as 0 and flushes a subnormal sum to 0.
// The least and greatest magnitudes in a row of `a` and in a column of `b` bound what their dot
// product can lose. If that could show in the sum, the sum is made again with ordinary FMAs. The
// decision uses that row and that column alone, so a row's bits do not depend on its batch.

#include <algorithm>
#include <array>
#include <limits>

#include "cpu/matmul/amx_tile.h"
#include "cpu/matmul/tuning.h"
#include "math/convert.h"

namespace infini::ops::inline triops_abi::cpu::matmul::amx {

// The least magnitude other than 0, and the greatest, of each of 16 vectors. NaN counts as
// infinity, which is also the least of a vector of zeros.
struct Ranges {
  __m512 least, greatest;
};

// The first or the second bfloat16 of each word.
[[TRIOPS_AMX]] inline __m512 AsFloats(__m512i pairs, Count half) {
  const auto words = reinterpret_cast<__v16su>(pairs);
  return reinterpret_cast<__m512>(half == 0 ? words << 16 : words & 0xffff0000U);
}

// Collects the ranges of the 16 words of a line, from lines of bfloat16.
class RangeFinder {
 public:
  [[TRIOPS_AMX]] RangeFinder()
      : below_least_(_mm512_set1_epi16(kInfinity - 1)), greatest_(_mm512_setzero_si512()) {}

  [[TRIOPS_AMX]] void Add(const void* line) {
    const __m512i magnitudes = _mm512_loadu_si512(line) & _mm512_set1_epi16(0x7fff);
    // Subtracting 1 wraps a 0 around, so that it is never the least.
    below_least_ =
        _mm512_min_epu16(below_least_, _mm512_sub_epi16(magnitudes, _mm512_set1_epi16(1)));
    greatest_ = _mm512_max_epu16(greatest_, magnitudes);
  }

  [[TRIOPS_AMX]] Ranges Finish() const {
    const __m512i least = _mm512_add_epi16(below_least_, _mm512_set1_epi16(1));
    const __m512i greatest = _mm512_min_epu16(greatest_, _mm512_set1_epi16(kInfinity));
    return {AsFloats(_mm512_min_epu16(least, SwapHalves(least)), 0),
            AsFloats(_mm512_max_epu16(greatest, SwapHalves(greatest)), 0)};
  }

 private:
  static constexpr short kInfinity = 0x7f80;

  [[TRIOPS_AMX]] static __m512i SwapHalves(__m512i pairs) {
    const auto words = reinterpret_cast<__v16su>(pairs);
    return reinterpret_cast<__m512i>(words << 16 | words >> 16);
  }

  __m512i below_least_, greatest_;
};

// Of 16 packed rows of `a`.
[[TRIOPS_AMX]] inline Ranges RangesOfRows(const Tile* rows, Count steps) {
  RangeFinder finder;
  for (Count step = 0; step < steps; ++step) {
#pragma GCC unroll 16
    for (const __m512i& line : rows[step].lines) finder.Add(&line);
  }
  return finder.Finish();
}

// The range of one column of `b`, or of several together.
struct Range {
  float least = std::numeric_limits<float>::infinity(), greatest = 0;
};

[[TRIOPS_AMX]] inline Range RangeOfColumns(const Panel& panel, Count first, Count count,
                                           Count steps) {
  RangeFinder finder;
  for (Count column = first; column < first + count; ++column) {
    const char* const line = panel.Line(column, 0);
#pragma GCC unroll 4
    for (Count step = 0; step < steps; ++step) finder.Add(line + step * panel.step_pitch);
  }
  const Ranges words = finder.Finish();
  Range range;
  for (int i = 0; i < kTileSide; ++i) {
    range.least = std::min(range.least, words.least[i]);
    range.greatest = std::max(range.greatest, words.greatest[i]);
  }
  return range;
}

// The most that one term of each row's dot product with a column can lose, in units of 2^-126.
[[TRIOPS_AMX]] inline __m512 GreatestLoss(const Ranges& rows, Range column) {
  constexpr float kLeastNormal = std::numeric_limits<float>::min();
  // A bfloat16 has 7 bits after the point. If the least product is at least this, then every
  // product, and so every sum, is a multiple of 2^-126.
  constexpr float kLeastSafeProduct = 0x1p-111F;
  const __m512 none{};
  // The factors are kept normal and scaled up, as a multiplication that underflows is very slow.
  constexpr float kScale = 0x1p63F;
  const __m512 least_product = (rows.least < kLeastNormal ? none + kLeastNormal : rows.least) *
                               kScale * (std::max(column.least, kLeastNormal) * kScale);
  const __m512 flushed = least_product < kLeastSafeProduct * kScale * kScale ? none + 1 : none;
  return flushed + (rows.least < kLeastNormal ? none + column.greatest : none) +
         (column.least < kLeastNormal ? rows.greatest : none);
}

// Repairs the sums of one panel of `b`.
class UnderflowRepair {
 public:
  [[TRIOPS_AMX]] UnderflowRepair(const Panel& panel, Count steps)
      : panel_(panel), steps_(steps), all_(RangeOfColumns(panel, 0, columns(), steps)) {}

  // `sums` has a line for each column of the group, and a lane for each of the packed rows.
  [[TRIOPS_AMX]] void Repair(Count group, const Tile* rows, const Ranges& ranges, Tile& sums) {
    if (IsPositive(GreatestLoss(ranges, all_)) == 0) return;
    if (!has_each_) {
      for (Count c = 0; c < columns(); ++c) each_[c] = RangeOfColumns(panel_, c, 1, steps_);
      has_each_ = true;
    }
    // From this multiple of the loss on, all the terms together lose under an ulp of the sum.
    constexpr float kSafeSum = 0x1p-126F * 0x1p24F * (2 * kAmxTileK);
    for (Count i = 0; i < kTileSide; ++i) {
      const Count column = group * kTileSide + i;
      const __m512 loss = GreatestLoss(ranges, each_[column]);
      // NaN is not safe either, as infinity times a subnormal gives it.
      const __mmask16 is_unsafe = _mm512_mask_cmp_ps_mask(
          IsPositive(loss), _mm512_abs_ps(_mm512_castsi512_ps(sums.lines[i])), loss * kSafeSum,
          _CMP_NGE_UQ);
      if (is_unsafe == 0) continue;
      sums.lines[i] =
          _mm512_mask_mov_epi32(sums.lines[i], is_unsafe, _mm512_castps_si512(Dots(rows, column)));
    }
  }

 private:
  Count columns() const { return panel_.groups * kTileSide; }

  [[TRIOPS_AMX]] static __mmask16 IsPositive(__m512 x) {
    return _mm512_cmp_ps_mask(x, _mm512_setzero_ps(), _CMP_GT_OQ);
  }

  [[TRIOPS_AMX]] __m512 Dots(const Tile* rows, Count column) const {
    __m512 sums[2]{};
    for (Count step = 0; step < steps_; ++step) {
      const auto* const b = reinterpret_cast<const Half*>(panel_.Line(column, step));
      for (Count l = 0; l < kTileDepth; ++l) {
        sums[l % 2] = _mm512_fmadd_ps(AsFloats(rows[step].lines[l / 2], l % 2),
                                      _mm512_set1_ps(math::FromBits<float>(unsigned{b[l]} << 16)),
                                      sums[l % 2]);
      }
    }
    return sums[0] + sums[1];
  }

  Panel panel_;
  Count steps_;
  Range all_;
  std::array<Range, 2 * kTileSide> each_;
  bool has_each_ = false;
};

}  // namespace infini::ops::inline triops_abi::cpu::matmul::amx
