#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "support/draw.h"

namespace infini::ops::testing {

// `count` lengths that add up to `total`: evenly spread, or a few huge ones among tiny ones.
inline std::vector<std::size_t> DrawLengths(Draw& draw, std::size_t count, std::size_t total) {
  const Draw::Unguided unguided(draw);
  std::vector<std::size_t> lengths(count);
  const std::size_t step = draw.OneIn(2) ? 1 : total / 3 + 1;
  while (count > 0 && total > 0) {
    const std::size_t more = std::min(total, draw.OneIn(count) ? step : 1);
    lengths[draw.Below(count)] += more;
    total -= more;
  }
  return lengths;
}

inline DataType DrawFloatType(Draw& draw) {
  return draw.Of({DataType::kFloat16, DataType::kBFloat16, DataType::kFloat32, DataType::kFloat64});
}

// Integers in row-major order, as int32 or int64 in any layout.
inline Array DrawIntegers(Draw& draw, const Shape& shape, const std::vector<std::size_t>& values) {
  Array array = draw.Output(draw.Of({DataType::kInt32, DataType::kInt64}), shape);
  auto next = values.begin();
  array.Fill([&](const Place&) { return *next++; });
  return array;
}

// Floats of which every sum and product is exact, in whichever order.
inline Array DrawExactFloats(Draw& draw, DataType dtype, const Shape& shape) {
  Array array = draw.Output(dtype, shape);
  const Draw::Unguided unguided(draw);
  array.Fill([&](const Place&) { return Encode(draw.Of<Real>({1, -1, 2, -2, 0.5, -0.5}), dtype); });
  return array;
}

}  // namespace infini::ops::testing
