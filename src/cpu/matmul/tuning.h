#pragma once

// Thresholds of the CPU's products, measured on a Xeon with AVX-512 and an EPYC with AVX2. Those of
// methods, of K and of split-K decide the order of sums, so none may depend on the machine's size.

#include <cstdint>

#include "cpu/runtime/parallel.h"

namespace infini::ops::inline triops_abi::cpu::matmul {

// OpenBLAS takes floats unless M and N are both small, or one of M, N and K is thin. A thin product
// is bound by memory, so the packing that OpenBLAS does first is pure loss.
inline constexpr std::int64_t kMaxSmallSide = 32;
inline constexpr std::int64_t kMaxThinSide = 8;
// Up to this M, the skinny GEMM beats OpenBLAS, which first packs `b`, and for halves converts it.
inline constexpr std::int64_t kMaxSkinnyRows = 64;
inline constexpr std::int64_t kMaxSkinnyRowsOfHalves = 128;
// It needs this N to occupy the threads, and this K to repay its horizontal sums. Independent rows
// take it regardless, and with a smaller N split K.
inline constexpr std::int64_t kMinSkinnyN = 256;
inline constexpr std::int64_t kMinSkinnyK = 128;
// With shorter rows of sums, or a `b` that lies along N, independent rows take the register-tile
// GEMM: horizontal sums, or transposing `b`, would be most of the work.
inline constexpr std::int64_t kMinSkinnyRowBytes = 64;
// Up to this N, the register-tile GEMM would leave most vector lanes empty.
inline constexpr std::int64_t kMaxNarrowN = 4;
// The K from which GEMV repays its horizontal sums: in general, for `kManyDots` or more contiguous
// rows, and where neither M nor N is 1.
inline constexpr std::int64_t kMinGemvK = 16;
inline constexpr std::int64_t kManyDots = 16;
inline constexpr std::int64_t kMinGemvKOfManyDots = 2;
inline constexpr std::int64_t kMinGemvKOfSeveralVectors = 128;
// GEMV uses 16-byte vectors for rows up to this size, as their horizontal sum is shorter. On an
// EPYC, rows of four floats take 36% longer in wide vectors.
inline constexpr std::int64_t kMaxNarrowDotBytes = 32;
// Shorter rows are prefetched as one stream, `kRowsAhead` rows ahead.
inline constexpr std::int64_t kMinLongDot = 256;
inline constexpr std::int64_t kRowsAhead = 8;

// The elements of one operand in a tile, which must stay in L2, and in a tile of small matrices.
inline constexpr std::int64_t kTileElements = 16384;
inline constexpr std::int64_t kBatchElements = 4096;
// The largest tiles of GEMV, of a single dot product, and of the register-tile GEMM.
inline constexpr std::int64_t kGemvTileElements = 2 * kTileElements;
inline constexpr std::int64_t kGemvTileK = kTileElements / kMaxThinSide;
inline constexpr std::int64_t kDotTileK = kTileElements / 4;
inline constexpr std::int64_t kGemmTileK = 512;
inline constexpr std::int64_t kGemmTileN = 128;
// A thin GEMM reuses little, and streams rows at least this long instead.
inline constexpr std::int64_t kThinGemmTileN = 1024;
// The register-tile GEMM's largest tile for independent rows. If it transposes `b`, that stays in
// L1, and is an odd number of granules wide, so that its rows fall into different sets of the
// cache.
inline constexpr std::int64_t kIndependentTileN = 512;
inline constexpr std::int64_t kIndependentTileK = 128;
inline constexpr std::int64_t kTransposedTileBytes = 24 << 10;
inline constexpr std::int64_t kTransposedGranule = 64;
inline constexpr std::int64_t kMaxTransposedGranules = 15;
// The largest tiles of the skinny GEMM and of AMX. Their parts of `a` and `out` stay in L2.
inline constexpr std::int64_t kSkinnyTileM = 48;
inline constexpr std::int64_t kSkinnyTileN = 512;
inline constexpr std::int64_t kSkinnyTileK = 2048;
inline constexpr std::int64_t kSkinnyByRowsTileN = 2048;
inline constexpr std::int64_t kSkinnyByRowsTileK = 128;
inline constexpr std::int64_t kAmxTileM = 256;
inline constexpr std::int64_t kAmxTileN = 512;
inline constexpr std::int64_t kAmxTileK = 1024;
// For a `b` that is contiguous along N, the skinny GEMM keeps this many sums in L1.
inline constexpr std::int64_t kSkinnyByRowsSums = 4096;
// With fewer rows AMX waits for `b`, so two bands of them would take twice as long as one.
inline constexpr std::int64_t kMinAmxBandRows = 64;
// A tile is converted row by row if its rows are contiguous and this long.
inline constexpr std::int64_t kMinConvertedRow = 64;
// The largest side of OpenBLAS's tiles if they pass through scratch memory, and if they do not.
inline constexpr std::int64_t kStagedSide = 768;
inline constexpr std::int64_t kDirectSide = std::int64_t{1} << 30;
// The tiles and splits of OpenBLAS and AMX are multiples of this, a vector of floats in AVX-512.
inline constexpr std::int64_t kBlasGranule = 16;
// Packing one row or column of a tile costs OpenBLAS as much as computing this many.
inline constexpr double kPackingCost = 32;

// Split-K stops at this many tasks, which is enough for a large machine.
inline constexpr std::int64_t kWantedTasks = 128;
// Each task of independent rows has all of M, so fewer keep the partial sums small.
inline constexpr std::int64_t kWantedIndependentTasks = 32;
// A split must be this long to repay writing and reading its partial sums.
inline constexpr std::int64_t kMinSplitK = 128;
inline constexpr std::int64_t kMinTilesPerSplit = 2;
inline constexpr std::int64_t kMinBlasSplitK = 2048;
inline constexpr std::int64_t kMinSkinnySplitK = 16384;
// Bounds the workspace for OpenBLAS's partial sums, in elements.
inline constexpr std::int64_t kMaxBlasPartials = kWantedTasks * kTileElements / 2;
// Fewer partial sums than this are added by one thread.
inline constexpr std::int64_t kMinThreadedPartials = kBytesPerThread / 4;

// Weights come from memory and not from a cache, so this much less of them is worth a thread.
inline constexpr double kWeightTrafficFactor = 4;
// A grouped product has this many tasks for each thread, which evens out their sizes.
inline constexpr std::int64_t kGroupedTasksPerThread = 8;

// A core does about this many multiplications of floats in the time that it moves a byte.
inline constexpr double kMultipliesPerByte = 8;

}  // namespace infini::ops::inline triops_abi::cpu::matmul
