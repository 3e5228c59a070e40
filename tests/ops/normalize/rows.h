#pragma once

// Rows of an `Array`, and their comparison with true values.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <random>
#include <vector>

#include "support/fixture.h"
#include "support/scales.h"

namespace infini::ops::testing {

// The places of each row, where a row spans `axes`.
inline std::vector<std::vector<Place>> RowsOf(const Shape& shape,
                                              const std::vector<std::size_t>& axes) {
  Shape starts = shape;
  Shape span(shape.size(), 1);
  for (const std::size_t axis : axes) std::swap(starts[axis], span[axis]);
  std::vector<std::vector<Place>> rows;
  ForEachPlace(starts, [&](const Place& start) {
    std::vector<Place>& row = rows.emplace_back();
    ForEachPlace(span, [&](const Place& within) {
      Place& place = row.emplace_back(start);
      for (const std::size_t axis : axes) place[axis] = within[axis];
    });
  });
  return rows;
}

inline void FillNormally(Array& array, std::uint64_t seed, Real mean = 0, Real spread = 1) {
  std::mt19937_64 engine(seed);
  std::normal_distribution<double> normal;
  array.Fill([&](const Place&) { return Encode(mean + spread * normal(engine), array.dtype()); });
}

// Holds the elements of a result to their true values, and reports the first that is wrong.
class ResultCheck {
 public:
  explicit ResultCheck(Array& out) : out_(out.Fetch()), format_(FormatOf(out.dtype())) {}
  ResultCheck(const ResultCheck&) = delete;
  ResultCheck& operator=(const ResultCheck&) = delete;
  ~ResultCheck() { EXPECT_TRUE(out_.Matches()); }

  // Beside its one rounding, the element may be off by `steps` of the compute type at `size`.
  void Expect(const Place& place, Real want, Real steps, Real size) {
    const Real got = out_.Value(place);
    const Real step = format_.dtype == DataType::kFloat64 ? 0x1p-52L : 0x1p-23L;
    const Real tolerance = format_.Epsilon() / 2 * std::fabs(want) + steps * step * size;
    const bool is_right = std::isnan(want) ? std::isnan(got)
                          : std::isinf(want)
                              ? got == want
                              : format_.IsNear(got, want, tolerance + format_.Smallest());
    if (is_right || std::exchange(has_failed_, true)) return;
    ADD_FAILURE() << got << " at " << ::testing::PrintToString(place) << " of "
                  << out_.tensor().ToString() << " is off " << want << " by " << got - want;
  }

 private:
  Array& out_;
  const Format& format_;
  bool has_failed_ = false;
};

}  // namespace infini::ops::testing
