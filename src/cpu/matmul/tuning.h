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
// It has no split-K, so it needs this N to occupy the threads, and this K to repay its horizontal
// sums. Independent rows take it regardless.
inline constexpr std::int64_t kMinSkinnyN = 256;
inline constexpr std::int64_t kMinSkinnyK = 128;
// Up to this N, the register-tile GEMM would leave most vector lanes empty.
inline constexpr std::int64_t kMaxNarrowN = 4;
// The K from which GEMV repays its horizontal sums: in general, for `kManyDots` or more contiguous
// rows, and where neither M nor N is 1.
inline constexpr std::int64_t kMinGemvK = 16;
inline constexpr std::int64_t kManyDots = 16;
inline constexpr std::int64_t kMinGemvKOfManyDots = 4;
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
// The largest tiles of the skinny GEMM and of AMX. Their parts of `a` and `out` stay in L2.
inline constexpr std::int64_t kSkinnyTileM = 48;
inline constexpr std::int64_t kSkinnyTileN = 512;
inline constexpr std::int64_t kSkinnyTileK = 2048;
inline constexpr std::int64_t kAmxTileM = 256;
inline constexpr std::int64_t kAmxTileN = 512;
inline constexpr std::int64_t kAmxTileK = 1024;
// The largest side of OpenBLAS's tiles if they pass through scratch memory, and if they do not.
inline constexpr std::int64_t kStagedSide = 768;
inline constexpr std::int64_t kDirectSide = std::int64_t{1} << 30;
// The tiles and splits of OpenBLAS and AMX are multiples of this, a vector of floats in AVX-512.
inline constexpr std::int64_t kBlasGranule = 16;
// Packing one row or column of a tile costs OpenBLAS as much as computing this many.
inline constexpr double kPackingCost = 32;

// Split-K stops at this many tasks, which is enough for a large machine.
inline constexpr std::int64_t kWantedTasks = 128;
// A split must be this long to repay writing and reading its partial sums.
inline constexpr std::int64_t kMinSplitK = 128;
inline constexpr std::int64_t kMinTilesPerSplit = 2;
inline constexpr std::int64_t kMinBlasSplitK = 2048;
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
