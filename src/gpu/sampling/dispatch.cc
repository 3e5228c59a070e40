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
  if (data.numbers.IsListed(vocabulary)) return false;
  return data.numbers.NeedsWeighing(vocabulary) || data.min_p || data.top_k || data.top_p;
}

unsigned EditThreadsFor(const base::SamplingProblem& problem) {
  const auto items = static_cast<unsigned>(
      std::max({problem.bias_width, problem.history_width, problem.groups()}));
  return std::bit_ceil(std::clamp(items, kMinSearchThreads, kMaxEditThreads));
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
      states_(workspace.Reserve<RowState>(problem.rows)) {}

void Sampler::Run(const core::Context& context, const base::SamplingData& data) const {
  const Arguments arguments{problem_,
                            scratch_.In(context),
                            states_.In(context),
                            math::Divider<std::uint32_t>(TeamsFor(problem_, multiprocessors_)),
                            data,
                            SinkFor(context)};
  if (problem_.HasEdits()) LaunchEdit(context, arguments, EditThreadsFor(problem_));
  LaunchSummarize(context, arguments);
  RowBlocks blocks = BlocksFor(problem_, multiprocessors_);
  if (problem_.HasProbs()) return LaunchProbs(context, arguments, blocks.threads);

  // The numbers on the host often show that no row needs one of the kernels.
  const std::int32_t vocabulary = problem_.vocabulary;
  const bool may_have_k = data.top_k || data.temperature || data.numbers.KeptCount(vocabulary) > 0;
  if (may_have_k || problem_.HasLogprobs()) LaunchTopK(context, arguments, blocks.threads);
  if (data.numbers.IsListed(vocabulary) && !problem_.HasLogprobs()) return;
  if (!MayWeigh(data, vocabulary)) blocks.parts = 1;
  LaunchRejection(context, arguments, blocks);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
