#include "support/draw.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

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

// As many bytes as `limit` needs.
std::uint64_t Draw::Follow(std::size_t limit) {
  std::uint64_t choice = 0;
  for (std::size_t left = limit - 1; left > 0 && !guide_.empty(); left >>= 8) {
    choice = choice << 8 | guide_.front();
    guide_ = guide_.subspan(1);
  }
  return choice;
}

Shape Draw::AnyShape() {
  const auto sizes = [this](std::size_t rank, std::size_t lowest, std::size_t limit) {
    Shape shape(rank);
    for (std::size_t& size : shape) size = lowest + Below(limit - lowest);
    return shape;
  };
  const auto length = [this] {
    return Of<std::size_t>({16, 31, 32, 48, 64, 65, 127, 128, 130, 257});
  };
  switch (Below(12)) {
    case 0:
      return sizes(Below(4), 0, 4);
    case 1:
    case 2:
      return sizes(Below(5), 1, 7);
    case 3: {
      Shape shape = sizes(7 + Below(2), 2, 4);
      if (OneIn(2)) shape.resize(Tensor::kMaxRank, 1);
      std::swap(shape[2], shape.back());
      return shape;
    }
    case 4:
      return {Below(OneIn(4) ? 70000 : 3000)};
    case 5:
    case 6:
      return {length(), length()};
    case 7:
      return {1 + Below(3), Of<std::size_t>({3, 16, 17, 40}), length()};
    case 8:
      return {1 + Below(9), Of<std::size_t>({512, 1023, 1024, 2049, 4096})};
    case 9:
      return {Of<std::size_t>({300, 1024, 3001}), 1 + Below(9)};
    case 10:
      return {2 + Below(40), 1 + Below(3), 2 + Below(3), Of<std::size_t>({2, 4, 8, 16, 24})};
    default:
      return {2 + Below(6), length()};
  }
}

Shape Draw::SmallShape() {
  const std::size_t most = OneIn(8) ? 5000 : 600;
  while (true) {
    Shape shape = OneIn(3) ? Shape{1 + Below(20), 1 + Below(70)} : AnyShape();
    if (Count(shape) <= most) return shape;
  }
}

Shape Draw::Part(const Shape& shape) {
  if (OneIn(2)) return shape;
  Shape part(shape.begin() + static_cast<std::ptrdiff_t>(OneIn(3) ? Below(shape.size() + 1) : 0),
             shape.end());
  for (std::size_t& size : part) {
    if (OneIn(3)) size = 1;
  }
  return part;
}

std::int64_t Draw::Dim(const Shape& shape, std::size_t& axis) {
  const std::size_t rank = std::max<std::size_t>(shape.size(), 1);
  axis = Below(rank);
  const auto dim = static_cast<std::int64_t>(OneIn(2) ? axis : axis - rank);
  Note("dim " + std::to_string(dim));
  return dim;
}

std::uint64_t Draw::Element(DataType dtype) {
  const std::uint64_t all = ~std::uint64_t{0} >> (64 - 8 * ElementSize(dtype));
  const std::uint64_t random = engine_();
  const std::uint64_t choice = random >> 8;
  if (random % 4 == 0) return engine_() & all;
  if (random % 4 != 1) return Encode(static_cast<Real>(choice % 5) - 2, dtype);
  // As floats, these are NaN of both signs, -0.0 and the smallest subnormal.
  const std::uint64_t extremes[] = {all, all / 2, all / 2 + 1, 1, 0};
  if (!IsFloatingPoint(dtype) || choice % 8 < 5) return extremes[choice % 8 % 5];
  return Encode(choice % 8 == 5 ? INFINITY : choice % 8 == 6 ? -INFINITY : 0.1L, dtype);
}

Placement Draw::AnyPlacement(const Shape& shape, bool may_repeat) {
  Placement placement{std::vector<std::ptrdiff_t>(shape.size()), OneIn(4) ? 1 + Below(7) : 0};
  const bool is_plain = OneIn(2);
  const auto sometimes = [&](std::size_t n) { return !is_plain && OneIn(n); };
  std::vector<std::size_t> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (sometimes(2)) {
    for (std::size_t i = order.size(); i > 1; --i) std::swap(order[i - 1], order[Below(i)]);
  }
  std::size_t stride = sometimes(5) ? 2 + Below(2) : 1;
  for (const std::size_t d : order) {
    if (may_repeat && sometimes(6)) continue;
    placement.strides[d] = static_cast<std::ptrdiff_t>(stride) * (sometimes(6) ? -1 : 1);
    stride *= std::max<std::size_t>(shape[d], 1);
    if (sometimes(3)) stride += Of<std::size_t>({1, 3, 16});
  }
  return placement;
}

Draw& Draw::OnHost(bool is_on_host) {
  next_is_on_host_ = is_on_host;
  return *this;
}

Array Draw::Make(DataType dtype, const Shape& shape, bool may_repeat) {
  const Placement placement = AnyPlacement(shape, may_repeat);
  Array array(std::exchange(next_is_on_host_, false) ? Device{} : device_, dtype, shape, placement);
  Note(array.tensor().ToString() + ", shifted by " + std::to_string(placement.shift));
  return array;
}

Array Draw::Filled(DataType dtype, const Shape& shape, bool may_repeat, const BitsAt& bits_at) {
  Array array = Make(dtype, shape, may_repeat);
  const Unguided unguided(*this);
  array.Fill(bits_at);
  return array;
}

Array Draw::Output(DataType dtype, const Shape& shape) { return Make(dtype, shape, false); }

Array Draw::Input(DataType dtype, const Shape& shape, bool is_writable) {
  return Filled(dtype, shape, !is_writable, [&](auto&) { return Element(dtype); });
}

Array Draw::Keys(DataType dtype, const Shape& shape, bool is_writable) {
  const Pattern pattern = OneIn(3) ? Pattern::kMixed : kAllPatterns[Below(kAllPatterns.size())];
  log_ += NameOf(pattern) + ": ";
  Array array = Make(dtype, shape, !is_writable);
  FillWith(pattern, array, engine_());
  return array;
}

Array Draw::Mask(const Shape& shape) {
  const auto percent = Of<std::size_t>({0, 2, 30, 50, 50, 90, 100});
  return Filled(Of({DataType::kBool, DataType::kUInt8}), shape, true, [&](auto&) {
    return Below(100) < percent ? Of<std::uint64_t>({1, 1, 2, 128, 255}) : 0;
  });
}

Array Draw::Index(const Shape& shape, std::int64_t lowest, std::int64_t limit) {
  return Filled(Of({DataType::kInt32, DataType::kInt64}), shape, true, [&](auto&) {
    return static_cast<std::uint64_t>(lowest) + Below(static_cast<std::size_t>(limit - lowest));
  });
}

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
  array.Fill([&](auto&) { return *next++; });
}

Array Patterned(Pattern pattern, Device device, DataType dtype, const Shape& shape,
                const Placement& placement) {
  Array array(device, dtype, shape, placement);
  FillWith(pattern, array, Count(shape));
  return array;
}

}  // namespace infini::ops::testing
