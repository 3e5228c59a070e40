#include "cpu/sort/row_method.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "cpu/primitives/block.h"
#include "cpu/primitives/memory.h"
#include "cpu/runtime/parallel.h"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

constexpr std::size_t kInput = base::SortProblem::kInput;
constexpr std::size_t kValues = base::SortProblem::kValues;
constexpr std::size_t kIndices = base::SortProblem::kIndices;

// Positions per transposed block. A panel too narrow for a SIMD transpose is copied row by row, so
// its cache lines must stay cached from one row to the next.
constexpr std::int64_t kTransposeChunk = 128;

std::int64_t WholeLines(std::int64_t bytes) {
  return math::CeilDiv(bytes, kCacheLine) * kCacheLine;
}

}  // namespace

void RowOutput::Write(const RowView& row, std::int64_t index) const {
  std::memcpy(values, row.At(index), ElementSize(row.dtype));
  if (indices == nullptr) return;
  if (index_type == DataType::kInt64) {
    *static_cast<std::int64_t*>(indices) = index;
  } else {
    *static_cast<std::int32_t*>(indices) = static_cast<std::int32_t>(index);
  }
}

RowMethod::RowMethod(const base::SortProblem& problem, const RowQuery& query,
                     core::Workspace& workspace, const Needs& needs)
    : query_(query),
      problem_(problem),
      outer_(problem.rows.starts.Outer()),
      team_bytes_(WholeLines(needs.team_bytes)),
      member_bytes_(WholeLines(needs.member_bytes)) {
  const base::RowLayout& rows = problem.rows;
  sizes_[kInput] = sizes_[kValues] = static_cast<std::int64_t>(ElementSize(problem.dtype));
  sizes_[kIndices] = static_cast<std::int64_t>(ElementSize(problem.index_type));
  // The threads' own scratch memory may take seven eighths of the budget, and the teams' the rest.
  const std::int64_t worthwhile = std::min<std::int64_t>(
      rows.count() * rows.length / needs.grain, query.budget / 8 * 7 / (member_bytes_ + 1));
  threads_ = std::clamp<std::int64_t>(worthwhile, 1, PlannedThreads());

  // Take the widest panels whose scratch memory leaves no thread idle.
  const std::int64_t widest = kCacheLine / std::max<std::int64_t>(sizes_[kInput], 2);
  PlanPanels(std::min(widest, rows.starts.inner().size), needs.grain);
  while (width_ > 1 && teams_ * team_size_ < threads_) PlanPanels(width_ / 2, needs.grain);
  teams_ = std::max<std::int64_t>(teams_, 1);
  threads_ = std::min(threads_, teams_ * team_size_);
  team_scratch_ = workspace.Reserve<char>(teams_ * (stage_bytes_ + team_bytes_));
  member_scratch_ = workspace.Reserve<char>(threads_ * member_bytes_);
}

void RowMethod::PlanPanels(std::int64_t width, std::int64_t grain) {
  const base::RowLayout& rows = problem_.rows;
  stage_bytes_ = 0;
  for (const std::size_t k : {kInput, kValues, kIndices}) {
    // A pitch of an odd number of cache lines spreads the staged rows over the cache's sets.
    const std::int64_t lines =
        math::CeilDiv((k == kInput ? rows.length : query_.count) * sizes_[k], kCacheLine);
    pitches_[k] = width > 1 && rows.IsColumnar(k) ? (lines | 1) * kCacheLine / sizes_[k] : 0;
    stage_bytes_ += width * pitches_[k] * sizes_[k];
  }
  width_ = stage_bytes_ > 0 ? width : 1;
  panels_ = math::CeilDiv(rows.starts.inner().size, width_) * outer_.count();
  const auto members = [&](std::int64_t elements) {
    return std::clamp<std::int64_t>(elements / grain, 1, threads_);
  };
  // Members can take separate rows of a panel only if a row needs no scratch memory of the team.
  const std::int64_t splitters =
      team_bytes_ == 0 ? std::min(width_, members(width_ * rows.length)) : 1;
  splits_panel_ = splitters > members(rows.length);
  team_size_ = splits_panel_ ? splitters : members(rows.length);
  const std::int64_t room = query_.budget - threads_ * member_bytes_;
  teams_ =
      std::min({panels_, threads_, room / std::max<std::int64_t>(stage_bytes_ + team_bytes_, 1)});
}

