#include "support/scattering.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

// The elements of `out` in row-major order, and what has arrived at each.
class Destinations {
 public:
  Destinations(const Array& input, const Merging& merging)
      : shape_(input.shape()), dtype_(input.dtype()), merging_(merging), bits_(input.Flat()) {}

  // Writes to the element at `at`, with `index` in place of its coordinate `axis`.
  void Write(const Place& at, std::size_t axis, Real index, std::uint64_t bits) {
    if (index < 0 || index >= (shape_.empty() ? 1 : shape_[axis])) return;
    std::size_t position = 0;
    for (std::size_t d = 0; d < shape_.size(); ++d)
      position = position * shape_[d] + (d == axis ? static_cast<std::size_t>(index) : at[d]);
    Write(position, bits);
  }

  void Write(std::size_t position, std::uint64_t bits) {
    if (merging_.merge == Merge::kReplace) {
      bits_[position] = bits;
      return;
    }
    Real& total = totals_[position];
    std::size_t& count = counts_[position];
    if (count == 0 && merging_.include_self) {
      total = Decode(bits_[position], dtype_);
      if (!IsFloatingPoint(dtype_)) sums_[position] = static_cast<__int128>(total);
      count = 1;
    }
    Real x = Decode(bits, dtype_);
    if (!IsFloatingPoint(dtype_)) sums_[position] += static_cast<__int128>(x);
    if (merging_.alpha != 1) x = Combine(Merge::kMultiply, x, merging_.alpha);
    total = count++ == 0 ? x : Combine(merging_.merge, total, x);
  }

  void Finish(Array& out) const {
    std::size_t position = 0;
    ForEachPlace(shape_, [&](const Place& at) {
      const std::size_t count = counts_[position];
      Real total = totals_[position];
      if (merging_.merge == Merge::kMean && count > 0) total = Mean(position);
      out.Set(at, count == 0 ? bits_[position] : Encode(total, dtype_));
      ++position;
    });
  }

 private:
  Real Combine(Merge merge, Real a, Real b) const {
    if (std::isnan(a) || std::isnan(b)) return NAN;
    const bool is_below = a < b || (a == b && std::signbit(a));
    if (merge == Merge::kMin) return is_below ? a : b;
    if (merge == Merge::kMax) return is_below ? b : a;
    const bool multiplies = merge == Merge::kMultiply;
    if (IsFloatingPoint(dtype_)) return multiplies ? a * b : a + b;
    const std::uint64_t x = Encode(a, dtype_);
    const std::uint64_t y = Encode(b, dtype_);
    return Decode(Encode(multiplies ? x * y : x + y, dtype_), dtype_);
  }

  Real Mean(std::size_t position) const {
    const Real total = totals_[position];
    const std::size_t count = counts_[position];
    if (dtype_ == DataType::kFloat64)
      return static_cast<double>(total) / static_cast<double>(count);
    if (IsFloatingPoint(dtype_)) return total / count;
    const __int128 sum = sums_[position];
    const __int128 floor = (sum < 0 ? sum - count + 1 : sum) / count;
    return static_cast<Real>(floor);
  }

  Shape shape_;
  DataType dtype_;
  Merging merging_;
  std::vector<std::uint64_t> bits_;
  std::vector<Real> totals_ = std::vector<Real>(bits_.size());
  std::vector<__int128> sums_ = std::vector<__int128>(bits_.size());  // Exact, for integer means.
  std::vector<std::size_t> counts_ = std::vector<std::size_t>(bits_.size());
};

std::uint64_t ExactElement(Draw& draw, Merge merge, DataType dtype, std::size_t most) {
  if (merge == Merge::kReplace) return draw.Element(dtype);
  const bool is_rare = draw.OneIn(8 + 2 * most);
  if (dtype == DataType::kBool) {  // Neither all nor any of them should be true too often.
    const bool is_usually_true = merge == Merge::kMultiply || merge == Merge::kMin;
    return (is_rare || (most < 50 && draw.OneIn(3))) == is_usually_true
               ? 0
               : draw.Of<std::uint64_t>({1, 2, 128, 255});
  }
  if (!IsFloatingPoint(dtype))  // Even factors would soon leave nothing but 0.
    return draw.Element(dtype) | (merge == Merge::kMultiply && !is_rare ? 1 : 0);
  if (is_rare && draw.OneIn(4)) return Encode(draw.Of<Real>({NAN, INFINITY, -INFINITY, 0}), dtype);
  if (merge != Merge::kMultiply) return Encode(static_cast<Real>(draw.Below(201)) - 100, dtype);
  const Real magnitude = draw.OneIn(2 + most / 32) ? draw.Of<Real>({0.5, 2}) : 1;
  return Encode(draw.OneIn(2) ? magnitude : -magnitude, dtype);
}

}  // namespace

