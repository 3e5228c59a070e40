#pragma once

// The scratch memory of a sampler: a few bytes for each group of tokens, in place of a copy of the
// logits. A GPU has a set of arrays for each row, and the CPU one for each thread. With what it
// adds of its own, a backend stays under the 64 bytes that are a quarter of a group of halves.

#include <bit>
#include <cstdint>

#include "core/dispatch/workspace.h"
#include "math/sampling.h"
#include "ops/sampling/engine.h"

namespace infini::ops::inline triops_abi::base {

// Bitmaps of tokens have words of 32 bits, as `allowed` has.
inline constexpr int kWordsPerGroup = math::sampling::kGroupSize / 32;

// The logits that a bias or a penalty changes, as a bitmap of their tokens and a packed array of
// their new values. A token's slot in that array is its rank in the bitmap.
struct LogitEdits {
  constexpr bool Has(std::int32_t token) const { return (bits[token / 32] >> token % 32 & 1) != 0; }

  constexpr std::uint32_t SlotOf(std::int32_t token) const {
    const std::int32_t group = token / math::sampling::kGroupSize;
    std::uint32_t slot = starts[group];
    for (int w = 0; w < kWordsPerGroup; ++w) {
      const int below = token % math::sampling::kGroupSize - 32 * w;
      const std::uint32_t mask = below >= 32 ? ~0U : below <= 0 ? 0 : (1U << below) - 1;
      slot += std::popcount(bits[group * kWordsPerGroup + w] & mask);
    }
    return slot;
  }

  constexpr std::uint32_t CountIn(std::int32_t group) const {
    std::uint32_t count = 0;
    for (int w = 0; w < kWordsPerGroup; ++w)
      count += std::popcount(bits[group * kWordsPerGroup + w]);
    return count;
  }

  std::uint32_t* bits;
  std::uint32_t* starts;  // The first slot of each group.
  float* values;
};

struct SamplingScratch {
  using Summary = math::sampling::Summary;
  using Mass = math::sampling::Mass;

  constexpr Summary* Summaries(std::int64_t set) const { return summaries + set * groups; }
  constexpr Summary* RawSummaries(std::int64_t set) const { return raw_summaries + set * groups; }
  constexpr Mass* Masses(std::int64_t set) const { return masses + set * groups; }

  std::int32_t groups;
  Summary* summaries;
  Summary* raw_summaries;  // Of the logits before any filter. Only logprobs need them.
  Mass* masses;            // Of the tokens that each group has before some bound.
};

class SamplingScratchPlan {
 public:
  SamplingScratchPlan(const SamplingProblem& problem, std::int64_t sets, core::Workspace& workspace)
      : groups_(problem.groups()),
        summaries_(workspace.Reserve<Summary>(sets * groups_)),
        raw_summaries_(workspace.Reserve<Summary>(problem.HasLogprobs() ? sets * groups_ : 0)),
        masses_(workspace.Reserve<Mass>(sets * groups_)) {}

  SamplingScratch In(const core::Context& context) const {
    return {groups_, summaries_.In(context), raw_summaries_.In(context), masses_.In(context)};
  }

 private:
  using Summary = math::sampling::Summary;
  using Mass = math::sampling::Mass;

  std::int32_t groups_;
  core::Workspace::Part<Summary> summaries_, raw_summaries_;
  core::Workspace::Part<Mass> masses_;
};

}  // namespace infini::ops::inline triops_abi::base
