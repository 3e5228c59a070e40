// `logcumsumexp` of a tile, in four passes over the L1 cache. Only two cheap ones are serial:
//
//   1. The running maximum, and the gap between each element and the maximum before it.
//   2. The exponentials of the gaps, with vectors.
//   3. The running sum, which is rescaled at each new maximum.
//   4. The logarithms, with vectors.
//
// The first three use float64. In float32, a long rising segment would add up the roundings of its
// rescalings.

#include "cpu/scan/log_scan.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "cpu/elementwise/find_loop.h"
#include "cpu/elementwise/fma_double_math.h"
#include "cpu/elementwise/fma_float_math.h"
#include "cpu/elementwise/sleef.h"
#include "cpu/scan/stager.h"
#include "ops/elementwise/functions.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

using Total = math::LogSum<double>;

struct FmaExp {
  double operator()(double x) const { return FmaDoubleMath::Of(fn::Exp{}, x); }
};
struct FmaFloatLog1p {
  double operator()(double x) const { return FmaFloatMath::Of(fn::Log1p{}, static_cast<float>(x)); }
};

// Each works in place. The baseline instruction set may lack FMA, and calls the C library.
void TakeExp(double* values, std::int64_t count) {
  static constexpr FmaExp kFunctor;
  if (ChosenIsa() != Isa::kBaseline)
    return FindLoop<FmaExp, double, double>()(&kFunctor, {values, values}, count);
  std::transform(values, values + count, values, [](double x) { return std::exp(x); });
}

// It is as accurate as `T`.
template <class T>
void TakeLog1p(double* values, std::int64_t count) {
  static constexpr FmaFloatLog1p kFunctor;
  static const Loop loop = std::is_same_v<T, float> && ChosenIsa() != Isa::kBaseline
                               ? FindLoop<FmaFloatLog1p, double, double>()
                               : FindSleefLoop(base::kFunction<fn::Log1p>, DataType::kFloat64);
  if (loop != nullptr) return loop(&kFunctor, {values, values}, count);
  std::transform(values, values + count, values, [](double x) { return std::log1p(x); });
}

// Calls `state = step(state, slot, offset)` for each element, in order within each segment. `slot`
// numbers the elements densely, and `offset` is the place in an operand with this `pitch`. The
// state is the `field` of the carries.
template <class T, class Step>
void ForEachElement(const ScanTile<T>& tile, std::int64_t pitch, Total* carries,
                    double Total::* field, const Step& step) {
  const std::int64_t length = tile.length;
  const std::int64_t columns = tile.columns;
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    if (tile.rows > 1) {
      for (std::int64_t c = 0; c < columns; ++c)
        carries[c].*field = math::LogSumExp::Identity<double>().*field;
    }
    if (columns == 1) {
      double state = carries->*field;
      for (std::int64_t i = 0; i < length; ++i)
        state = step(state, row * length + i, row * pitch + i);
      carries->*field = state;
      continue;
    }
    for (std::int64_t i = row * length; i < (row + 1) * length; ++i) {
      for (std::int64_t c = 0; c < columns; ++c)
        carries[c].*field = step(carries[c].*field, i * columns + c, i * pitch + c);
    }
  }
}

}  // namespace

template <class T, bool kWrites>
void ScanLogSums(const ScanTile<T>& tile, Carries<math::LogSumExp, T>& carries) {
  const std::int64_t count = tile.rows * tile.length * tile.columns;
  T maxima[Stager::kMaxElements];
  bool is_largest[Stager::kMaxElements];
  double terms[Stager::kMaxElements];  // The gaps, their exponentials, the sums, their logarithms.
  ForEachElement(tile, tile.in_pitch, carries.totals, &Total::max,
                 [&, in = tile.in](double max, std::int64_t slot, std::int64_t offset) {
                   const double x = in[offset];
                   terms[slot] = Total::Gap(x, max);
                   is_largest[slot] = x > max;
                   max = std::max(max, x);
                   maxima[slot] = static_cast<T>(max);
                   return max;
                 });
  TakeExp(terms, count);
  ForEachElement(tile, 0, carries.totals, &Total::rest,
                 [&](double rest, std::int64_t slot, std::int64_t /*offset*/) {
                   return terms[slot] = Total::RestWith(rest, is_largest[slot], terms[slot]);
                 });
  if constexpr (kWrites) {
    TakeLog1p<T>(terms, count);
    const std::int64_t run = tile.columns == 1 ? tile.length : tile.columns;
    T* out = tile.out;
    for (std::int64_t first = 0; first < count; first += run, out += tile.out_pitch) {
      for (std::int64_t i = 0; i < run; ++i)
        out[i] = static_cast<T>(maxima[first + i] + terms[first + i]);
    }
  }
}

template void ScanLogSums<float, true>(const ScanTile<float>&, Carries<math::LogSumExp, float>&);
template void ScanLogSums<float, false>(const ScanTile<float>&, Carries<math::LogSumExp, float>&);
template void ScanLogSums<double, true>(const ScanTile<double>&, Carries<math::LogSumExp, double>&);
template void ScanLogSums<double, false>(const ScanTile<double>&,
                                         Carries<math::LogSumExp, double>&);

}  // namespace infini::ops::inline triops_abi::cpu
