#pragma once

#include <bit>
#include <cstdint>

#include "gpu/primitives/warp.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// As `base::PartitionPoint` from 0 to `count`, by a 32-ary search in which each lane of a warp
// makes one probe, so a million entries take 4 dependent loads and not 20. All lanes of the
// physical warp must call it, with the same `count`.
template <class Predicate>
__device__ std::int64_t WarpPartitionPoint(std::int64_t count, const Predicate& is_before) {
  constexpr int kLaneBits = std::countr_zero(kLogicalWarp);
  int shift = 0;
  while (count >> shift > kLogicalWarp - 1) shift += kLaneBits;
  std::int64_t point = 0;
  for (; shift >= 0; shift -= kLaneBits) {
    const std::int64_t probe = point + (std::int64_t{LaneId() + 1} << shift) - 1;
    point += std::int64_t{__popc(OwnWarpBits(Ballot(probe < count && is_before(probe))))} << shift;
  }
  return point;
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
