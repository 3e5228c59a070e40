// The plans of `Call`, in a set-associative cache that all threads share: a hash picks a set, which
// has its own lock and drops its least recently used plans.
//
// A plan takes about 600 bytes for each of its tensors. Plans with long lists of tensors share one
// further set, which also limits their total number of tensors, so the cache stays under about 64
// MB.

#include "core/dispatch/plan_cache.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "core/dispatch/plan_state.h"
#include "infini/ops/invocation.h"

namespace infini::ops::inline triops_abi::detail {
namespace {

constexpr int kSetBits = 8;
constexpr std::size_t kWays = 8;
constexpr std::size_t kMaxShortList = 16;
constexpr std::size_t kLongListWays = 256;
constexpr std::size_t kMaxTensorsInSet = 1 << 15;

template <std::size_t kSize>
class Set {
 public:
  std::shared_ptr<const PlanState> FindOrMake(std::uint64_t hash, std::size_t tensors,
                                              const Config& config, const Invocation& call) {
    std::shared_ptr<const PlanState> plan = Find(hash, config, call);
    if (plan) return plan;
    plan = MakePlan(config, call);
    if (tensors <= kMaxTensorsInSet) Insert({hash, tensors, plan});
    return plan;
  }

 private:
  struct Way {
    std::uint64_t hash = 0;
    std::size_t tensors = 0;
    std::shared_ptr<const PlanState> plan;
  };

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

  void Insert(Way way) {
    std::array<Way, kSize> evicted;  // These and `way` are destroyed outside the lock.
    const std::lock_guard lock(mutex_);
    std::size_t tensors = 0;
    for (std::size_t i = 0; i < kSize; ++i) {
      std::swap(way, ways_[i]);
      tensors += ways_[i].tensors;
      if (tensors > kMaxTensorsInSet) std::swap(evicted[i], ways_[i]);
    }
  }

  std::mutex mutex_;
  std::array<Way, kSize> ways_;
};

struct Cache {
  std::array<Set<kWays>, std::size_t{1} << kSetBits> sets;
  Set<kLongListWays> long_lists;
};

// Never destroyed, so that a call from a static destructor works. A child of `fork` starts afresh,
// since a lock may have been held by a thread that does not exist in the child.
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
  const std::size_t tensors = core::Signature::CountListed(call);
  Cache& cache = TheCache();
  return tensors > kMaxShortList
             ? cache.long_lists.FindOrMake(hash, tensors, config, call)
             : cache.sets[hash >> (64 - kSetBits)].FindOrMake(hash, tensors, config, call);
}

void RunCached(const Handle& handle, const Config& config, const Invocation& call) {
  FindPlan(config, call)->Run(handle, call);
}

}  // namespace infini::ops::inline triops_abi::detail
