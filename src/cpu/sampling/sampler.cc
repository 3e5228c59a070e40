// Sampling by group summaries, with a thread for each row. One pass finds the maximum and the mass
// of each group of tokens. A small k then draws from a sorted list, and every other row by
// rejection. docs/contributing/sampling.md defines both.

#include "cpu/sampling/sampler.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include "core/runtime/fault.h"
#include "cpu/primitives/block.h"
#include "cpu/runtime/team.h"
#include "cpu/sampling/row.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

using namespace sampling;
using base::SamplingRequest;

void CheckRow(const char* op, const base::SamplingProblem& problem, const base::SamplingData& data,
              std::int64_t row) {
  data.RequestOf(row).Check(
      [&](core::Fault::Kind kind, Scalar value) { core::Throw({kind, op, value, row}); });
  const auto expect = [op](std::int64_t index, std::int64_t least, std::int64_t size) {
    if (index < least || index >= size)
      core::Throw({core::Fault::Kind::kIndexOutOfRange, op, index, size});
  };
  expect(data.SourceOf(row), 0, problem.source_rows);
  for (std::int32_t i = 0; i < problem.bias_width; ++i)
    expect(data.bias_tokens.Integer(row, i), -1, problem.vocabulary);
  for (std::int32_t i = 0; i < problem.history_width; ++i)
    expect(data.history.Integer(row, i), -1, problem.vocabulary);
}

Mass Sum(std::span<const Mass> masses) {
  return std::accumulate(masses.begin(), masses.end(), Mass{0});
}

// The inverse of the CDF: the item at which the running sum exceeds `target`, which becomes the
// place within that item.
std::size_t Find(std::span<const Mass> masses, Mass& target) {
  std::size_t index = 0;
  for (; masses[index] <= target; ++index) target -= masses[index];
  return index;
}

std::int32_t DrawFromList(const Row& row, const SamplingRequest& request, std::int32_t count,
                          Key bound) {
  std::array<Key, Row::kSortedKeys> memory;
  const std::span<const Key> keys = row.SortFirst(count, bound, memory.data());
  std::array<Mass, SamplingRequest::kMaxListed> all;
  const std::span<Mass> masses(all.data(), keys.size());
  std::ranges::transform(keys, masses.begin(), [&](Key key) { return row.MassOf(LogitOf(key)); });
  const Mass limit = TopPLimit(request.top_p, request.is_joint ? row.WeighAll() : Sum(masses));
  Mass kept = 0;
  for (std::size_t i = 0; i < masses.size() && kept < limit; ++i) kept += masses[i];
  Mass target = request.UniformBelow(kept, 0);
  return TokenOf(keys[Find(masses, target)]);
}

// The key at `target` in the row's masses, which are those up to `bound`.
Key Pick(const Row& row, Key bound, Mass target) {
  const auto group = static_cast<std::int32_t>(Find(row.masses(), target));
  const std::int32_t first = group * kGroupSize;
  Group logits;
  row.Load(group, logits);
  const Cut cut(bound);
  std::array<Mass, kGroupSize> masses;
  for (int i = 0; i < kGroupSize; ++i)
    masses[i] = cut.Keeps(logits[i], first + i) ? row.MassOf(logits[i]) : 0;
  target = Rescale(target, row.masses()[group], Sum(masses));
  const std::size_t place = Find(masses, target);
  return KeyOf(logits[place], first + static_cast<std::int32_t>(place));
}

// What min-p and top-k keep.
struct Remainder {
  Remainder(const Row& row, const SamplingRequest& request, std::int32_t vocabulary)
      : bound(MinPBound(row.max(), request.temperature, request.min_p)) {
    if (const std::int32_t count = request.KeptCount(vocabulary); count > 0)
      bound = row.SelectByCount(count, bound);
    const Mass whole = request.NeedsWholeMass(vocabulary) ? row.WeighAll() : 0;
    mass = request.HasCut(vocabulary) ? row.Weigh(bound) : whole;
    limit = TopPLimit(request.top_p, request.is_joint ? whole : mass);
  }

  Key bound;
  Mass mass;
  Mass limit;  // That of top-p.
};

std::int32_t DrawByRejection(const Row& row, const SamplingRequest& request, Remainder left) {
  for (std::uint32_t round = 0;; ++round) {
    const Key key = Pick(row, left.bound, request.UniformBelow(left.mass, round));
    if (left.limit == kAllMass) return TokenOf(key);
    left.bound = key - 1;
    left.mass = row.Weigh(left.bound);
    if (left.mass < left.limit) return TokenOf(key);
  }
}

