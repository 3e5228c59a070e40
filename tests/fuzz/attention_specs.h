#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

#include "support/library.h"

namespace infini::ops::testing {

// A shape and a dtype that suit a tensor of the attention family, whose calls relate too many
// tensors to be valid by chance. There is one sequence, and one slot, as slots must be distinct.
inline std::optional<TensorSpec> AttentionSpecOf(std::string_view op, std::string_view name,
                                                 DataType dtype,
                                                 const std::array<std::size_t, 3>& sizes) {
  const auto [tokens, heads, head_size] = sizes;
  const auto integers = [](const Tensor::Shape& shape) {
    return TensorSpec{shape, DataType::kInt32};
  };
  if (op == "rotary_embedding") {
    if (name == "positions") return integers({tokens});
    if (name == "query") return {{{tokens, heads, 2}, dtype}};
    if (name == "key") return {{{tokens, 2}, dtype}};
    if (name == "cos_sin_cache") return {{{2, 2}, dtype}};
  } else if (op == "paged_attention" || op == "reshape_and_cache_flash") {
    if (name == "query" || name == "key" || name == "value")
      return {{{tokens, heads, head_size}, dtype}};
    if (name.ends_with("_cache")) return {{{2, 3, heads, head_size}, dtype}};
    if (name == "block_table") return integers({1, 2});
    if (name == "query_starts") return integers({2});
    if (name == "lengths" || name == "slot_mapping") return integers({1});
  }
  return std::nullopt;
}

}  // namespace infini::ops::testing
