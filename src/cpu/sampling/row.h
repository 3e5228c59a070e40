#pragma once

#include <cstdint>
#include <span>

#include "cpu/sampling/edit_window.h"
#include "cpu/sampling/group_loops.h"
#include "ops/sampling/engine.h"
#include "ops/sampling/scratch.h"

namespace infini::ops::inline triops_abi::cpu::sampling {

struct Arguments {
  const base::SamplingProblem& problem;
  const base::SamplingData& data;
  base::SamplingScratch scratch;
  GroupLoops loops;
};

// One row of logits, raw or with its mask, bias and penalties. It is summarized when it is made.
// After that, a search reads only the groups whose summaries show that they matter.
class Row {
 public:
  static Row Raw(const Arguments& arguments, std::int64_t row, int thread);
  // `edits` is null if the call has no lists.
  static Row Adjusted(const Arguments& arguments, std::int64_t row, int thread,
                      const base::SamplingRequest& request, EditWindow* edits);

  float max() const { return max_; }
  const Weights& weights() const { return weights_; }
  Mass MassOf(float logit) const { return arguments_.loops.mass_of(logit, weights_); }

  void Load(std::int32_t group, Group& logits) const;

  // Both set `masses()` and return their sum: from the summaries, or of the keys up to `bound`.
  Mass WeighAll() const;
  Mass Weigh(Key bound) const;
  std::span<Mass> masses() const { return masses_; }

  // The first `count` keys in order, or all up to `bound` if those are fewer. They are in `memory`,
  // which has room for `kSortedKeys`.
  static constexpr std::size_t kSortedKeys = 2 * base::kMaxTopCount;
  std::span<const Key> SortFirst(std::int32_t count, Key bound, Key* memory) const;

  // The bound that keeps `count` tokens, or the fewest that have a mass of `limit`. It is at most
  // `bound`.
  Key SelectByCount(std::int32_t count, Key bound) const;
  Key SelectByMass(Mass limit, Key bound) const;

 private:
  Row(const Arguments& arguments, std::int64_t row, int thread, bool is_raw, EditWindow* edits);

  void SummarizeGroups(float temperature, bool needs_masses);

  // Calls `visit(key)` for the keys from `low` to `high`, which may shrink meanwhile.
  template <class Visit>
  void ForEachKey(Key low, const Key& high, const Visit& visit) const;
  template <class Measure>
  Key Select(Mass needed, Key bound, const Measure& measure) const;

  const Arguments& arguments_;
  std::int64_t row_, source_;
  std::int32_t groups_;
  bool is_masked_;
  EditWindow* edits_;
  Summary* summaries_;
  std::span<Mass> masses_;
  float max_ = 0;
  Weights weights_{0, 1};
};

}  // namespace infini::ops::inline triops_abi::cpu::sampling
