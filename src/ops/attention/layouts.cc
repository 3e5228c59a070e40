#include "ops/attention/layouts.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace infini::ops::inline triops_abi::base::attention {
namespace {

std::int64_t Size(const Tensor& tensor, std::int64_t dim) {
  return static_cast<std::int64_t>(tensor.size(dim));
}

// A plan serves any stride in a dimension of size 1, and 0 does not spoil an alignment.
std::int64_t Stride(const Tensor& tensor, std::int64_t dim) {
  return tensor.size(dim) > 1 ? tensor.stride(dim) : 0;
}

HeadStrides HeadStridesOf(const Tensor& tensor) {
  return {Stride(tensor, -3), Stride(tensor, -2), Stride(tensor, -1)};
}

PagedStrides PagedStridesOf(const Tensor& cache) {
  return {HeadStridesOf(cache), Stride(cache, 0)};
}

RotaryLayout::Operand RotaryOperandOf(const Tensor& tensor, const Tensor& positions,
                                      std::int64_t head_size) {
  const auto rank = static_cast<std::int64_t>(positions.ndim());
  const bool is_flat = tensor.ndim() == positions.ndim() + 1;
  const std::int64_t heads = is_flat ? Size(tensor, -1) / head_size : Size(tensor, -2);
  const std::int64_t element = Stride(tensor, -1);
  const std::int64_t head = heads <= 1 ? 0 : is_flat ? head_size * element : tensor.stride(-2);
  return {heads, {{Stride(tensor, rank - 1), head, element}, rank == 2 ? Stride(tensor, 0) : 0}};
}

}  // namespace

Layout LayoutOf(const Tensor& query, const Tensor& key_cache, const Tensor& value_cache,
                const Tensor& block_table, const std::optional<Tensor>& query_starts,
                const Tensor& lengths, std::optional<double> scale, std::int64_t window,
                bool is_cumulative, const Tensor& out) {
  const auto count = [](const Tensor& tensor, std::int64_t dim) {
    return static_cast<int>(std::min(Size(tensor, dim), kMaxCount));
  };
  const int tokens = count(query, 0), heads = count(query, 1), head_size = count(query, 2);
  const int page_size = count(key_cache, 1), key_heads = count(key_cache, 2);
  const int sequences = count(block_table, 0);
  const std::int64_t capacity = std::int64_t{page_size} * count(block_table, 1);
  return {.dtype = query.dtype(),
          .tokens = tokens,
          .heads = heads,
          .key_heads = key_heads,
          .head_size = head_size,
          .sequences = sequences,
          .by_group = math::Divider<std::uint32_t>(heads / key_heads),
          .by_page_size = math::Divider<std::uint32_t>(page_size),
          .pages = Size(key_cache, 0),
          .capacity = static_cast<int>(std::min(capacity, kMaxCount)),
          .window = static_cast<int>(window == 0 ? kMaxCount : std::min(window, kMaxCount)),
          .log2_scale =
              static_cast<float>(scale.value_or(1 / std::sqrt(head_size)) * std::numbers::log2e),
          .query_strides = HeadStridesOf(query),
          .out_strides = HeadStridesOf(out),
          .cache_strides = {PagedStridesOf(key_cache), PagedStridesOf(value_cache)},
          .table_row_stride = Stride(block_table, 0),
          .table_stride = Stride(block_table, 1),
          .starts_stride = query_starts ? Stride(*query_starts, 0) : 0,
          .lengths_stride = Stride(lengths, 0),
          .uniform_queries = sequences == 0 ? 0 : tokens / sequences,
          .is_cumulative = is_cumulative};
}

RotaryLayout RotaryLayoutOf(const Tensor& positions, const Tensor& query,
                            const schema::TensorOrNone& key, const Tensor& cos_sin_cache,
                            std::int64_t head_size, bool is_neox, std::int64_t rope_dim_offset,
                            bool inverse) {
  const bool has_batch = positions.ndim() == 2;
  return {.dtype = query.dtype(),
          .table_dtype = cos_sin_cache.dtype(),
          .batch = has_batch ? Size(positions, 0) : 1,
          .tokens = Size(positions, -1),
          .position_batch_stride = has_batch ? Stride(positions, 0) : 0,
          .position_stride = Stride(positions, -1),
          .query = RotaryOperandOf(query, positions, head_size),
          .key = key.has_value() ? RotaryOperandOf(*key, positions, head_size)
                                 : RotaryLayout::Operand{},
          .table_rows = Size(cos_sin_cache, 0),
          .table_row_stride = Stride(cos_sin_cache, 0),
          .table_stride = Stride(cos_sin_cache, 1),
          .pairs = Size(cos_sin_cache, 1) / 2,
          .offset = rope_dim_offset,
          .is_neox = is_neox,
          .inverse = inverse};
}

CacheWriteLayout CacheWriteLayoutOf(const Tensor& key, const Tensor& value,
                                    const Tensor& slot_mapping, const Tensor& key_cache,
                                    const Tensor& value_cache) {
  return {.dtype = key.dtype(),
          .tokens = Size(slot_mapping, 0),
          .heads = Size(key, 1),
          .head_size = Size(key, 2),
          .page_size = Size(key_cache, 1),
          .slots = Size(key_cache, 0) * Size(key_cache, 1),
          .slot_stride = Stride(slot_mapping, 0),
          .sources = {HeadStridesOf(key), HeadStridesOf(value)},
          .caches = {PagedStridesOf(key_cache), PagedStridesOf(value_cache)}};
}

}  // namespace infini::ops::inline triops_abi::base::attention
