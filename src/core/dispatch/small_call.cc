#include "core/dispatch/small_call.h"

#include <atomic>

namespace infini::ops::inline triops_abi::core {
namespace {

std::atomic<std::int64_t> small_limit = 1 << 20;

}  // namespace

bool IsSmallCall(std::int64_t count, int weight) {
  return count <= small_limit.load(std::memory_order_relaxed) / weight;
}

std::int64_t SetSmallCallLimit(std::int64_t limit) { return small_limit.exchange(limit); }

}  // namespace infini::ops::inline triops_abi::core