Spread AnySpread(Draw& draw) {
  using enum Spread;
  return draw.Of({kUniform, kUniform, kZipf, kSingle, kSorted, kRound});
}

void FillIndex(Draw& draw, Spread spread, Array& index, std::size_t size, bool wraps) {
  const std::size_t count = Count(index.shape());
  if (count == 0) return;
  std::vector<std::size_t> shuffled(spread == Spread::kRound ? size : 0);
  std::iota(shuffled.begin(), shuffled.end(), 0);
  for (std::size_t i = shuffled.size(); i > 1; --i)
    std::swap(shuffled[i - 1], shuffled[draw.Below(i)]);
  const std::size_t favourite = draw.Below(size);
  std::size_t position = 0;
  index.Fill([&](auto&) {
    std::size_t dest = spread == Spread::kUniform ? draw.Below(size) : favourite;
    if (spread == Spread::kZipf) {
      const double exponent = static_cast<double>(draw.Below(1 << 20)) * 0x1p-20;
      dest = (favourite + static_cast<std::size_t>(std::pow(size, exponent))) % size;
    }
    if (spread == Spread::kSorted) dest = position * size / count;
    if (spread == Spread::kRound) dest = shuffled[position % size];
    ++position;
    return wraps && draw.OneIn(2) ? dest - size : dest;
  });
}

void FillExact(Draw& draw, Merge merge, Array& array, std::size_t most) {
  array.Fill([&](auto&) { return ExactElement(draw, merge, array.dtype(), most); });
}

void ModelScatter(const Array& input, const Array& index, const Shape& shape, const Array& src,
                  std::size_t axis, const Merging& merging, Array& out) {
  Destinations dests(input, merging);
  ForEachPlace(shape,
               [&](const Place& at) { dests.Write(at, axis, index.Value(at), src.Get(at)); });
  dests.Finish(out);
}

void ModelSlices(const Array& input, const Array& index, const Array& source, std::size_t axis,
                 const Merging& merging, Array& out) {
  Destinations dests(input, merging);
  Place position(1);
  ForEachPlace(source.shape(), [&](const Place& at) {
    position[0] = at.empty() ? 0 : at[axis];
    dests.Write(at, axis, index.Value(position), source.Get(at));
  });
  dests.Finish(out);
}

void ModelPut(const Array& input, const Array& index, const Array& source, const Merging& merging,
              Array& out) {
  Destinations dests(input, merging);
  const auto size = static_cast<Real>(Count(input.shape()));
  const std::vector<std::uint64_t> elements = source.Flat();
  auto element = elements.begin();
  ForEachPlace(index.shape(), [&](const Place& at) {
    const Real position = index.Value(at);
    if (position >= -size && position < size)
      dests.Write(static_cast<std::size_t>(position < 0 ? position + size : position), *element);
    ++element;
  });
  dests.Finish(out);
}

const char* ReduceName(Merge merge) {
  constexpr const char* kNames[] = {"", "sum", "prod", "mean", "amin", "amax"};
  return kNames[static_cast<int>(merge)];
}

::testing::AssertionResult ScattersExactly(const Array& input, const Array& index, const Array& src,
                                           const Merging& merging, Array& out) {
  const Tensor expanded = index.tensor().Expand(src.shape());
  const char* const reduce = ReduceName(merging.merge);
  if (merging.merge == Merge::kReplace) {
    RunPlanned<Scatter>(out.device(), input, expanded, src, 1, out);
  } else {
    RunPlanned<ScatterReduce>(out.device(), input, expanded, src, 1, reduce, merging.include_self,
                              out);
  }
  ModelScatter(input, index, src.shape(), src, 1, merging, out);
  return out.Matches(merging.nans()) << ", in " << reduce << " of " << src.tensor().ToString();
}

bool IsEmulated(Device device) {
  return std::ranges::any_of(Backends(), [&](const BackendInfo& backend) {
    return backend.type == device.type() && backend.devices.front().starts_with("emulated");
  });
}

}  // namespace infini::ops::testing
