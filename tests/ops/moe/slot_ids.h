#pragma once

#include <cstddef>
#include <cstdint>

#include "support/fixture.h"

namespace infini::ops::testing {

// Ids below `limit` or -1: spread evenly, all the same, or mostly -1.
inline Array DrawIds(Draw& draw, const Shape& shape, std::size_t limit) {
  Array ids = draw.Output(draw.Of({DataType::kInt32, DataType::kInt64}), shape);
  const std::size_t used = draw.OneIn(4) ? 1 : limit;
  const std::size_t percent_left_out = limit == 0 ? 100 : draw.Of({0, 0, 10, 90});
  const Draw::Unguided unguided(draw);
  ids.Fill([&](const Place&) {
    const bool is_left_out = draw.Below(100) < percent_left_out;
    return Encode(is_left_out ? -1 : static_cast<Real>(limit - 1 - draw.Below(used)), ids.dtype());
  });
  return ids;
}

}  // namespace infini::ops::testing
