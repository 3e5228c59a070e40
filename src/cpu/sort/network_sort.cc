// Sorting networks for many short rows, with one row in each SIMD lane. That takes no shuffle and
// no branch on the data. Each thread takes batches of rows: it transposes one into scratch memory,
// sorts it (network_kernels.cc), and transposes the results back. It also serves `topk`,
// `kthvalue`, `median` and `mode`, with a smaller network where only a prefix must be sorted.

#include <algorithm>
#include <cstring>
#include <vector>

#include "cpu/primitives/block.h"
#include "cpu/primitives/memory.h"
#include "cpu/primitives/walk.h"
#include "cpu/runtime/isa.h"
#include "cpu/runtime/team.h"
#include "cpu/sort/algorithms.h"
#include "cpu/sort/batcher_network.h"
#include "cpu/sort/network_kernels.h"
#include "cpu/sort/tuning.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

// How much of a row must be sorted to answer `query`. A NaN would be at the row's end.
std::int64_t SortedPrefix(std::int64_t length, const RowQuery& query) {
  if (query.kind == RowQuery::Kind::kSortedPrefix) return query.count;
  const bool stops_at_rank =
      query.kind == RowQuery::Kind::kKth && query.nans == base::NanPolicy::kRankLast;
  return stops_at_rank ? query.rank + 1 : length;
}

class NetworkSortMethod final : public SortMethod {
 public:
  NetworkSortMethod(const base::SortProblem& problem, const RowQuery& query,
                    core::Workspace& workspace)
      : problem_(problem), query_(query) {
    const std::int64_t length = problem.rows.length;
    const std::int64_t rows = problem.rows.count();
    network_ =
        SortingNetwork(static_cast<int>(length), static_cast<int>(SortedPrefix(length, query)));
    const auto round_up = [](std::int64_t count, std::int64_t lanes) {
      return (count + lanes - 1) / lanes * lanes;
    };
    const std::int64_t wanted =
        std::max<std::int64_t>(sort_tuning::kNetworkBatchElements / length, 1);
    // A call of few rows is padded only to whole vectors.
    width_ = std::min(round_up(wanted, kMaxLanes),
                      round_up(rows, ChosenIsa() == Isa::kAvx512 ? kMaxLanes : kMaxLanes / 2));
    batches_ = (rows + width_ - 1) / width_;
    // An odd number of extra cache lines keeps the four arrays in different cache sets.
    array_bytes_ = width_ * length * 8 + 5 * kCacheLine;
    const std::int64_t worthwhile = std::min(
        {rows * length / sort_tuning::kSortGrain, batches_, query.budget / (4 * array_bytes_)});
    threads_ = static_cast<int>(std::clamp<std::int64_t>(worthwhile, 1, PlannedThreads()));
    scratch_ = workspace.Reserve<char>(threads_ * 4 * array_bytes_);
  }

  void Run(const core::Context& context, const base::SortProblem::Data& data) const override {
    const auto body = [&](const ThreadPosition& post, Span part) {
      char* const scratch = scratch_.In(context) + post.thread * 4 * array_bytes_;
      for (std::int64_t first = part.begin * width_; first < part.end * width_; first += width_)
        RunBatch({first, std::min(first + width_, problem_.rows.count())}, data, scratch);
    };
    RunTeams({0, batches_}, threads_, threads_, std::cref(body));
  }

 private:
  using SortProblem = base::SortProblem;

  void RunBatch(Span rows, const SortProblem::Data& data, char* input) const {
    const NetworkBatch batch{width_, input, input + array_bytes_, input + 2 * array_bytes_,
                             input + 3 * array_bytes_};
    const std::size_t size = ElementSize(problem_.dtype);
    if (rows.size() < width_)
      std::memset(input, 0, static_cast<std::size_t>(width_ * problem_.rows.length) * size);
    Move(rows, SortProblem::kInput, const_cast<void*>(data.input), input, size);
    SortBatch(problem_, query_, network_, batch);
    Move(rows, SortProblem::kValues, data.values, batch.values, size);
    Move(rows, SortProblem::kIndices, data.indices, batch.indices,
         ElementSize(problem_.index_type));
  }

  // Transposes the input into the batch, or an output out of it.
  void Move(Span rows, std::size_t operand, void* tensor, void* lanes, std::size_t size) const {
    if (tensor == nullptr) return;
    const base::RowLayout& layout = problem_.rows;
    const bool is_input = operand == SortProblem::kInput;
    ForEachRun(layout.starts, rows.begin, rows.end, [&](const cpu::Run& run) {
      const Block block{run.length, is_input ? layout.length : query_.count,
                        layout.starts.inner().strides[operand], layout.steps[operand]};
      const auto bytes = static_cast<std::int64_t>(size);
      char* const memory = static_cast<char*>(tensor) + run.at[operand] * bytes;
      char* const staged = static_cast<char*>(lanes) + (run.position - rows.begin) * bytes;
      if (is_input) return PackBlock(staged, width_, memory, block, size);
      UnpackBlock(memory, staged, width_, block, size);
    });
  }

  SortProblem problem_;
  RowQuery query_;
  std::vector<Comparator> network_;
  std::int64_t width_, batches_, array_bytes_;
  int threads_;
  core::Workspace::Part<char> scratch_;
};

}  // namespace

std::shared_ptr<SortMethod> PlanNetworkSort(const base::SortProblem& problem, const RowQuery& query,
                                            core::Workspace& workspace) {
  return std::make_shared<NetworkSortMethod>(problem, query, workspace);
}

}  // namespace infini::ops::inline triops_abi::cpu
