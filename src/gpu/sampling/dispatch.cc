#include <algorithm>
#include <bit>

#include "gpu/runtime/device_info.h"
#include "gpu/sampling/kernels.h"
#include "gpu/sampling/sampler.h"
#include "gpu/sampling/tuning.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using namespace sampling;

// Whether some row may need the mass up to a bound, which is the step that blocks can share.
bool MayWeigh(const base::SamplingData& data, std::int32_t vocabulary) {
  return data.top_k || data.numbers.NeedsWeighing(vocabulary) ||
         (!data.numbers.IsListed(vocabulary) && (data.min_p || data.top_p));
}

std::int64_t TeamsFor(const base::SamplingProblem& problem, int multiprocessors) {
  const std::int64_t each =
      problem.rows * problem.groups() / (multiprocessors * kTeamsPerProcessor);
  return math::CeilDiv<std::int64_t>(problem.groups(),
                                     std::clamp<std::int64_t>(each, 1, kMaxGroupsPerTeam));
}

// A row gets a team for each of its groups, as far as the GPU has multiprocessors to spare.
RowBlocks BlocksFor(const base::SamplingProblem& problem, int multiprocessors) {
  const std::int64_t spare = multiprocessors / problem.rows;
  const std::int64_t useful =
      spare > 0 ? std::int64_t{problem.groups()} * kTeamLanes : problem.groups() / kGroupsPerThread;
  const unsigned threads = std::bit_ceil(static_cast<unsigned>(
      std::clamp<std::int64_t>(useful, kMinSearchThreads, kMaxSearchThreads)));
  return {static_cast<unsigned>(std::max<std::int64_t>(std::min(spare, useful / threads), 1)),
          threads};
}

}  // namespace

Sampler::Sampler(const base::SamplingProblem& problem, core::Workspace& workspace)
    : problem_(problem),
      multiprocessors_(DeviceInfo::Current().multiprocessors),
      scratch_(problem, problem.rows, workspace),
      arrivals_(workspace.Reserve<unsigned>(problem.rows)),
      cuts_(workspace.Reserve<RowCut>(problem.HasProbs() ? problem.rows : 0)) {}

void Sampler::Run(const core::Context& context, const base::SamplingData& data) const {
  const Arguments arguments{problem_,
                            data,
                            scratch_.In(context),
                            math::Divider<std::uint32_t>(TeamsFor(problem_, multiprocessors_)),
                            arrivals_.In(context),
                            SinkFor(context)};
  if (problem_.HasEdits()) LaunchEdit(context, arguments);
  LaunchSummarize(context, arguments);
  RowBlocks blocks = BlocksFor(problem_, multiprocessors_);
  if (problem_.HasProbs())
    return LaunchProbs(context, arguments, blocks.threads, cuts_.In(context));
  if (!MayWeigh(data, problem_.vocabulary)) blocks.parts = 1;
  LaunchDraw(context, arguments, blocks);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
