#pragma once

#include <atomic>
#include <cstdint>

#include "core/dispatch/context.h"
#include "core/runtime/fault.h"
#include "cpu/runtime/parallel.h"
#include "ops/ragged/segments.h"

namespace infini::ops::inline triops_abi::cpu {

// The lowest position below `count` for which `is_bad` holds, or `count`.
template <class Predicate>
std::int64_t FindFirst(std::int64_t count, const Predicate& is_bad) {
  std::atomic<std::int64_t> first = count;
  ParallelFor(count, sizeof(std::int64_t), [&](std::int64_t i, std::int64_t end) {
    const Predicate own = is_bad;  // A copy that the compiler can keep in registers.
    while (i < end && !own(i)) ++i;
    std::int64_t seen = first.load();
    while (i < end && i < seen && !first.compare_exchange_weak(seen, i)) {
    }
  });
  return first;
}

// Throws for the first segment whose bounds are bad data.
inline void CheckSegments(const core::Context& context, const base::Segments& segments,
                          std::int64_t batches) {
  const auto flaw_of = [segments, batches](std::int64_t at) {
    const std::int64_t batch = batches == 1 ? 0 : at / segments.count;
    const std::int64_t i = at - batch * segments.count;
    return segments.Check(i, segments.Given(batch, i));
  };
  const std::int64_t count = batches * segments.count;
  const std::int64_t bad =
      FindFirst(count, [flaw_of](std::int64_t at) { return flaw_of(at).is_found; });
  if (bad < count)
    core::Throw({flaw_of(bad).kind, context.op, flaw_of(bad).value, segments.length});
}

[[noreturn]] inline void ThrowBadIndex(const core::Context& context, std::int64_t index,
                                       std::int64_t size) {
  core::Throw({core::Fault::Kind::kIndexOutOfRange, context.op, index, size});
}

}  // namespace infini::ops::inline triops_abi::cpu
