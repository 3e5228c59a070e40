#pragma once

// The kernels of sampling, in the order in which they run. The first of a call is launched without
// programmatic dependent launch, so the others may read the call's inputs before their
// `GridDependencySync`.
//
// A kernel that searches runs its code only once, and so pays for every miss of the instruction
// cache. On an H200, code beyond a kernel's first 64 KiB takes twice as long. That is why there are
// several such kernels, why rare cases have their own instantiations, and why loops are not
// unrolled.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "core/dispatch/context.h"
#include "gpu/runtime/faults.h"
#include "math/divider.h"
#include "ops/sampling/engine.h"
#include "ops/sampling/scratch.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {

using namespace math::sampling;

// What a pass of a radix select notes of the keys in its range. All zeros stand for no keys.
struct KeyStats {
  unsigned count;
  // The bits above the token: those of the first key, inverted, and those of the last.
  unsigned inverted_first, last;
};

// What the blocks of a row exchange. `SampleSummarize` clears it.
struct RowExchange {
  unsigned top_k_barrier;
  unsigned top_p_barrier;
  KeyStats stats;
  alignas(8) char message[32];
};

// What the kernels pass on about a row.
struct RowState {
  // The last key that is kept: by a large top-k, or for probabilities by all filters.
  Key bound;
  // The mass and the largest logit: raw ones for logprobs, and filtered ones for probabilities.
  Mass mass;
  float max;
  RowExchange exchange;
};

// The most tokens that a row's lists can name.
constexpr std::int32_t SlotsFor(const base::SamplingProblem& problem) {
  return std::min(problem.bias_width + problem.history_width, +problem.vocabulary);
}

// `SampleEdit` keeps a row's bitmap, its starts and a count for each slot in shared memory.
constexpr std::size_t EditSharedBytes(const base::SamplingProblem& problem) {
  return (problem.groups() * (base::kWordsPerGroup + 1) + SlotsFor(problem)) *
         sizeof(std::uint32_t);
}

struct Arguments {
  // A call's lists are applied in one of two ways: `SampleEdit` stores their edits if the workspace
  // has room for those, and otherwise each pass scans the lists (list_scanner.cuh).
  constexpr bool StoresEdits() const { return edits.bits != nullptr; }
  constexpr bool ScansLists() const { return problem.HasEdits() && !StoresEdits(); }

  constexpr base::LogitEdits Edits(std::int64_t row) const {
    return {edits.bits + row * scratch.groups * base::kWordsPerGroup,
            edits.starts + row * scratch.groups, edits.values + row * SlotsFor(problem)};
  }

  base::SamplingProblem problem;
  base::SamplingScratch scratch;
  base::LogitEdits edits;
  RowState* states;
  // Where the blocks that share a select merge their histograms: as many bins as a row has groups.
  // It is null if none do.
  Mass* merged_bins;
  math::Divider<std::uint32_t> subwarps;  // For each row, in the kernels that read all logits.
  unsigned stream_threads;                // The block size of those kernels.
  base::SamplingData data;
  FaultSink faults;
};

// The blocks that search a row.
struct RowBlocks {
  math::Divider<std::uint32_t> parts;
  unsigned threads;
};

void LaunchEdit(const core::Context& context, const Arguments& arguments, unsigned threads);
void LaunchSummarize(const core::Context& context, const Arguments& arguments);
// `may_list` says whether some row may need a sorted list of its first keys.
void LaunchTopK(const core::Context& context, const Arguments& arguments, RowBlocks blocks,
                bool may_list);
void LaunchRejection(const core::Context& context, const Arguments& arguments, RowBlocks blocks);
// For probabilities, in place of `LaunchRejection`.
void LaunchProbs(const core::Context& context, const Arguments& arguments, RowBlocks blocks);

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
