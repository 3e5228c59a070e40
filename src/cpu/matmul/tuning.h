#pragma once

// Thresholds of the CPU's products, measured on a Xeon with AVX-512 and an EPYC with AVX2. Those of
// methods, of K and of split-K decide the order of sums, so none may depend on the machine.

#include <cstdint>

#include "cpu/runtime/parallel.h"

namespace infini::ops::inline triops_abi::cpu::matmul {

// OpenBLAS takes floats unless M and N are both small, or one of M, N and K is thin. A thin product
// is bound by memory, so the packing that OpenBLAS does first is pure loss.
inline constexpr std::int64_t kMaxSmallSide = 32;
inline constexpr std::int64_t kMaxThinSide = 8;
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
// The largest side of OpenBLAS's tiles if they pass through scratch memory, and if they do not.
inline constexpr std::int64_t kStagedSide = 768;
inline constexpr std::int64_t kDirectSide = std::int64_t{1} << 30;
// OpenBLAS's tiles and splits are multiples of this, a vector of floats in AVX-512.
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

// A core does about this many multiplications of floats in the time that it moves a byte.
inline constexpr double kMultipliesPerByte = 8;

}  // namespace infini::ops::inline triops_abi::cpu::matmul
