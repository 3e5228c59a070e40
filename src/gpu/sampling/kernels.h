#pragma once

// The kernels of sampling, in the order in which they run. The first of a call is launched without
// programmatic dependent launch, so the others may read the call's inputs before their
// `GridDependencySync`.
//
// A kernel that searches runs its code only once, and so pays for every miss of the instruction
// cache. On an H200, code beyond a kernel's first 64 KiB takes twice as long. That is why there are
// two such kernels, and why their loops are not unrolled.

#include <cstdint>

#include "core/dispatch/context.h"
#include "gpu/runtime/faults.h"
#include "math/divider.h"
#include "ops/sampling/engine.h"
#include "ops/sampling/scratch.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {

using namespace math::sampling;

// What the kernels pass on about a row.
struct RowState {
  // The last key that is kept: by a large top-k, or for probabilities by all filters.
  Key bound;
  // The mass and the largest logit: raw ones for logprobs, and filtered ones for probabilities.
  Mass mass;
  float max;
  unsigned arrivals;  // How many of the row's blocks have done their part.
};

struct Arguments {
  base::SamplingProblem problem;
  base::SamplingScratch scratch;
  RowState* states;
  math::Divider<std::uint32_t> teams;  // How many stream a row.
  base::SamplingData data;
  FaultSink faults;
};

// The blocks that search a row.
struct RowBlocks {
  unsigned parts;
  unsigned threads;
};

void LaunchEdit(const core::Context& context, const Arguments& arguments, unsigned threads);
void LaunchSummarize(const core::Context& context, const Arguments& arguments);
void LaunchTopK(const core::Context& context, const Arguments& arguments, unsigned threads);
void LaunchRejection(const core::Context& context, const Arguments& arguments, RowBlocks blocks);
// In place of the last two.
void LaunchProbs(const core::Context& context, const Arguments& arguments, unsigned threads);

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
