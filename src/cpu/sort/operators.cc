// The engines of sorting and selection. Each chooses a method by the length of its rows.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <typeinfo>
#include <utility>

#include "core/dispatch/plan_log.h"
#include "cpu/backend.h"
#include "cpu/engines.h"
#include "cpu/sort/method.h"
#include "ops/sort/lowering.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

using base::SortProblem;
using Kind = Goal::Kind;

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

std::int64_t Budget(const SortProblem& ranking, double bytes_per_element) {
  const auto elements = static_cast<double>(ranking.rows.count() * ranking.rows.length);
  return static_cast<std::int64_t>(std::min(elements * bytes_per_element, 0x1p60)) + kFixedBudget;
}

Goal FirstOf(const SortProblem& ranking, std::int64_t count, bool is_frugal) {
  const auto size = static_cast<double>(ElementSize(ranking.dtype));
  return {.kind = Kind::kFirst,
          .count = count,
          .budget = Budget(ranking, is_frugal ? size / 4 : 2 * (size + 8))};
}

// A network serves rows of up to `longest`, if there are enough to fill half of its lanes.
std::unique_ptr<Method> Choose(const SortProblem& ranking, core::Workspace& workspace,
                               const Goal& goal, std::int64_t longest, MakeMethod& otherwise) {
  const bool is_short = ranking.rows.length <= longest && ranking.rows.count() >= 8;
  auto method = (is_short ? MakeNetwork : otherwise)(ranking, goal, workspace);
  const Method& chosen = *method;
  core::Notes::Add(typeid(chosen).name());
  return method;
}

class Engine {
 public:
  void Run(const core::Context& context, const SortProblem::Data& data) const {
    method_->Run(context, data);
  }

 protected:
  explicit Engine(std::unique_ptr<Method> method) : method_(std::move(method)) {}
  Engine(const SortProblem& ranking, core::Workspace& workspace, const Goal& goal,
         std::int64_t longest, MakeMethod& otherwise)
      : Engine(Choose(ranking, workspace, goal, longest, otherwise)) {}

 private:
  std::unique_ptr<Method> method_;
};

struct RankingEngines : Engines {
  struct Sorter : Engine {
    Sorter(const SortProblem& ranking, core::Workspace& workspace)
        : Engine(MakeWholeSort(ranking, workspace)) {}
  };

  struct Top : Engine {
    Top(const SortProblem& ranking, core::Workspace& workspace, std::int64_t k)
        : Engine(ranking, workspace, FirstOf(ranking, k, k <= kLargestBudgetedK), kLongestInNetwork,
                 k <= std::min(kLargestListedK, ranking.rows.length / kElementsPerListed)
                     ? MakeTop
                     : MakeSort) {}
  };

  struct Kth : Engine {
    Kth(const SortProblem& ranking, core::Workspace& workspace, std::int64_t rank, base::Nans nans)
        : Engine(ranking, workspace, {.kind = Kind::kAtRank, .rank = rank, .nans = nans},
                 kLongestKthInNetwork, MakeKth) {}
  };

  struct Commonest : Engine {
    Commonest(const SortProblem& ranking, core::Workspace& workspace)
        : Engine(ranking, workspace, {.kind = Kind::kCommonest}, kLongestInNetwork, MakeCommonest) {
    }
  };
};

}  // namespace

std::unique_ptr<Method> MakeWholeSort(const SortProblem& ranking, core::Workspace& workspace) {
  return Choose(ranking, workspace, FirstOf(ranking, ranking.rows.length, false), kLongestInNetwork,
                MakeSort);
}

void AddRankings(Registry& registry) {
  lowering::AddRankings<RankingEngines>(registry, kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::cpu
