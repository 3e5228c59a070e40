#pragma once

// Shapes and dtypes for the operators whose calls relate too many tensors to be valid by chance.

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

#include "support/library.h"

namespace infini::ops::testing {

// The tensors of one call, which has one `dtype` of values and three `sizes`.
struct SuitedSpecs {
  std::optional<TensorSpec> Of(std::string_view op, std::string_view name) const {
    if (op == "rotary_embedding") return OfRotation(name);
    if (op == "paged_attention" || op == "reshape_and_cache_flash") return OfPages(name);
    if (op.starts_with("embedding_bag")) return OfBags(name);
    if (op.starts_with("moe_") || op == "grouped_topk") return OfExperts(op, name);
    return std::nullopt;
  }

  std::optional<TensorSpec> OfRotation(std::string_view name) const {
    const auto [tokens, heads, unused] = sizes;
    if (name == "positions") return Integers({tokens});
    if (name == "query") return Values({tokens, heads, 2});
    if (name == "key") return Values({tokens, 2});
    if (name == "cos_sin_cache") return Values({2, 2});
    return std::nullopt;
  }

  // There is one sequence, and one slot, as slots must be distinct.
  std::optional<TensorSpec> OfPages(std::string_view name) const {
    const auto [tokens, heads, head_size] = sizes;
    if (name == "query" || name == "key" || name == "value")
      return Values({tokens, heads, head_size});
    if (name.ends_with("_cache")) return Values({2, 3, heads, head_size});
    if (name == "block_table") return Integers({1, 2});
    if (name == "query_starts") return Integers({2});
    if (name == "lengths" || name == "slot_mapping") return Integers({1});
    return std::nullopt;
  }

  std::optional<TensorSpec> OfBags(std::string_view name) const {
    const auto [count, bags, width] = sizes;
    if (name == "input" || name == "indices" || name == "offset2bag") return Integers({count});
    if (name == "offsets" || name == "bag_size") return Integers({bags});
    if (name == "weight" || name == "grad") return Values({bags, width});
    if (name == "maximum_indices") return Integers({bags, width});
    if (name == "per_sample_weights") return Values({count});
    return std::nullopt;
  }

  std::optional<TensorSpec> OfExperts(std::string_view op, std::string_view name) const {
    constexpr std::size_t kExperts = 4;
    const auto [tokens, k, width] = sizes;
    if (name == "input" && op == "moe_sum") return Values({tokens, k, width});
    if (name == "input" || name == "rows") return Values({tokens, width});
    if (name == "topk_ids" || name == "inverse") return Integers({tokens, k});
    if (name == "weights") return Values({tokens, k});
    if (name == "scores") return Values({tokens, kExperts});
    if (name == "bias") return Values({kExperts});
    if (name == "expert_map") return Integers({2});
    return std::nullopt;
  }

  TensorSpec Values(const Tensor::Shape& shape) const { return {shape, dtype}; }
  static TensorSpec Integers(const Tensor::Shape& shape) { return {shape, DataType::kInt32}; }

  DataType dtype;
  std::array<std::size_t, 3> sizes;
};

}  // namespace infini::ops::testing
