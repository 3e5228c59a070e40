// The steps of `multinomial`. The compiler vectorises the loops over all weights.

#include "math/categorical.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "core/runtime/fault.h"
#include "cpu/random/blocks.h"
#include "cpu/random/random.h"
#include "cpu/runtime/isa.h"

#define HWY_TARGET_INCLUDE "cpu/random/categorical.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

template <class T>
bool AreWeights(const T* weights, std::int64_t count) {
  math::WordOf<T> bad = 0;
  for (std::int64_t i = 0; i < count; ++i) bad |= math::IsWeight(weights[i]) ? 0 : 1;
  return bad == 0;
}

// These two return whether all weights are valid.
template <class T>
HWY_FLATTEN bool WriteRaceKeys(const RandomBlocks& blocks, const T* weights, std::int64_t count,
                               math::WordOf<T>* HWY_RESTRICT keys) {
  std::uint32_t words[4 * RandomBlocks::kCapacity];
  for (std::int64_t i = 0; i < math::CeilDiv(count, 4); ++i) {
    for (int w = 0; w < 4; ++w) words[4 * i + w] = blocks.words[w][i];
  }
  for (std::int64_t i = 0; i < count; ++i) keys[i] = math::RaceKey(weights[i], words[i]);
  return AreWeights(weights, count);
}

// Sums the groups of `count` weights from `weights` on, which is the start of a group of `row`.
template <class T>
HWY_FLATTEN bool SumRowGroups(math::FixedPointRow<T> row, const T* weights, std::int64_t count,
                              std::uint64_t* HWY_RESTRICT sums) {
  constexpr int kGroup = math::FixedPointRow<T>::kGroup;
  constexpr std::int64_t kChunk = 32 * kGroup;  // The scaled weights stay in the L1 cache.
  std::uint64_t scaled[kChunk + kGroup];
  bool is_valid = true;
  for (std::int64_t first = 0; first < count; first += kChunk) {
    const std::int64_t length = std::min(kChunk, count - first);
    for (std::int64_t i = 0; i < length; ++i) scaled[i] = row.Scaled(weights[first + i]);
    std::fill_n(scaled + length, kGroup, 0);
    for (std::int64_t i = 0; i < length; i += kGroup)
      sums[(first + i) / kGroup] =
          std::accumulate(scaled + i, scaled + i + kGroup, std::uint64_t{0});
    is_valid &= AreWeights(weights + first, length);
  }
  return is_valid;
}

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu {
namespace {

using Kind = core::Fault::Kind;

template <class T>
[[noreturn]] void ThrowBadWeight(const char* op, const base::DrawProblem& problem,
                                 const T* weights) {
  const T* const bad =
      std::find_if_not(weights, weights + problem.rows * problem.length, math::IsWeight<T>);
  core::Throw({Kind::kBadWeight, op, *bad, (bad - weights) / problem.length});
}

// Calls `body(row, columns)` for each row's part of `span`, which counts through rows of `length`.
template <class Body>
void ForEachRowPart(Span span, std::int64_t length, const Body& body) {
  for (std::int64_t row = span.begin / length; row * length < span.end; ++row) {
    body(row, Span{std::max<std::int64_t>(span.begin - row * length, 0),
                   std::min(span.end - row * length, length)});
  }
}

}  // namespace

void Categorical::WriteKeys(const core::Context& context, const base::RandomSource& source,
                            const void* weights, void* keys) const {
  problem_.VisitWeight([&]<class T>(T) {
    const auto write = TRIOPS_DISPATCH(WriteRaceKeys<T>);
    const auto* const typed = static_cast<const T*>(weights);
    std::atomic<bool> is_valid = true;
    ForEachChunk(source.Load(), problem_.rows * problem_.length, 4,
                 [&](const RandomBlocks& blocks, std::int64_t first, std::int64_t length) {
                   auto* const to = static_cast<math::WordOf<T>*>(keys) + first;
                   if (!write(blocks, typed + first, length, to)) is_valid = false;
                 });
    if (!is_valid) ThrowBadWeight(context.op, problem_, typed);
  });
}

void Categorical::TakeWinners(const core::Context& context, const void* keys,
                              const std::int64_t* indices, std::int64_t* out) const {
  const std::int64_t samples = problem_.samples;
  problem_.VisitWeight([&]<class T>(T) {
    for (std::int64_t row = 0; row < problem_.rows; ++row) {
      const auto* const best = static_cast<const math::WordOf<T>*>(keys) + row * samples;
      if (best[samples - 1] != 0) continue;
      core::Throw(
          {Kind::kTooFewWeights, context.op, std::find(best, best + samples, 0) - best, row});
    }
  });
  ParallelFor(problem_.rows * samples, 2 * sizeof(*out), [&](std::int64_t begin, std::int64_t end) {
    std::copy(indices + begin, indices + end, out + begin);
  });
}

void Categorical::SumGroups(const core::Context& context, const void* weights, const void* largest,
                            std::uint64_t* sums) const {
  problem_.VisitWeight([&]<class T>(T) {
    using Row = math::FixedPointRow<T>;
    const auto sum = TRIOPS_DISPATCH(SumRowGroups<T>);
    const auto* const typed = static_cast<const T*>(weights);
    const std::int64_t length = problem_.length;
    const std::int64_t groups = Row::GroupsOf(length);
    std::atomic<bool> is_valid = true;
    const auto sum_part = [&](std::int64_t row, Span part) {
      const T* const start = typed + row * length;
      const std::int64_t first = part.begin * Row::kGroup;
      if (!sum(Row(start, length, problem_.headroom, static_cast<const T*>(largest)[row]),
               start + first, std::min(part.end * Row::kGroup, length) - first,
               sums + row * groups + part.begin))
        is_valid = false;
    };
    ParallelFor(problem_.rows * groups, Row::kGroup * sizeof(std::uint64_t),
                [&](std::int64_t begin, std::int64_t end) {
                  ForEachRowPart({begin, end}, groups, sum_part);
                });
    if (!is_valid) ThrowBadWeight(context.op, problem_, typed);
  });
}

void Categorical::Draw(const core::Context& context, const base::RandomSource& source,
                       const void* weights, const void* largest, const std::uint64_t* sums,
                       std::int64_t* out) const {
  problem_.VisitWeight([&]<class T>(T) {
    using Row = math::FixedPointRow<T>;
    const std::int64_t length = problem_.length;
    const std::int64_t samples = problem_.samples;
    const std::int64_t groups = Row::GroupsOf(length);
    for (std::int64_t row = 0; row < problem_.rows; ++row) {
      if (sums[(row + 1) * groups - 1] == 0)
        core::Throw({Kind::kTooFewWeights, context.op, 0, row});
    }
    const auto draw_chunk = [&](const RandomBlocks& blocks, std::int64_t first,
                                std::int64_t count) {
      ForEachRowPart({first, first + count}, samples, [&](std::int64_t row, Span part) {
        const Row fixed(static_cast<const T*>(weights) + row * length, length, problem_.headroom,
                        static_cast<const T*>(largest)[row]);
        for (std::int64_t i = row * samples + part.begin; i < row * samples + part.end; ++i) {
          const auto random = math::WordAt<std::uint64_t>(blocks[(i - first) / 2], i % 2);
          out[i] = fixed.Draw(sums + row * groups, random);
        }
      });
    };
    ForEachChunk(source.Load(), problem_.rows * samples, 2, draw_chunk);
  });
}

}  // namespace infini::ops::inline triops_abi::cpu
#endif
