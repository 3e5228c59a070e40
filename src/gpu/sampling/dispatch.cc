#include <algorithm>
#include <bit>

#include "gpu/runtime/device_info.h"
#include "gpu/sampling/kernels.h"
#include "gpu/sampling/sampler.h"
#include "gpu/sampling/tuning.h"
#include "gpu/tuning.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using namespace sampling;

// What some row of a call may need. The numbers on the host often rule a step out.
struct Steps {
  Steps(const base::SamplingProblem& problem, const base::SamplingData& data) {
    const base::SamplingRequest& numbers = data.numbers;
    const std::int32_t vocabulary = problem.vocabulary;
    const bool are_all_listed = !problem.HasProbs() && numbers.IsListed(vocabulary);
    const bool may_have_k = data.top_k || numbers.KeptCount(vocabulary) > 0;
    lists = problem.HasLogprobs() || are_all_listed ||
            (!problem.HasProbs() && (data.top_k || data.temperature));
    runs_top_k = may_have_k || data.temperature || problem.HasLogprobs();
    runs_rejection = !are_all_listed || problem.HasLogprobs();
    selects_k = may_have_k && !are_all_listed;
    const bool may_have_p = data.top_p || numbers.top_p < 1;
    selects_p = may_have_p && problem.HasProbs();
    weighs = !are_all_listed && (may_have_k || may_have_p || data.min_p || numbers.min_p > 0);
  }

  bool lists, runs_top_k, runs_rejection;
  // The passes that several blocks of a row can share.
  bool selects_k, selects_p, weighs;
};

// A block with a subwarp for each of `groups`, within the limits.
unsigned BlockFor(std::int64_t groups) {
  return std::bit_ceil(static_cast<unsigned>(
      std::clamp<std::int64_t>(groups * kSubwarpLanes, kMinSearchThreads, kMaxSearchThreads)));
}

unsigned EditThreadsFor(const base::SamplingProblem& problem) {
  const auto items = static_cast<unsigned>(
      std::max({problem.bias_width, problem.history_width, problem.groups()}));
  return std::bit_ceil(std::clamp(items, kMinSearchThreads, kMaxEditThreads));
}

// The subwarps of each row. A block that scans the lists does so once for each group that its
// subwarps take, so it is as large as possible. All its subwarps must be in one row.
std::int64_t SubwarpsFor(const base::SamplingProblem& problem, bool scans_lists,
                         int multiprocessors) {
  const std::int64_t each =
      problem.rows * problem.groups() / (multiprocessors * kSubwarpsPerProcessor);
  const std::int64_t multiple = scans_lists ? BlockFor(problem.groups()) / kSubwarpLanes : 1;
  return multiple *
         math::CeilDiv<std::int64_t>(
             problem.groups(), multiple * std::clamp<std::int64_t>(each, 1, kMaxGroupsPerSubwarp));
}

// A row gets a subwarp for each of its groups, as far as the GPU has multiprocessors to spare.
unsigned PartsFor(const base::SamplingProblem& problem, int multiprocessors) {
  const auto parts = [&](std::int64_t blocks, std::int64_t least_groups) {
    return std::min(blocks / problem.rows,
                    math::CeilDiv<std::int64_t>(problem.groups(), least_groups));
  };
  const std::int64_t most =
      std::max(parts(multiprocessors, kMaxSearchThreads / kSubwarpLanes),
               parts(multiprocessors * kSearchBlocksPerProcessor, kMinGroupsForSecondBlock));
  return static_cast<unsigned>(std::clamp<std::int64_t>(most, 1, kMaxParts));
}

unsigned SearchThreadsFor(const Arguments& arguments, int multiprocessors) {
  const std::int32_t groups = arguments.scratch.groups;
  const bool are_rows_many = arguments.problem.rows > multiprocessors * kSearchBlocksPerProcessor;
  return BlockFor(are_rows_many && !arguments.ScansLists()
                      ? groups / (kGroupsPerThread * kSubwarpLanes)
                      : groups);
}

// In a shorter row, a pass of one block takes less time than merging the histograms of several.
bool SharesSelects(const base::SamplingProblem& problem, unsigned parts) {
  return parts > 1 && problem.groups() > kMaxUnsharedSelectGroups;
}

// A quarter of half-precision logits.
std::size_t WorkspaceBudget(const base::SamplingProblem& problem) {
  return std::max(static_cast<std::size_t>(problem.rows) * problem.vocabulary / 2,
                  kMinWorkspaceBudget);
}

}  // namespace

Sampler::Sampler(const base::SamplingProblem& problem, core::Workspace& workspace)
    : problem_(problem),
      multiprocessors_(DeviceInfo::Current().multiprocessors),
      parts_(PartsFor(problem, multiprocessors_)),
      scratch_(problem, problem.rows, workspace),
      states_(workspace.Reserve<RowState>(problem.rows)) {
  const std::int64_t groups = problem.rows * problem.groups();
  merged_bins_ = workspace.Reserve<Mass>(SharesSelects(problem, parts_) ? groups : 0);
  if (!problem.HasEdits() || EditSharedBytes(problem) > kMaxEditSharedBytes) return;
  core::Workspace with_edits = workspace;
  const EditParts edits{with_edits.Reserve<std::uint32_t>(groups * base::kWordsPerGroup),
                        with_edits.Reserve<std::uint32_t>(groups),
                        with_edits.Reserve<float>(problem.rows * SlotsFor(problem))};
  if (with_edits.size_in_bytes() > WorkspaceBudget(problem)) return;
  workspace = with_edits;
  edits_ = edits;
}

void Sampler::Run(const core::Context& context, const base::SamplingData& data) const {
  const Steps steps(problem_, data);
  base::LogitEdits edits{};
  if (edits_)
    edits = {edits_->bits.In(context), edits_->starts.In(context), edits_->values.In(context)};
  const bool scans_lists = problem_.HasEdits() && !edits_;
  const bool shares_selects = SharesSelects(problem_, parts_);
  const Arguments arguments{
      problem_,
      scratch_.In(context),
      edits,
      states_.In(context),
      shares_selects && (steps.selects_k || steps.selects_p) ? merged_bins_.In(context) : nullptr,
      math::Divider<std::uint32_t>(SubwarpsFor(problem_, scans_lists, multiprocessors_)),
      scans_lists ? BlockFor(problem_.groups()) : kThreads,
      data,
      SinkFor(context)};
  const auto blocks = [&](bool is_shared) {
    return RowBlocks{math::Divider<std::uint32_t>(is_shared ? parts_ : 1),
                     SearchThreadsFor(arguments, multiprocessors_)};
  };
  if (arguments.StoresEdits()) LaunchEdit(context, arguments, EditThreadsFor(problem_));
  LaunchSummarize(context, arguments);
  if (steps.runs_top_k)
    LaunchTopK(context, arguments, blocks(steps.selects_k && shares_selects), steps.lists);
  if (problem_.HasProbs())
    return LaunchProbs(context, arguments, blocks(steps.selects_p ? shares_selects : steps.weighs));
  if (steps.runs_rejection) LaunchRejection(context, arguments, blocks(steps.weighs));
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
