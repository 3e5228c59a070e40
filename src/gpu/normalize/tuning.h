#pragma once

// The thresholds of the row kernels. Measured on an H200. Those that set lanes and chunks also
// order the sums, so they may not depend on the card.

#include <cstdint>

#include "gpu/normalize/row_tiling.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::row_tuning {

// A lane of softmax holds 32 elements, which keeps enough bytes in flight while a block waits for
// the others of its row. The norms hold a weight beside each element, and so take half as many.
inline constexpr RowLimits kSoftmaxLimits{.packs = 8, .whole_lanes = 512, .chunked_lanes = 128};
inline constexpr RowLimits kNormLimits{.packs = 4, .whole_lanes = 1024, .chunked_lanes = 256};

// Three blocks of 512 threads leave each 40 registers. Without that limit, the compiler keeps packs
// of a half type widened, and a third fewer bytes are in flight.
inline constexpr int kLeanThreads = 512;
inline constexpr int kLeanBlocks = 3;

// A double takes two registers, and coalesces well enough without packs.
constexpr RowLimits LimitsFor(RowLimits limits, std::size_t element_size) {
  if (element_size < sizeof(double)) return limits;
  return {limits.packs / 2, limits.whole_lanes, limits.chunked_lanes, false};
}

// A short row gets more lanes, up to a warp, until each has at most this many packs. Fewer packs
// would leave too few bytes in flight, and fewer lanes would split cache lines.
inline constexpr int kShortRowPacks = 4;
// Without packs it stops at this many, as instructions are then the limit, and each lane's fixed
// ones should serve more elements. Fewer would split the 32-byte sectors of a half type.
inline constexpr int kMaxSpreadLanes = 16;
// Four lanes read a whole 32-byte sector of a half type, but each should keep two packs.
inline constexpr int kMinPacks = 2;
inline constexpr int kSectorLanes = 4;

// A columnar block takes a warp's worth of rows if it can stay within this many threads. It needs
// this many neighbouring rows to coalesce better than lanes along the row would.
inline constexpr int kMaxColumnarThreads = 512;
inline constexpr std::int64_t kMinColumnarRows = 8;

// A warp merges up to this many partials. That is also the most blocks that wait for each other,
// and covers a vocabulary of a million.
inline constexpr int kMaxMerged = 256;

// Any multiprocessor holds this many blocks of a chunk at once.
inline constexpr int kMinResidentChunks = 4;

// How often a block looks for another's partial, which takes about half a microsecond, before it
// computes that itself. A block that is resident arrives within a few.
inline constexpr int kMaxPolls = 128;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::row_tuning