std::int32_t Draw(const Row& row, const SamplingRequest& request, std::int32_t vocabulary) {
  if (!CanDraw(row.max())) return -1;
  if (!request.IsListed(vocabulary))
    return DrawByRejection(row, request, {row, request, vocabulary});
  return DrawFromList(row, request, request.KeptCount(vocabulary),
                      MinPBound(row.max(), request.temperature, request.min_p));
}

void WriteLogprobs(const Arguments& arguments, std::int64_t index, int thread, std::int32_t token) {
  const base::SamplingData& data = arguments.data;
  const std::int32_t count = arguments.problem.top_count;
  const Row row = Row::Raw(arguments, index, thread);
  const Mass total = CanDraw(row.max()) ? row.WeighAll() : 0;
  data.logprobs.At<float>(index) =
      token < 0 ? kNan : Logprob(data.logits.Real(index, token), row.max(), total);
  std::array<Key, Row::kSortedKeys> memory;
  if (total > 0 && count > 0) row.SortFirst(count, LastKeyOf(-kInfinity), memory.data());
  for (std::int32_t i = 0; i < count; ++i) {
    data.top_tokens.At<std::int64_t>(index, i) = total > 0 ? TokenOf(memory[i]) : -1;
    data.top_logprobs.At<float>(index, i) =
        total > 0 ? Logprob(LogitOf(memory[i]), row.max(), total) : kNan;
  }
}

void WriteProbs(const Arguments& arguments, std::int64_t index, const Row& row,
                const SamplingRequest& request) {
  const std::int32_t vocabulary = arguments.problem.vocabulary;
  Key bound = 0;  // It keeps nothing.
  float inverse_total = 0;
  if (CanDraw(row.max())) {
    const Remainder left(row, request, vocabulary);
    const bool has_top_p = left.limit != kAllMass;
    bound = has_top_p ? row.SelectByMass(left.limit, left.bound) : left.bound;
    inverse_total = 1 / static_cast<float>(has_top_p ? row.Weigh(bound) : left.mass);
  }
  const base::StridedRows& out = arguments.data.out;
  Group values;
  for (std::int32_t first = 0; first < vocabulary; first += kGroupSize) {
    row.Load(first / kGroupSize, values);
    arguments.loops.normalize(values, first, Cut(bound), row.weights(), inverse_total);
    const int count = std::min(vocabulary - first, kGroupSize);
    if (out.column_stride == 1) {
      std::copy_n(values.data(), count, &out.At<float>(index, first));
    } else {
      CopyStrided(&out.At<float>(index, first), out.column_stride, values.data(), 1, count);
    }
  }
}

void SampleRow(const Arguments& arguments, std::int64_t index, int thread,
               const SamplingRequest& request, EditWindow* edits) {
  const base::SamplingProblem& problem = arguments.problem;
  const Row row = Row::Adjusted(arguments, index, thread, request, edits);
  if (problem.HasProbs()) return WriteProbs(arguments, index, row, request);
  const std::int32_t token = Draw(row, request, problem.vocabulary);
  arguments.data.SetToken(index, token);
  if (problem.HasLogprobs()) WriteLogprobs(arguments, index, thread, token);
}

int ThreadsForRows(const base::SamplingProblem& problem) {
  // A short row costs as much as a whole group, and computing takes longer than loading.
  constexpr double kBytesPerGroup = 2 * sizeof(Group);
  const int threads =
      ThreadsFor(static_cast<double>(problem.rows) * problem.groups() * kBytesPerGroup);
  return static_cast<int>(std::min<std::int64_t>(threads, problem.rows));
}

}  // namespace

Sampler::Sampler(const base::SamplingProblem& problem, core::Workspace& workspace)
    : problem_(problem),
      threads_(ThreadsForRows(problem)),
      scratch_(problem, threads_, workspace),
      edit_words_(workspace.Reserve<std::uint32_t>(threads_ * EditWindow::WordsFor(problem))) {}

void Sampler::Run(const core::Context& context, const base::SamplingData& data) const {
  for (std::int64_t row = 0; row < problem_.rows; ++row) CheckRow(context.op, problem_, data, row);
  const Arguments arguments{problem_, data, scratch_.In(context),
                            GroupLoops::For(data.logits.dtype)};
  ShareOut(problem_.rows, threads_, [&](int thread, Span rows) {
    std::uint32_t* const words = edit_words_.In(context) + thread * EditWindow::WordsFor(problem_);
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      const SamplingRequest request = data.RequestOf(row);
      if (problem_.HasEdits()) {
        EditWindow edits(problem_, data, row, request, words);
        SampleRow(arguments, row, thread, request, &edits);
      } else {
        SampleRow(arguments, row, thread, request, nullptr);
      }
    }
  });
}

}  // namespace infini::ops::inline triops_abi::cpu