void RowMethod::Run(const core::Context& context, const base::SortProblem::Data& data) const {
  const std::int64_t threads = threads_ == 1 ? 1 : std::min<std::int64_t>(threads_, ThreadCount());
  const auto run = [&](Span panels) {
    const std::int64_t teams = std::min({panels.size(), teams_, threads});
    const auto body = [&](const ThreadPosition& post, Span part) {
      char* const stage = team_scratch_.In(context) + post.index * (stage_bytes_ + team_bytes_);
      const Scratch scratch{stage + stage_bytes_,
                            member_scratch_.In(context) + post.thread * member_bytes_};
      for (std::int64_t panel = part.begin; panel < part.end; ++panel)
        RunPanel(post.team, panel, data, stage, scratch);
    };
    if (teams == 0) return;
    RunTeams(panels, static_cast<int>(teams),
             static_cast<int>(std::min(threads, teams * team_size_)), std::cref(body));
  };
  // Whole rounds of panels go to as many teams as possible, and the rest to fewer, larger teams.
  const std::int64_t rest = team_size_ == 1 ? 0 : panels_ % std::min(teams_, threads);
  run({0, panels_ - rest});
  run({panels_ - rest, panels_});
}

void RowMethod::RunPanel(const Team& team, std::int64_t panel, const base::SortProblem::Data& data,
                         char* stage, const Scratch& scratch) const {
  const base::RowLayout& rows = problem_.rows;
  const core::Axis& inner = rows.starts.inner();
  const std::int64_t per_run = panels_ / outer_.count();
  const std::int64_t first = panel % per_run * width_;
  const std::int64_t width = std::min(width_, inner.size - first);
  const core::Offsets at = outer_.OffsetsAt(panel / per_run);

  // Each operand's first row: in its tensor, and where `ProcessRow` finds it, which may be staged.
  std::array<char*, 3> in_tensor{static_cast<char*>(const_cast<void*>(data.input)),
                                 static_cast<char*>(data.values), static_cast<char*>(data.indices)};
  std::array<char*, 3> row_starts{};
  for (const std::size_t k : {kInput, kValues, kIndices}) {
    if (in_tensor[k] != nullptr) in_tensor[k] += (at[k] + first * inner.strides[k]) * sizes_[k];
    row_starts[k] = pitches_[k] != 0 ? stage : in_tensor[k];
    stage += width_ * pitches_[k] * sizes_[k];
  }
  const auto move = [&](std::size_t k) {
    if (pitches_[k] == 0) return;
    const Span share = team.Share(k == kInput ? rows.length : query_.count);
    const auto size = static_cast<std::size_t>(sizes_[k]);
    for (std::int64_t i = share.begin; i < share.end; i += kTransposeChunk) {
      const Block block{std::min(kTransposeChunk, share.end - i), width, rows.steps[k],
                        inner.strides[k]};
      char* const staged = row_starts[k] + i * sizes_[k];
      char* const memory = in_tensor[k] + i * rows.steps[k] * sizes_[k];
      if (k == kInput) {
        PackBlock(staged, pitches_[k], memory, block, size);
      } else {
        UnpackBlock(memory, staged, pitches_[k], block, size);
      }
    }
  };
  const auto step = [&](std::size_t k) { return pitches_[k] != 0 ? 1 : rows.steps[k]; };

  move(kInput);
  team.Wait();
  const Span mine = splits_panel_ ? team.Share(width) : Span{0, width};
  const Team row_team = splits_panel_ ? Team() : team;
  for (std::int64_t r = mine.begin; r < mine.end; ++r) {
    const auto start = [&](std::size_t k) {
      return row_starts[k] + r * (pitches_[k] != 0 ? pitches_[k] : inner.strides[k]) * sizes_[k];
    };
    if (r > mine.begin) row_team.Wait();
    ProcessRow(
        row_team, {start(kInput), rows.length, step(kInput), problem_.dtype, problem_.descending},
        {start(kValues), start(kIndices), step(kValues), step(kIndices), problem_.index_type},
        scratch);
  }
  if (stage_bytes_ == 0) return;
  team.Wait();
  move(kValues);
  move(kIndices);
}

}  // namespace infini::ops::inline triops_abi::cpu
