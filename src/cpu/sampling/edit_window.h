#pragma once

#include <array>
#include <cstdint>

#include "cpu/sampling/group_loops.h"
#include "ops/sampling/engine.h"
#include "ops/sampling/scratch.h"

namespace infini::ops::inline triops_abi::cpu::sampling {

// The `base::LogitEdits` of a row. Their bitmap is in the workspace, which so does not grow with
// the lists. The values are kept here, for a window of whole groups. That is the whole row, unless
// its lists name more than `kMaxSlots` different tokens. A group outside the window then moves it,
// which reads the lists again.
class EditWindow {
 public:
  // The workspace for the bitmap, and for the first slot of each group and of the end.
  static std::int64_t WordsFor(const base::SamplingProblem& problem) {
    return problem.HasEdits() ? problem.groups() * (base::kWordsPerGroup + 1) + 1 : 0;
  }

  EditWindow(const base::SamplingProblem& problem, const base::SamplingData& data, std::int64_t row,
             const base::SamplingRequest& request, std::uint32_t* words);

  void Apply(std::int32_t group, Group& logits);

 private:
  // The window then takes 256 KiB of the stack, and stays in the L2 cache.
  static constexpr std::uint32_t kMaxSlots = 1 << 15;

  void MoveTo(std::int32_t group);
  std::uint32_t SlotOf(std::int32_t token) const {
    return edits_.SlotOf(token) - edits_.starts[first_];
  }

  // Calls `visit(column, token)` for the entries of a list that lie in the window.
  template <class Visit>
  void ForEachListed(const base::StridedRows& list, std::int32_t width, const Visit& visit) const;
  // Calls `visit(offset)` for the tokens of a group that are in the bitmap.
  template <class Visit>
  void ForEachMarked(std::int32_t group, const Visit& visit) const;

  const base::SamplingProblem& problem_;
  const base::SamplingData& data_;
  std::int64_t row_;
  const base::SamplingRequest& request_;
  base::LogitEdits edits_;    // Without values.
  std::int32_t first_, end_;  // The groups of the window.
  std::array<float, kMaxSlots> values_;
  std::array<std::uint32_t, kMaxSlots> counts_;
};

}  // namespace infini::ops::inline triops_abi::cpu::sampling
