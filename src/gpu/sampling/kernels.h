#pragma once

// The kernels of sampling, in the order in which they run. The first of a call is launched without
// programmatic dependent launch, so the others may read the call's inputs before their
// `GridDependencySync`.

#include <cstdint>

#include "core/dispatch/context.h"
#include "gpu/runtime/faults.h"
#include "math/divider.h"
#include "ops/sampling/engine.h"
#include "ops/sampling/scratch.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {

using namespace math::sampling;

struct Arguments {
  base::SamplingProblem problem;
  base::SamplingData data;
  base::SamplingScratch scratch;
  math::Divider<std::uint32_t> teams;  // How many stream a row.
  unsigned* arrivals;                  // For each row, how many of its blocks have done their part.
  FaultSink faults;
};

// The blocks that search a row.
struct RowBlocks {
  unsigned parts;
  unsigned threads;
};

// What turns a row's logits into its probabilities.
struct RowCut {
  Cut cut;
  Weights weights;
  float inverse_total;
};

void LaunchEdit(const core::Context& context, const Arguments& arguments);
void LaunchSummarize(const core::Context& context, const Arguments& arguments);
// One of these two follows.
void LaunchDraw(const core::Context& context, const Arguments& arguments, RowBlocks blocks);
void LaunchProbs(const core::Context& context, const Arguments& arguments, unsigned threads,
                 RowCut* cuts);

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
