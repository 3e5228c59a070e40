#pragma once

// Each operator of the attention family is one engine.

#include <cstdint>
#include <optional>

#include "base/paged_attention.h"
#include "base/reshape_and_cache_flash.h"
#include "base/rotary_embedding.h"
#include "infini/ops/registry.h"
#include "ops/attention/engine.h"
#include "ops/attention/layouts.h"

namespace infini::ops::inline triops_abi::lowering {

template <class Engines>
class PagedAttention final : public core::WithWorkspace<ops::PagedAttention> {
 public:
  PagedAttention(const Tensor& query, const Tensor& key_cache, const Tensor& value_cache,
                 const Tensor& block_table, const std::optional<Tensor>& query_starts,
                 const Tensor& lengths, std::optional<double> scale, std::int64_t window,
                 bool is_cumulative, const Tensor& out)
      : WithWorkspace(query, key_cache, value_cache, block_table, query_starts, lengths, scale,
                      window, is_cumulative, out),
        layout_(base::attention::LayoutOf(query, key_cache, value_cache, block_table, query_starts,
                                          lengths, scale, window, is_cumulative, out)),
        attention_(layout_, workspace_) {}

  void operator()(const Tensor& query, const Tensor& key_cache, const Tensor& value_cache,
                  const Tensor& block_table, const std::optional<Tensor>& query_starts,
                  const Tensor& lengths, std::optional<double> /*scale*/, std::int64_t /*window*/,
                  bool /*is_cumulative*/, const Tensor& out) const override {
    using base::attention::Integers;
    attention_.Run(
        {kName, out.device(), handle()},
        {layout_,
         query.data(),
         {key_cache.data(), value_cache.data()},
         {block_table.data(), block_table.dtype()},
         query_starts ? Integers(query_starts->data(), query_starts->dtype()) : Integers(),
         {lengths.data(), lengths.dtype()},
         out.data()});
  }

 private:
  base::attention::Layout layout_;
  typename Engines::Attention attention_;
};

template <class Engines>
class RotaryEmbedding final : public ops::RotaryEmbedding {
 public:
  RotaryEmbedding(const Tensor& positions, const Tensor& query, const schema::TensorOrNone& key,
                  const Tensor& cos_sin_cache, std::int64_t head_size, bool is_neox,
                  std::int64_t rope_dim_offset, bool inverse)
      : ops::RotaryEmbedding(positions, query, key, cos_sin_cache, head_size, is_neox,
                             rope_dim_offset, inverse),
        rotary_(base::attention::RotaryLayoutOf(positions, query, key, cos_sin_cache, head_size,
                                                is_neox, rope_dim_offset, inverse)) {}

  void operator()(const Tensor& positions, const Tensor& query, const schema::TensorOrNone& key,
                  const Tensor& cos_sin_cache, std::int64_t /*head_size*/, bool /*is_neox*/,
                  std::int64_t /*rope_dim_offset*/, bool /*inverse*/) const override {
    rotary_.Run(
        {kName, query.device(), handle()},
        {{positions.data(), positions.dtype()}, query.data(), (*key).data(), cos_sin_cache.data()});
  }

 private:
  typename Engines::Rotary rotary_;
};

template <class Engines>
class ReshapeAndCacheFlash final : public ops::ReshapeAndCacheFlash {
 public:
  ReshapeAndCacheFlash(const Tensor& key, const Tensor& value, const Tensor& slot_mapping,
                       const Tensor& key_cache, const Tensor& value_cache)
      : ops::ReshapeAndCacheFlash(key, value, slot_mapping, key_cache, value_cache),
        writer_(base::attention::CacheWriteLayoutOf(key, value, slot_mapping, key_cache,
                                                    value_cache)) {}

  void operator()(const Tensor& key, const Tensor& value, const Tensor& slot_mapping,
                  const Tensor& key_cache, const Tensor& value_cache) const override {
    writer_.Run({kName, key.device(), handle()}, {{slot_mapping.data(), slot_mapping.dtype()},
                                                  {key.data(), value.data()},
                                                  {key_cache.data(), value_cache.data()}});
  }

 private:
  typename Engines::CacheWriter writer_;
};

template <class Engines>
void AddAttention(Registry& registry, Device::Type type) {
  registry.Add<ops::PagedAttention, PagedAttention<Engines>>(type);
  registry.Add<ops::ReshapeAndCacheFlash, ReshapeAndCacheFlash<Engines>>(type);
  registry.Add<ops::RotaryEmbedding, RotaryEmbedding<Engines>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
