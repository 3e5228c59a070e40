#include "ops/attention/partition.h"

namespace infini::ops::inline triops_abi::base::attention {

PartitionPlan::PartitionPlan(const Layout& layout, core::Workspace& workspace)
    : tokens_(layout.tokens),
      sequences_(layout.sequences),
      group_(layout.group()),
      max_split_queries_(std::max(kMaxSplitRows / group_, 1)) {
  const int max_keys = std::min(layout.capacity, layout.window + max_split_queries_ - 1);
  max_splits_ = std::clamp(math::CeilDiv(max_keys, 1 << MinSplitShift(layout)), 1, kMaxPartials);
  const int per_sequence = std::min(max_split_queries_ * max_splits_, kMaxPartials);
  if (std::int64_t{sequences_} * per_sequence < std::int64_t{tokens_} * max_splits_) {
    partials_.per_sequence = per_sequence;
  } else {
    partials_.per_token = max_splits_;
  }
  partials_.heads = layout.heads;
  partials_.row_length =
      math::CeilDiv(layout.head_size, Partials::kRowMultiple) * Partials::kRowMultiple;
  if (!may_split()) return;
  const std::int64_t count = MaxPartialsPerHead() * layout.heads;
  normalizers_ = workspace.Reserve<Normalizer>(count);
  rows_ = workspace.Reserve<float>(count * partials_.row_length);
}

std::int64_t PartitionPlan::MaxPromptTasks(int prompt_rows) const {
  const int prompts = std::min(sequences_, tokens_ / (max_split_queries_ + 1));
  return prompts == 0 ? 0 : std::int64_t{tokens_} * group_ / prompt_rows + prompts;
}

std::int64_t PartitionPlan::MaxSplitTasks() const {
  return MaxPartialsPerHead() * math::CeilDiv(group_, kSplitTileRows);
}

Partials PartitionPlan::PartialsIn(const core::Context& context) const {
  Partials partials = partials_;
  if (may_split() && MaxPartialsPerHead() > 0) {
    partials.normalizers = normalizers_.In(context);
    partials.rows = rows_.In(context);
  }
  return partials;
}

std::int64_t PartitionPlan::MaxPartialsPerHead() const {
  return std::int64_t{sequences_} * partials_.per_sequence +
         std::int64_t{tokens_} * partials_.per_token;
}

}  // namespace infini::ops::inline triops_abi::base::attention
