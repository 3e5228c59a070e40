// The first half of an online softmax: the maximum of each group of tokens, and its mass relative
// to that maximum. A subwarp takes a group, and holds it in registers. This is the only
// kernel that always reads all the logits. It leaves out the masses for a row whose filters make
// them useless, and for logprobs it also summarizes the logits before any filter. It clears what
// the blocks of the later kernels exchange.

#include <cmath>

#include "gpu/primitives/record.cuh"
#include "gpu/sampling/subwarp_groups.cuh"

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
  max = SubwarpReduce(has_nan ? +kNan : +max,
                      [](float a, float b) { return a > b || IsNan(a) ? a : b; });
  Mass mass = 0;
  if (needs_mass) {
    const Weights weights(max, temperature);
#pragma unroll
    for (const float logit : slice.logits) mass += weights(logit);
  }
  return Summarize(max, SubwarpSum(mass));
}

// The threads of a row share its list.
__device__ __forceinline__ void CheckTokens(const Arguments& arguments, const SubwarpGroups& groups,
                                            const base::StridedRows& tokens, std::int32_t width) {
  const std::int32_t vocabulary = arguments.problem.vocabulary;
  std::int64_t bad = 0;
  TokenList(tokens, groups.row(), width)
      .ForEach<kScannedPerThread>(groups.thread(), arguments.subwarps.divisor() * kSubwarpLanes,
                                  [&](std::int32_t /*column*/, std::int64_t entry) {
                                    if (entry < -1 || entry >= vocabulary) bad = entry;
                                  });
  if (bad != 0) RecordFault(arguments.faults, core::Fault::Kind::kIndexOutOfRange, bad, vocabulary);
}

template <bool kScansLists>
__global__ void __launch_bounds__(kMaxSearchThreads, kSearchBlocksPerProcessor)
    SampleSummarize(const TRIOPS_GRID_CONSTANT Arguments arguments) {
  if (!arguments.StoresEdits()) GridDependencySync();  // The next kernel may launch now.
  const base::SamplingProblem& problem = arguments.problem;
  const SubwarpGroups groups(arguments);
  const std::uint32_t row = groups.row();
  const RowReader reader(arguments, row);
  const base::SamplingRequest request = arguments.data.RequestOf(row);
  // The logits can be on their way while `SampleEdit` still runs, or the lists are checked.
  if (problem.HasEdits()) groups.Prefetch(reader);
  if (arguments.StoresEdits()) GridDependencySync();
  if (kScansLists) {
    CheckTokens(arguments, groups, arguments.data.bias_tokens, problem.bias_width);
    CheckTokens(arguments, groups, arguments.data.history, problem.history_width);
  }
  groups.ForEach<kScansLists>(request, [&](std::int32_t group, bool is_spare, const auto& scan) {
    const bool writes = !is_spare && SubwarpLane() == 0;
    const Overlay overlay = reader.LoadOverlay(group);
    Slice slice = reader.LoadRaw(group);
    if (problem.HasLogprobs()) {
      const Summary raw = SummarizeGroup(slice, 1, true);
      if (writes) arguments.scratch.RawSummaries(row)[group] = raw;
    }
    reader.Apply(overlay, slice);
    scan(slice);
    const Summary summary =
        SummarizeGroup(slice, request.temperature, request.NeedsWholeMass(problem.vocabulary));
    if (!writes) return;
    arguments.scratch.Summaries(row)[group] = summary;
    if (group == 0) arguments.states[row].exchange = {};
    if (arguments.merged_bins != nullptr)
      arguments.merged_bins[std::int64_t{row} * arguments.scratch.groups + group] = 0;
  });
}

}  // namespace

void LaunchSummarize(const core::Context& context, const Arguments& arguments) {
  Grid grid = SubwarpGroups::GridFor(arguments);
  grid.enable_pdl = arguments.StoresEdits();
  Launch(context, arguments.ScansLists() ? SampleSummarize<true> : SampleSummarize<false>, grid,
         arguments);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
