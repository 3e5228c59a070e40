#pragma once

// Thresholds of the GPU's products, measured on an H100 SXM. Methods and splits sum in different
// orders, so these are the same on every card.

#include <cstddef>
#include <cstdint>

#include "gpu/matmul/kernels.h"
#include "gpu/runtime/device_info.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul {

// With K, or both M and N, at most this, the vendor's smallest tile would be mostly padding.
inline constexpr std::int64_t kMaxThinSide = 8;

// The skinny GEMM takes up to this many rows. With more, the library's wider tiles are faster.
inline constexpr std::int64_t kMaxSkinnyRows = 8;
inline constexpr std::int64_t kMaxSkinnyRowsOfHalves = 16;
// For a float32 `a` and a half `b`, the library would need a converted copy of `b`.
inline constexpr std::int64_t kMaxSkinnyRowsOfMixedTypes = 32;
// A column of `b` with fewer bytes would leave most of a stage empty.
inline constexpr std::int64_t kMinSkinnyBytes = 512;
// With shorter columns and a large N, the library is up to 40% faster. The skinny GEMM then runs
// only where a row's bits must not depend on M.
inline constexpr std::int64_t kMinFastSkinnyBytes = 2048;
// The skinny GEMM splits K only within a block, so it needs this N to fill the GPU. With a smaller
// N, it is fast enough only for columns of up to this many bytes.
inline constexpr std::int64_t kMinSkinnyN = 2048;
inline constexpr std::int64_t kMaxNarrowBytes = 10 << 10;
// A narrower tile would spend more time on barriers and on `a` than on `b`.
inline constexpr std::int64_t kMinSkinnyWidth = 8;
// With this many stages a block has 64 KiB of `b` in flight, and a multiprocessor to itself.
inline constexpr int kSkinnyStages = 5;
// Misaligned halves have only one stage in flight, so this many blocks share a multiprocessor.
inline constexpr int kMisalignedSkinnyBlocks = 2;
// The cache lines that a block prefetches of each column: 4 MiB for the GPU.
inline constexpr unsigned kPrefetchedLines = 8;

// Rows with fewer bytes along K are too short for a group of GEMV lanes.
inline constexpr std::int64_t kMinGemvBytes = 48;
// This many GEMV threads saturate memory, and are all resident at once.
inline constexpr std::int64_t kGemvThreads = kReferenceBusyThreads / 4;
// A row gets more than a warp if each lane would otherwise loop more often than this.
inline constexpr std::int64_t kGemvIterationsPerLane = 8;
// The weight for `IsSmallCall`, in which the shorter code of `GemvStrided` finishes first.
inline constexpr int kGemvSmallCallWeight = 32;

// The GEMV also takes tiny products whose K is more than the two steps that a register tile loads
// at once. These are the weights for `IsSmallCall` of M N K, and for independent rows of N K.
inline constexpr std::int64_t kMinTinyK = 2 * kThreadTile + 1;
inline constexpr int kTinyProductWeight = 16;
inline constexpr int kTinyWeightsWeight = 64;

// gemm_small.cu pads its matrices to 32 x 32, and beats register tiles once M N K reaches the cube
// of this side. The constant holds if the padded batch is a small call, and else the function.
inline constexpr std::int64_t kMinSmallGemmSide = 12;
constexpr std::int64_t MinSmallGemmSide(std::size_t element_size, bool lacks_packs) {
  if (element_size == 8) return 20;
  return element_size == 4 || lacks_packs ? 24 : 16;
}

// Beyond this K, reusing operands from shared memory beats rereading them from the cache.
inline constexpr std::int64_t kMaxRegisterTileK = 32;
// Smaller matrices, and small calls by this weight, get tiles of 1 x 4 and thus more threads.
inline constexpr std::int64_t kMinSideForSquareTile = 2 * kThreadTile;
inline constexpr int kRegisterTileSmallCallWeight = 8;
// A small call prefetches if K has more steps than the two whose loads are in flight together. On
// an H200, it takes up to 30% longer without.
inline constexpr std::int64_t kMinPrefetchedK = 2 * kThreadTile + 1;

// Shared memory for the tiles of `a` and `b`: enough loads in flight, and 8 resident blocks.
inline constexpr std::int64_t kTileBudgetBytes = 20 << 10;
// A tile spans at least a cache line of a long K.
inline constexpr std::int64_t kMinTileKBytes = 128;
// The rows of threads in a block. With a thin K, long rows of `out` matter more than a square tile.
inline constexpr std::int64_t kThreadRows = 8;
inline constexpr std::int64_t kThinThreadRows = 2;
// A tile of many matrices has a multiple of this many, so that the next one starts aligned.
inline constexpr std::int64_t kBatchGranule = 8;
// A slice of K has this many steps or more, to repay the shuffles that add the slices.
inline constexpr std::int64_t kMinSliceK = 8;

// The shared-memory GEMM splits K until it has about this many blocks.
inline constexpr std::int64_t kSplitKBlocks = kReferenceBusyThreads / kTileThreads;
// A shorter split would not repay the second kernel.
inline constexpr std::int64_t kMinIterationsPerSplit = 2;
// That kernel adds about this many partial sums in each lane.
inline constexpr std::int64_t kPartialsPerLane = 4;

// The tile of a block in the grouped GEMM, and that of each warp. Its pipeline has `kStages` stages
// of `kPacks` packs along K.
template <int kM, int kN, int kWarpM, int kWarpN, int kStagePacks, int kStageCount>
struct GroupedTile {
  static constexpr int kRows = kM, kColumns = kN;
  static constexpr int kWarpRows = kWarpM, kWarpColumns = kWarpN;
  static constexpr int kPacks = kStagePacks, kStages = kStageCount;
  static constexpr unsigned kThreads = kM / kWarpM * (kN / kWarpN) * 32;
};
// The small tile is bound by memory: it is narrow, so that a few segments fill the GPU, and has
// 32 KiB of `b` in flight. The large one is bound by the matrix unit, and is for halves only.
using SmallGroupedTile = GroupedTile<16, 64, 16, 16, 16, 3>;
using MediumGroupedTile = GroupedTile<64, 128, 64, 32, 8, 3>;
using LargeGroupedTile = GroupedTile<128, 128, 64, 64, 8, 3>;
// They are picked by the mean number of rows in a segment.
inline constexpr std::int64_t kMaxSmallGroupRows = 12;
inline constexpr std::int64_t kMinLargeGroupRows = 96;
// This many tiles of rows run at about the same time, and share their reads of `b` in L2.
inline constexpr unsigned kGroupedBandTiles = 8;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul
