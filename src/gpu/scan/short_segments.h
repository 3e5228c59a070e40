#pragma once

#include <cstdint>
#include <optional>

#include "gpu/primitives/offset_calculator.h"
#include "infini/ops/tensor.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// The plan of register_scan.cuh.
struct ShortSegments {
  static constexpr unsigned kMaxLanes = 512;
  // The most elements of a lane. Their code is unrolled, so it is fewer where each takes much code.
  static constexpr int kMaxItems = 16;
  static constexpr int kMaxCostlyItems = 4;

  // Empty unless the call is small and its segments are short. `max_items` is one of the above.
  static std::optional<ShortSegments> Plan(const Tensor& input, std::int64_t dim, const Tensor& out,
                                           int max_items);

  unsigned count;
  unsigned lane_bits;  // 2^`lane_bits` lanes share a segment.
  int length;
  int items;  // Elements for each lane.
  int input_step, out_step;
  OffsetCalculator<Index32, 2> starts;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
