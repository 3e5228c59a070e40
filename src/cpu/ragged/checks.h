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

// Throws for the first segment whose bounds are bad data. Returns the bitwise OR of the segments'
// lengths, which tells whether any reaches a given power of two.
std::uint64_t CheckSegments(const core::Context& context, const base::Segments& segments,
                            std::int64_t batches);

// Throws for the first of `count` indices that is negative, or not below `size`.
void CheckIndices(const core::Context& context, base::IntegerArray indices, std::int64_t count,
                  std::int64_t size);

[[noreturn]] inline void ThrowBadIndex(const core::Context& context, std::int64_t index,
                                       std::int64_t size) {
  core::Throw({core::Fault::Kind::kIndexOutOfRange, context.op, index, size});
}

}  // namespace infini::ops::inline triops_abi::cpu
