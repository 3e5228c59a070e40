// Paged attention in three phases. The caller's thread checks the sequences and counts their tasks
// (ops/attention/partition.h). All threads then take tasks from a shared counter, which balances
// any skew. Last, they merge the splits of each sequence that has several, in order.

#include <algorithm>
#include <array>
#include <cmath>

#include "cpu/attention/attention.h"
#include "cpu/attention/task_loops.h"
#include "cpu/ragged/checks.h"
#include "cpu/runtime/team.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

using attention::Job;
using attention::Scratch;
using base::attention::Normalizer;
using base::attention::Partition;
using base::attention::Problem;
using base::attention::RowPlace;
using base::attention::Sequence;

constexpr base::attention::TaskSize kTaskSize{attention::kPromptRows};

using Line = std::array<float, RowConverter::kMaxCount>;

// Throws for bad data.
Sequence CheckedSequence(const core::Context& context, const Problem& problem, int s) {
  if (const Problem::Flaw flaw = problem.Check(s); flaw.is_found)
    core::Throw({flaw.kind, context.op, flaw.value, flaw.limit});
  const Sequence sequence = problem.SequenceAt(s);
  if (sequence.queries == 0) return sequence;
  const auto [begin, end] = problem.UsedEntries(sequence);
  for (std::int64_t entry = begin; entry < end; ++entry) {
    if (const std::int64_t page = problem.Page(s, entry); !problem.IsPage(page))
      ThrowBadIndex(context, page, problem.pages);
  }
  return sequence;
}

// The memory traffic that would take as long as the attention of `queries` over `keys`.
double BytesOfWork(const base::attention::Layout& layout, double queries, double keys) {
  const double per_element = static_cast<double>(ElementSize(layout.dtype)) +
                             queries * layout.group() / attention::kMultiplyAddsPerByte;
  return 2 * std::min<double>(keys, layout.window + queries) * layout.key_heads * layout.head_size *
         per_element;
}

void MergeSplits(const Job& job, const Sequence& sequence, RowPlace place, int splits) {
  const Problem& problem = job.problem;
  const std::int64_t first = job.partials.IndexOf(sequence, place, splits);
  const Normalizer* const normalizers = job.partials.normalizers + first;
  const float max =
      std::ranges::max_element(normalizers, normalizers + splits, {}, &Normalizer::max)->max;
  Line sums{};
  float total = 0;
  for (int split = 0; split < splits; ++split) {
    const float weight = std::exp2((normalizers[split].max - max) * problem.log2_scale);
    const float* const row = job.partials.rows + (first + split) * job.partials.row_length;
    total += weight * normalizers[split].sum;
    for (int d = 0; d < problem.head_size; ++d) sums[d] += weight * row[d];
  }
  for (int d = 0; d < problem.head_size; ++d) sums[d] /= total;
  job.converter.Write(problem.out,
                      {place.In(problem.out_strides, sequence), problem.out_strides.element},
                      sums.data(), problem.head_size);
}

void ZeroPaddingTokens(const Job& job) {
  static constexpr Line kZeros{};
  const Problem& problem = job.problem;
  const auto& strides = problem.out_strides;
  for (const auto [begin, end] : problem.PaddingTokens()) {
    for (std::int64_t token = begin; token < end; ++token) {
      for (int head = 0; head < problem.heads; ++head) {
        job.converter.Write(problem.out, {strides.At(token, head), strides.element}, kZeros.data(),
                            problem.head_size);
      }
    }
  }
}

}  // namespace

Attention::Attention(const base::attention::Layout& layout, core::Workspace& workspace)
    : partition_(layout, workspace),
      converter_(layout.dtype),
      threads_(ThreadsFor(layout.tokens * BytesOfWork(layout, 1, layout.capacity))),
      task_ends_(workspace.Reserve<std::int64_t>(layout.sequences)),
      scratch_(workspace.Reserve<float>(threads_ * Scratch::FloatsFor(layout.head_size))) {}

void Attention::Run(const core::Context& context, const Problem& problem) const {
  std::int64_t* const task_ends = task_ends_.In(context);
  std::int64_t tasks = 0, partial_rows = 0;
  double bytes = 0;
  for (int s = 0; s < problem.sequences; ++s) {
    const Sequence sequence = CheckedSequence(context, problem, s);
    const Partition partition(problem, sequence);
    task_ends[s] = tasks += partition.Tasks(kTaskSize);
    if (partition.splits() > 1) partial_rows += sequence.queries * partition.splits();
    bytes += BytesOfWork(problem, sequence.queries, sequence.length);
  }

  const Job job{problem, partition_.PartialsIn(context), converter_};
  attention::TaskLoop* const run_task = attention::FindTaskLoop();
  ShareOut(
      tasks * problem.key_heads, std::min(threads_, ThreadsFor(bytes)), [&](int thread, Span some) {
        const Scratch scratch(scratch_.In(context) + thread * Scratch::FloatsFor(problem.head_size),
                              problem.head_size);
        for (std::int64_t i = some.begin; i < some.end; ++i) {
          const std::int64_t task = i / problem.key_heads;
          const auto s = static_cast<int>(
              std::upper_bound(task_ends, task_ends + problem.sequences, task) - task_ends);
          const Partition partition(problem, problem.SequenceAt(s));
          const auto index = static_cast<int>(task - (task_ends[s] - partition.Tasks(kTaskSize)));
          run_task(job, partition.TaskAt(problem, kTaskSize, index),
                   static_cast<int>(i % problem.key_heads), scratch);
        }
      });

  if (partial_rows > 0) {
    const std::int64_t bytes_per_head = math::CeilDiv(partial_rows, problem.sequences) *
                                        problem.head_size * std::int64_t{sizeof(float)};
    ParallelFor(
        std::int64_t{problem.sequences} * problem.heads, bytes_per_head,
        [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t i = begin; i < end; ++i) {
            const Sequence sequence = problem.SequenceAt(static_cast<int>(i / problem.heads));
            const int splits = Partition(problem, sequence).splits();
            for (int query = 0; splits > 1 && query < sequence.queries; ++query)
              MergeSplits(job, sequence, {query, static_cast<int>(i % problem.heads)}, splits);
          }
        });
  }
  ZeroPaddingTokens(job);
}

}  // namespace infini::ops::inline triops_abi::cpu
