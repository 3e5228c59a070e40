// The first half of an online softmax: the maximum of each group of tokens, and its mass relative
// to that maximum. A team of lanes takes a group, and holds it in registers. This is the only
// kernel of a draw that reads all logits. It leaves out the masses for a row whose filters make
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

// Which summaries a launch writes, and what runs before it.
struct Pass {
  bool is_raw;
  bool is_adjusted;
  bool follows_edit;
};

__global__ void __launch_bounds__(kThreads, 4)
    SampleSummarize(const TRIOPS_GRID_CONSTANT Arguments arguments, const Pass pass) {
  if (!pass.follows_edit) GridDependencySync();
  const TeamShare share(arguments);
  const std::uint32_t row = share.row();
  const RowReader reader(arguments, row, /*is_raw=*/!pass.is_adjusted);
  const base::SamplingRequest request = arguments.data.RequestOf(row);
  if (pass.follows_edit && pass.is_adjusted) {
    // The logits can be on their way meanwhile.
    share.ForEach([&](std::int32_t group, bool /*is_spare*/) { reader.PrefetchGroup(group); });
    GridDependencySync();
  }
  share.ForEach([&](std::int32_t group, bool is_spare) {
    const bool writes = !is_spare && TeamLane() == 0;
    const Overlay overlay = reader.LoadOverlay(group);
    Slice slice = reader.LoadRaw(group);
    if (pass.is_raw) {
      const Summary raw = SummarizeGroup(slice, 1, true);
      if (writes) arguments.scratch.RawSummaries(row)[group] = raw;
    }
    if (!pass.is_adjusted) return;
    reader.Apply(overlay, slice);
    const Summary summary = SummarizeGroup(slice, request.temperature,
                                           request.NeedsWholeMass(arguments.problem.vocabulary));
    if (writes) arguments.scratch.Summaries(row)[group] = summary;
    if (writes && group == 0) arguments.states[row].arrivals = 0;
  });
  // A pass that has no use for the edits must still not end before them.
  if (!pass.is_adjusted && blockIdx.x == gridDim.x - 1) GridDependencySync();
}

}  // namespace

// `SampleEdit` mostly waits for memory, and the raw masses mostly compute. So they run side by
// side, which gains more than the second read of the logits costs.
void LaunchSummarize(const core::Context& context, const Arguments& arguments) {
  const Grid grid = TeamShare::GridFor(arguments);
  const bool has_logprobs = arguments.problem.HasLogprobs();
  if (!arguments.problem.HasEdits())
    return Launch(context, SampleSummarize, grid, arguments, {has_logprobs, true, false});
  if (has_logprobs) Launch(context, SampleSummarize, WithPdl(grid), arguments, {true, false, true});
  Launch(context, SampleSummarize, WithPdl(grid), arguments, {false, true, true});
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
