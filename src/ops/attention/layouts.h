#pragma once

// The canonical layouts of arguments that have been validated.

#include <cstdint>
#include <optional>

#include "infini/ops/in_out_or_none.h"
#include "infini/ops/tensor.h"
#include "ops/attention/problems.h"

namespace infini::ops::inline triops_abi::base::attention {

Layout LayoutOf(const Tensor& query, const Tensor& key_cache, const Tensor& value_cache,
                const Tensor& block_table, const std::optional<Tensor>& query_starts,
                const Tensor& lengths, std::optional<double> scale, std::int64_t window,
                bool is_cumulative, const Tensor& out);

RotaryLayout RotaryLayoutOf(const Tensor& positions, const Tensor& query,
                            const schema::TensorOrNone& key, const Tensor& cos_sin_cache,
                            std::int64_t head_size, bool is_neox, std::int64_t rope_dim_offset,
                            bool inverse);

CacheWriteLayout CacheWriteLayoutOf(const Tensor& key, const Tensor& value,
                                    const Tensor& slot_mapping, const Tensor& key_cache,
                                    const Tensor& value_cache);

}  // namespace infini::ops::inline triops_abi::base::attention
