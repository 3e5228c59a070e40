// The plans of `Call`, in a set-associative cache that all threads share: a hash picks a set, which
// has its own lock and drops its least recently used plan.

#include "core/plan_cache.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "core/plan_state.h"
#include "infini/ops/invocation.h"

namespace infini::ops::inline triops_abi::detail {
namespace {

constexpr int kSetBits = 8;
constexpr std::size_t kWays = 8;

class Set {
 public:
  std::shared_ptr<const PlanState> Find(std::uint64_t hash, const Config& config,
                                        const Invocation& call) {
    const std::lock_guard lock(mutex_);
    auto* const found = std::find_if(ways_.begin(), ways_.end(), [&](const Way& way) {
      return way.hash == hash && way.plan && way.plan->Serves(config, call);
    });
    if (found == ways_.end()) return nullptr;
    std::rotate(ways_.begin(), found, found + 1);
    return ways_.front().plan;
  }

  void Insert(std::uint64_t hash, std::shared_ptr<const PlanState> plan) {
    Way way{hash, std::move(plan)};  // Takes the evicted plan, to destroy it outside the lock.
    const std::lock_guard lock(mutex_);
    for (Way& next : ways_) std::swap(way, next);
  }

 private:
  struct Way {
    std::uint64_t hash = 0;
    std::shared_ptr<const PlanState> plan;
  };

  std::mutex mutex_;
  std::array<Way, kWays> ways_;
};

using Cache = std::array<Set, std::size_t{1} << kSetBits>;

// Never destroyed, so that a call from a static destructor works. A child of `fork` starts afresh,
// as a thread that it lacks may have held a lock.
Cache& TheCache() {
  static Cache* cache = [] {
    pthread_atfork(nullptr, nullptr, [] { new (cache) Cache; });
    return new Cache;
  }();
  return *cache;
}

}  // namespace

std::shared_ptr<const PlanState> FindPlan(const Config& config, const Invocation& call) {
  const std::uint64_t hash = core::Signature::Hash(call);
  Set& set = TheCache()[hash >> (64 - kSetBits)];
  std::shared_ptr<const PlanState> plan = set.Find(hash, config, call);
  if (!plan) {
    plan = MakePlan(config, call);
    set.Insert(hash, plan);
  }
  return plan;
}

void RunCached(const Handle& handle, const Config& config, const Invocation& call) {
  FindPlan(config, call)->Run(handle, call);
}

}  // namespace infini::ops::inline triops_abi::detail
