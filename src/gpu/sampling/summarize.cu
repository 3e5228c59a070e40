// The first half of an online softmax: the maximum of each group of tokens, and its mass relative
// to that maximum. A team of lanes takes a group, and holds it in registers. This is the only
// kernel that always reads all the logits. It leaves out the masses for a row whose filters make
// them useless, and for logprobs it also summarizes the logits before any filter.

#include <cmath>

#include "gpu/sampling/row_reader.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {
namespace {

__device__ __forceinline__ Summary SummarizeGroup(const Slice& slice, float temperature,
                                                  bool needs_mass) {
  float max = -kInfinity;
  bool has_nan = false;
#pragma unroll
  for (const float logit : slice.logits) {
    max = std::fmax(max, logit);
    has_nan |= IsNan(logit);
  }
  max = TeamReduce(has_nan ? +kNan : +max,
                   [](float a, float b) { return a > b || IsNan(a) ? a : b; });
  Mass mass = 0;
  if (needs_mass) {
    const Weights weights(max, temperature);
#pragma unroll
    for (const float logit : slice.logits) mass += weights(logit);
  }
  return Summarize(max, TeamSum(mass));
}

__global__ void __launch_bounds__(kThreads, 4)
    SampleSummarize(const TRIOPS_GRID_CONSTANT Arguments arguments) {
  if (!arguments.problem.HasEdits()) GridDependencySync();  // The next kernel may launch now.
  const TeamShare share(arguments);
  const std::uint32_t row = share.row();
  const RowReader reader(arguments, row);
  const base::SamplingRequest request = arguments.data.RequestOf(row);
  // The logits can be on their way while `SampleEdit` still runs.
  if (arguments.problem.HasEdits()) {
    share.ForEach([&](std::int32_t group, bool /*is_spare*/) {
      reader.PrefetchAt(group * kGroupSize + static_cast<int>(TeamLane()) * Slice::kSize);
    });
    GridDependencySync();
  }
  share.ForEach([&](std::int32_t group, bool is_spare) {
    const bool writes = !is_spare && TeamLane() == 0;
    const Overlay overlay = reader.LoadOverlay(group);
    Slice slice = reader.LoadRaw(group);
    if (arguments.problem.HasLogprobs()) {
      const Summary raw = SummarizeGroup(slice, 1, true);
      if (writes) arguments.scratch.RawSummaries(row)[group] = raw;
    }
    reader.Apply(overlay, slice);
    const Summary summary = SummarizeGroup(slice, request.temperature,
                                           request.NeedsWholeMass(arguments.problem.vocabulary));
    if (writes) arguments.scratch.Summaries(row)[group] = summary;
    if (writes && group == 0) arguments.states[row].arrivals = 0;
  });
}

}  // namespace

void LaunchSummarize(const core::Context& context, const Arguments& arguments) {
  Grid grid = TeamShare::GridFor(arguments);
  grid.enable_pdl = arguments.problem.HasEdits();
  Launch(context, SampleSummarize, grid, arguments);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
