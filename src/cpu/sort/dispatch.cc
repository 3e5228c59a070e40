// The engines of sorting and selection. Each chooses a method by the length of its rows.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <typeinfo>
#include <utility>

#include "core/dispatch/plan_log.h"
#include "cpu/backend.h"
#include "cpu/engines.h"
#include "cpu/sort/algorithms.h"
#include "ops/sort/lowering.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

using base::SortProblem;
using Kind = RowQuery::Kind;

// A sort may take two keys and two indices for each element, and `topk` a quarter of its input,
// beyond 4 MiB. Alignment gets a little of that.
constexpr std::int64_t kFixedBudget = (4 << 20) - 4096;
constexpr std::int64_t kLargestBudgetedK = 2048;

// Longer rows are faster one at a time. Quickselect has less to do than a sort, and wins sooner.
constexpr std::int64_t kLongestInNetwork = 256;
constexpr std::int64_t kLongestKthInNetwork = 64;

// Beyond these, sorting just the first buckets is faster than keeping a list of the best.
constexpr std::int64_t kLargestListedK = 1 << 16;
constexpr std::int64_t kElementsPerListed = 2;

std::int64_t Budget(const SortProblem& problem, double bytes_per_element) {
  const auto elements = static_cast<double>(problem.rows.count() * problem.rows.length);
  return static_cast<std::int64_t>(std::min(elements * bytes_per_element, 0x1p60)) + kFixedBudget;
}

RowQuery FirstOf(const SortProblem& problem, std::int64_t count, bool is_frugal) {
  const auto size = static_cast<double>(ElementSize(problem.dtype));
  return {.kind = Kind::kSortedPrefix,
          .count = count,
          .budget = Budget(problem, is_frugal ? size / 4 : 2 * (size + 8))};
}

// A network serves rows of up to `longest`, if there are enough to fill half of its lanes.
std::unique_ptr<SortMethod> Choose(const SortProblem& problem, core::Workspace& workspace,
                                   const RowQuery& query, std::int64_t longest,
                                   MethodPlanner& otherwise) {
  const bool is_short = problem.rows.length <= longest && problem.rows.count() >= 8;
  auto method = (is_short ? PlanNetworkSort : otherwise)(problem, query, workspace);
  const SortMethod& chosen = *method;
  core::Notes::Add(typeid(chosen).name());
  return method;
}

class Engine {
 public:
  void Run(const core::Context& context, const SortProblem::Data& data) const {
    method_->Run(context, data);
  }

 protected:
  explicit Engine(std::unique_ptr<SortMethod> method) : method_(std::move(method)) {}
  Engine(const SortProblem& problem, core::Workspace& workspace, const RowQuery& query,
         std::int64_t longest, MethodPlanner& otherwise)
      : Engine(Choose(problem, workspace, query, longest, otherwise)) {}

 private:
  std::unique_ptr<SortMethod> method_;
};

struct RankingEngines : Engines {
  struct Sorter : Engine {
    Sorter(const SortProblem& problem, core::Workspace& workspace)
        : Engine(MakeWholeSort(problem, workspace)) {}
  };

  struct TopK : Engine {
    TopK(const SortProblem& problem, core::Workspace& workspace, std::int64_t k)
        : Engine(problem, workspace, FirstOf(problem, k, k <= kLargestBudgetedK), kLongestInNetwork,
                 k <= std::min(kLargestListedK, problem.rows.length / kElementsPerListed)
                     ? PlanTopk
                     : PlanRadixSort) {}
  };

  struct Kth : Engine {
    Kth(const SortProblem& problem, core::Workspace& workspace, std::int64_t rank,
        base::NanPolicy nans)
        : Engine(problem, workspace, {.kind = Kind::kKth, .rank = rank, .nans = nans},
                 kLongestKthInNetwork, PlanKth) {}
  };

  struct Mode : Engine {
    Mode(const SortProblem& problem, core::Workspace& workspace)
        : Engine(problem, workspace, {.kind = Kind::kMode}, kLongestInNetwork, PlanMode) {}
  };
};

}  // namespace

std::unique_ptr<SortMethod> MakeWholeSort(const SortProblem& problem, core::Workspace& workspace) {
  return Choose(problem, workspace, FirstOf(problem, problem.rows.length, false), kLongestInNetwork,
                PlanRadixSort);
}

void AddRankings(Registry& registry) {
  lowering::AddRankings<RankingEngines>(registry, kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::cpu
