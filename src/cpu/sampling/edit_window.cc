#include "cpu/sampling/edit_window.h"

#include <algorithm>
#include <bit>

namespace infini::ops::inline triops_abi::cpu::sampling {

using base::kWordsPerGroup;

template <class Visit>
void EditWindow::ForEachListed(const base::StridedRows& list, std::int32_t width,
                               const Visit& visit) const {
  const auto first = static_cast<std::uint32_t>(first_ * kGroupSize);
  const auto size = static_cast<std::uint32_t>((end_ - first_) * kGroupSize);
  for (std::int32_t column = 0; column < width; ++column) {
    const auto token = static_cast<std::int32_t>(list.Integer(row_, column));
    if (static_cast<std::uint32_t>(token) - first < size) visit(column, token);
  }
}

template <class Visit>
void EditWindow::ForEachMarked(std::int32_t group, const Visit& visit) const {
  for (int w = 0; w < kWordsPerGroup; ++w) {
    for (std::uint32_t left = edits_.bits[group * kWordsPerGroup + w]; left != 0; left &= left - 1)
      visit(32 * w + std::countr_zero(left));
  }
}

EditWindow::EditWindow(const base::SamplingProblem& problem, const base::SamplingData& data,
                       std::int64_t row, const base::SamplingRequest& request, std::uint32_t* words)
    : problem_(problem),
      data_(data),
      row_(row),
      request_(request),
      edits_{words, words + std::int64_t{problem.groups()} * kWordsPerGroup, nullptr},
      first_(0),
      end_(problem.groups()) {
  std::fill(edits_.bits, edits_.starts, 0);
  const auto mark = [&](std::int32_t /*column*/, std::int32_t token) {
    edits_.bits[token / 32] |= 1U << token % 32;
  };
  ForEachListed(data.bias_tokens, problem.bias_width, mark);
  ForEachListed(data.history, problem.history_width, mark);
  edits_.starts[0] = 0;
  for (std::int32_t group = 0; group < end_; ++group)
    edits_.starts[group + 1] = edits_.starts[group] + edits_.CountIn(group);
  MoveTo(0);
}

void EditWindow::Apply(std::int32_t group, Group& logits) {
  if (group < first_ || group >= end_) MoveTo(group);
  std::uint32_t slot = edits_.starts[group] - edits_.starts[first_];
  ForEachMarked(group, [&](int offset) { logits[offset] = values_[slot++]; });
}

void EditWindow::MoveTo(std::int32_t group) {
  first_ = group;
  const std::uint32_t* const beyond =
      std::upper_bound(edits_.starts + first_, edits_.starts + problem_.groups() + 1,
                       edits_.starts[first_] + kMaxSlots);
  end_ = static_cast<std::int32_t>(beyond - edits_.starts) - 1;

  const std::int64_t source = data_.SourceOf(row_);
  std::uint32_t slots = 0;
  for (std::int32_t g = first_; g < end_; ++g) {
    ForEachMarked(g, [&](int offset) {
      values_[slots++] = data_.logits.Real(source, g * kGroupSize + offset);
    });
  }

  ForEachListed(data_.bias_tokens, problem_.bias_width,
                [&](std::int32_t column, std::int32_t token) {
                  float& value = values_[SlotOf(token)];
                  value = AddBias(value, data_.bias.Real(row_, column));
                });

  constexpr std::uint32_t kIsInHistory = 1U << 31;
  std::fill_n(counts_.begin(), slots, 0);
  ForEachListed(data_.history, problem_.history_width,
                [&](std::int32_t column, std::int32_t token) {
                  std::uint32_t& count = counts_[SlotOf(token)];
                  count = (count | kIsInHistory) + (column >= request_.prompt_length ? 1 : 0);
                });
  for (std::uint32_t slot = 0; slot < slots; ++slot) {
    if (const std::uint32_t count = counts_[slot]; count != 0)
      values_[slot] = request_.penalties.Apply(values_[slot], count - kIsInHistory);
  }
}

}  // namespace infini::ops::inline triops_abi::cpu::sampling
