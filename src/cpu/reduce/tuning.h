#pragma once

// The thresholds of the reductions. Those of runs and tasks also set how float sums round.
// Measured on a Xeon with AVX-512 and an EPYC with AVX2.

#include <cstdint>

namespace infini::ops::inline triops_abi::cpu {

// With fewer columns, or shorter rows, starting and ending the vector loops is most of the work.
constexpr std::int64_t kMinColumns = 8;
constexpr std::int64_t kMinRowLength = 32;

// The elements of one run. An accumulator adds at most 32 floats in sequence, which keeps sums
// accurate: a row has 32 accumulators. Integers are exact, but a column's offsets must fit 7 bits.
constexpr std::int64_t kFloatRowRun = 1024;
constexpr std::int64_t kFloatColumnRun = 16;
constexpr std::int64_t kExactRowRun = 4096;
constexpr std::int64_t kExactColumnRun = 128;

// A task merges about this many runs in sequence, and a tree merges the tasks. So that tasks do not
// get too small, a short run counts as 4 rows of a column, or as a quarter of a row's full run.
constexpr std::int64_t kRunsPerTask = 16;
constexpr std::int64_t kMinCountedRows = 4;
constexpr std::int64_t kMaxRunShrink = 4;
// A task reads about this much input, to repay finding its outputs.
constexpr std::int64_t kTaskBytes = 64 << 10;
// Columns are split until this many tasks balance the threads, but not below `kMinSplitRows`.
constexpr std::int64_t kWantedTasks = 64;
constexpr std::int64_t kMinSplitRows = 64;
// Writing an output costs about as much as reading this much input.
constexpr std::int64_t kOutputCostBytes = 8;

// A sum down columns adds this many rows to an accumulator before it stores that again.
constexpr int kSummedRows = 4;

// Strided elements are packed into a buffer that fits the L1 cache.
constexpr std::int64_t kStagedBytes = 16 << 10;
// The loops prefetch a strip at a time, since a whole row at once would stall the arithmetic.
constexpr int kColumnStripBytes = 512;
constexpr int kRowStripBytes = 1024;

}  // namespace infini::ops::inline triops_abi::cpu
