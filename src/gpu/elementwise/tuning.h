#pragma once

// The thresholds of the GPU's map engine. Measured on an H100 SXM.

#include <cstdint>

#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::map_tuning {

// Small calls take the strided kernel, whose short code starts soonest. Each weight divides the
// limit of `core::IsSmallCall`: the transposing kernel on tiles of at least `kFullTileSide`, and
// the row kernel on expensive functors, repay their slower start at fewer elements.
inline constexpr std::int64_t kFullTileSide = 32;
inline constexpr int kTransposedWeight = 8;
inline constexpr int kExpensiveWeight = 4;
// Below this weight's limit, the contiguous kernel takes only whole packs: fetching the code for a
// partial pack would delay the call.
inline constexpr int kPartialPackWeight = 16;

// With a shorter side most threads of a tile would idle, and the cache transposes well enough.
inline constexpr std::int64_t kMinTileSide = 16;

// A misaligned row needs this many packs, or else its ends, which go element by element, would be
// most of the work.
inline constexpr int kMinRaggedRowPacks = 8;

// How many bytes of its widest operand a thread of the row kernel has in flight.
inline constexpr int kBytesPerThread = 64;

// Only the last blocks of a grid trigger the next launch (see `GridDependencySync`). A block that
// does so starts more slowly, which matters in these kernels, whose blocks are so brief.
inline constexpr unsigned kPdlTriggerBlocks = 256;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::map_tuning
