// Each check first makes a pass without branches, which the compiler vectorises: it ORs numbers
// that must not be negative, and looks at the sign. Only if that is set does it search for the
// culprit.

#include "cpu/ragged/checks.h"

#include <algorithm>

namespace infini::ops::inline triops_abi::cpu {
namespace {

using Bits = std::uint64_t;
constexpr Bits kSign = Bits{1} << 63;
constexpr std::int64_t kBytesPerElement = sizeof(std::int64_t);

// The OR of the lengths of some of a batch's segments, with `kSign` if one may be bad.
Bits LengthBits(const base::Segments& segments, std::int64_t batch, Span some) {
  Bits lengths = 0;
  const auto check = [&](std::int64_t i) {
    const base::Segments::Range given = segments.Given(batch, i);
    lengths |= segments.Check(i, given).is_found
                   ? kSign
                   : static_cast<Bits>(given.end) - static_cast<Bits>(given.begin);
  };
  while (some.size() > 0 && !segments.IsInner(some.begin)) check(some.begin++);
  if (some.size() > 0 && !segments.IsInner(some.end - 1)) check(--some.end);
  if (some.size() == 0) return lengths;
  return segments.bounds.Visit([&](const auto* bounds) {
    const auto* const first = bounds + (segments.Origin(batch) + some.begin);
    const auto limit = static_cast<Bits>(segments.length);
    Bits sizes = 0;
    auto ends = static_cast<Bits>(first[0]);
    for (std::int64_t i = 0, count = some.size(); i < count; ++i) {
      const auto end = static_cast<Bits>(first[i + 1]);
      sizes |= end - static_cast<Bits>(first[i]);
      ends |= end | (limit - end);
    }
    return lengths | sizes | (ends & kSign);
  });
}

}  // namespace

std::uint64_t CheckSegments(const core::Context& context, const base::Segments& segments,
                            std::int64_t batches) {
  const std::int64_t count = segments.count;
  std::atomic<Bits> lengths = 0;
  ParallelFor(batches * count, kBytesPerElement, [&](std::int64_t begin, std::int64_t end) {
    Bits own = 0;
    for (std::int64_t batch = begin / count; batch * count < end; ++batch) {
      own |= LengthBits(
          segments, batch,
          {std::max<std::int64_t>(begin - batch * count, 0), std::min(end - batch * count, count)});
    }
    lengths |= own;
  });
  if ((lengths & kSign) == 0) return lengths;
  const auto flaw_of = [&](std::int64_t at) {
    return segments.Check(at % count, segments.Given(at / count, at % count));
  };
  const std::int64_t bad =
      FindFirst(batches * count, [&](std::int64_t at) { return flaw_of(at).is_found; });
  if (bad < batches * count)
    core::Throw({flaw_of(bad).kind, context.op, flaw_of(bad).value, segments.length});
  return lengths;
}

void CheckIndices(const core::Context& context, base::IntegerArray indices, std::int64_t count,
                  std::int64_t size) {
  const Bits last = static_cast<Bits>(size) - 1;
  const auto signs = [last](auto index) {
    return static_cast<Bits>(index) | (last - static_cast<Bits>(index));
  };
  std::atomic<Bits> all = 0;
  ParallelFor(count, kBytesPerElement, [&](std::int64_t begin, std::int64_t end) {
    all |= indices.Visit([=](const auto* typed) {
      Bits own = 0;
      for (std::int64_t i = begin; i < end; ++i) own |= signs(typed[i]);
      return own;
    });
  });
  if ((all & kSign) == 0) return;
  const std::int64_t bad =
      FindFirst(count, [=](std::int64_t i) { return (signs(indices[i]) & kSign) != 0; });
  if (bad < count) ThrowBadIndex(context, indices[bad], size);
}

}  // namespace infini::ops::inline triops_abi::cpu
