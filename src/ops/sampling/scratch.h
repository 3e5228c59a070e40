#pragma once

// The scratch memory of a sampler: a few bytes for each group of tokens, in place of a copy of the
// logits. A GPU has a set of arrays for each row, and the CPU one for each thread.

#include <algorithm>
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
  std::uint32_t* counts;  // One for each slot. They last only until `values` is complete.
};

struct SamplingScratch {
  using Summary = math::sampling::Summary;
  using Mass = math::sampling::Mass;

  constexpr Summary* Summaries(std::int64_t set) const { return summaries + set * groups; }
  constexpr Summary* RawSummaries(std::int64_t set) const { return raw_summaries + set * groups; }
  constexpr Mass* Masses(std::int64_t set) const { return masses + set * masses_pitch; }
  constexpr LogitEdits Edits(std::int64_t set) const {
    return {bits + set * groups * kWordsPerGroup, starts + set * groups, values + set * slots,
            counts + set * 2 * masses_pitch};
  }

  std::int32_t groups, slots, masses_pitch;
  Summary* summaries;
  Summary* raw_summaries;  // Of the logits before any filter. Only logprobs need them.
  Mass* masses;            // Of the tokens that each group has before some bound.
  std::uint32_t* counts;   // They share the bytes of `masses`, which are written later.
  std::uint32_t* bits;
  std::uint32_t* starts;
  float* values;
};

class SamplingScratchPlan {
 public:
  SamplingScratchPlan(const SamplingProblem& problem, std::int64_t sets, core::Workspace& workspace)
      : groups_(problem.groups()),
        slots_(std::min(problem.bias_width + problem.history_width, problem.vocabulary)),
        masses_pitch_(std::max(groups_, math::CeilDiv(slots_, 2))),
        summaries_(workspace.Reserve<Summary>(sets * groups_)),
        raw_summaries_(workspace.Reserve<Summary>(problem.HasLogprobs() ? sets * groups_ : 0)),
        masses_(workspace.Reserve<Mass>(sets * masses_pitch_)),
        bits_(workspace.Reserve<std::uint32_t>(slots_ > 0 ? sets * groups_ * kWordsPerGroup : 0)),
        starts_(workspace.Reserve<std::uint32_t>(slots_ > 0 ? sets * groups_ : 0)),
        values_(workspace.Reserve<float>(sets * slots_)) {}

  SamplingScratch In(const core::Context& context) const {
    Mass* const masses = masses_.In(context);
    return {groups_,
            slots_,
            masses_pitch_,
            summaries_.In(context),
            raw_summaries_.In(context),
            masses,
            reinterpret_cast<std::uint32_t*>(masses),
            bits_.In(context),
            starts_.In(context),
            values_.In(context)};
  }

 private:
  using Summary = math::sampling::Summary;
  using Mass = math::sampling::Mass;
  template <class T>
  using Part = core::Workspace::Part<T>;

  std::int32_t groups_, slots_, masses_pitch_;
  Part<Summary> summaries_, raw_summaries_;
  Part<Mass> masses_;
  Part<std::uint32_t> bits_, starts_;
  Part<float> values_;
};

}  // namespace infini::ops::inline triops_abi::base
