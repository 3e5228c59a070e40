#include "support/patterns.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "support/draw.h"

namespace infini::ops::testing {
namespace {

class Source {
 public:
  Source(DataType dtype, std::uint64_t seed) : dtype_(dtype), draw_({}, seed) {}

  std::uint64_t Next(Pattern pattern) {
    using enum Pattern;
    switch (pattern) {
      case kAllEqual:
        return Encode(3, dtype_);
      case kFewValued:
        return Encode(draw_.Of<Real>({-7, 0, 1, 2, 100}), dtype_);
      case kMostlyMinusInfinity:
        return draw_.OneIn(50) ? Random() : Encode(is_float_ ? -INFINITY : Lowest(dtype_), dtype_);
      case kAllNan:
        return Nan();
      case kZerosAndNans:
        if (draw_.OneIn(10)) return Encode(draw_.Of<Real>({-1, 1}), dtype_);
        return draw_.OneIn(3) ? Nan() : Encode(draw_.Of({0.0L, -0.0L}), dtype_);
      case kClustered:
        if (draw_.OneIn(100)) return AnyBits();
        [[fallthrough]];
      case kNarrow:
        return Encode(1, dtype_) + draw_.Below(ElementSize(dtype_) < 4 ? 100 : 3000);
      case kMixed:
        return draw_.Element(dtype_);
      default:
        return Random();
    }
  }

 private:
  std::uint64_t AnyBits() { return draw_.Below(SIZE_MAX) >> (64 - 8 * ElementSize(dtype_)); }

  std::uint64_t Random() {
    if (dtype_ == DataType::kBool) return draw_.Below(2);
    if (!is_float_) return AnyBits();
    Real sum = -2;
    for (int i = 0; i < 4; ++i) sum += static_cast<Real>(draw_.Below(SIZE_MAX)) * 0x1p-64L;
    return Encode(sum, dtype_);
  }

  std::uint64_t Nan() {
    if (!is_float_) return Encode(Highest(dtype_), dtype_);
    return Encode(INFINITY, dtype_) | AnyBits() | 1;
  }

  DataType dtype_;
  bool is_float_ = IsFloatingPoint(dtype_);
  Draw draw_;
};

}  // namespace

std::string NameOf(Pattern pattern) {
  constexpr std::array<const char*, kAllPatterns.size()> kNames{
      "random",  "all equal",      "sorted", "reversed",  "few-valued", "mostly -inf",
      "all NaN", "zeros and NaNs", "narrow", "clustered", "mixed"};
  return kNames.at(static_cast<std::size_t>(pattern));
}

void FillWith(Pattern pattern, Array& array, std::uint64_t seed) {
  Source source(array.dtype(), seed);
  std::vector<std::uint64_t> elements(Count(array.shape()));
  for (std::uint64_t& bits : elements) bits = source.Next(pattern);
  if (pattern == Pattern::kSorted || pattern == Pattern::kReversed) {
    std::vector<std::pair<Real, std::uint64_t>> pairs;
    pairs.reserve(elements.size());
    for (const std::uint64_t bits : elements) pairs.emplace_back(Decode(bits, array.dtype()), bits);
    std::sort(pairs.begin(), pairs.end());
    if (pattern == Pattern::kReversed) std::reverse(pairs.begin(), pairs.end());
    for (std::size_t i = 0; i < pairs.size(); ++i) elements[i] = pairs[i].second;
  }
  auto next = elements.begin();
  ForEachPlace(array.shape(), [&](const Place& place) { array.Set(place, *next++); });
  array.Upload();
}

Array Patterned(Pattern pattern, Device device, DataType dtype, const Shape& shape,
                const Placement& placement) {
  Array array(device, dtype, shape, placement);
  FillWith(pattern, array, Count(shape));
  return array;
}

}  // namespace infini::ops::testing
