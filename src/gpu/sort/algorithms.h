#pragma once

// The sorting algorithms, each in the file of its name, and the limits of their kernels.
// dispatch.cc chooses among them.

#include <cstdint>
#include <optional>

#include "gpu/sort/sorter.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

using base::NanPolicy;
using base::SortProblem;
using Data = SortProblem::Data;

// Asks for the element at `rank`, counted from 0, of each sorted row.
struct RankQuery {
  std::int64_t rank;
  NanPolicy nans;
};

// Whether the rows of the input or of the indices are interleaved in memory, as columns are.
inline bool IsColumnar(const SortProblem& problem) {
  return problem.rows.IsColumnar(SortProblem::kInput) ||
         problem.rows.IsColumnar(SortProblem::kIndices);
}

// These take any layout. The sorts write only the first `count` elements of each row.
inline constexpr std::int64_t kMaxBitonicLength = 256;  // Eight items for each lane of a warp.
SortMethod PlanBitonicSort(const SortProblem& problem, std::int64_t count);
SortMethod PlanBitonicKth(const SortProblem& problem, RankQuery query);

// The longest row that a block sorts: 16 items for each of 512 threads, but at most 32 KiB of keys.
constexpr std::int64_t BlockRadixSortCapacity(DataType dtype) {
  return ElementSize(dtype) == 8 ? 4096 : 8192;
}
SortMethod PlanBlockRadixSort(const SortProblem& problem, std::int64_t count);

// All operands must have steps of 1, and the padded tiles of all rows must fit 32-bit offsets.
inline constexpr std::int64_t kMaxMergeTile = 4096;
SortMethod PlanMergeSort(const SortProblem& problem, core::Workspace& workspace);

// In Onesweep's look-back a count shares its word with two flag bits, which leaves it 30 bits where
// `Fits32Bits` allows 31.
inline bool OnesweepCountsFit32Bits(std::int64_t length) { return core::Fits32Bits(2 * length); }

// A word of the workspace that earlier kernels set: see `IsStopped`.
using ProceedFlag = core::Workspace::Part<std::uint64_t>;

// All operands must have steps of 1. If `proceed` is given and that word is 0, the kernels return
// at once and leave the outputs alone. A sort in place must not have one. If the values are wanted
// and `OnesweepCountsFit32Bits`, a call may leave out the indices.
SortMethod PlanOnesweep(const SortProblem& problem, core::Workspace& workspace,
                        std::optional<ProceedFlag> proceed = std::nullopt);

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
