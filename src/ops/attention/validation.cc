// Validation of attention, and of the operators that prepare its queries and caches.

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "base/paged_attention.h"
#include "base/reshape_and_cache_flash.h"
#include "base/rotary_embedding.h"
#include "ops/attention/problems.h"
#include "ops/check.h"
#include "ops/describe.h"

namespace infini::ops::inline triops_abi {
namespace {

using base::attention::kMaxCount;
using base::attention::kMaxHeads;
using core::Bracketed;

// Checks each tensor of a call, which must be on the device of the `first`.
class ArgumentCheck : public base::Check {
 public:
  ArgumentCheck(const char* op, const char* first_name, const Tensor& first)
      : Check(op), first_name_(first_name), first_(first) {
    NarrowFloats(first_name, first);
  }

  void NarrowFloats(const char* name, const Tensor& tensor) const {
    SameDevice(name, tensor, first_name_, first_);
    if (IsFloatingPoint(tensor.dtype()) && tensor.dtype() != DataType::kFloat64) return;
    Fail("{} has dtype {}; expected float16, bfloat16 or float32", name, ToString(tensor.dtype()));
  }

  void Integers(const char* name, const Tensor& tensor) const {
    SameDevice(name, tensor, first_name_, first_);
    Index(name, tensor);
  }

  void LikeFirst(const char* name, const Tensor& tensor) const {
    SameDevice(name, tensor, first_name_, first_);
    Type(name, tensor, first_.dtype());
  }

  void ShapeIs(bool is_right, const char* name, const Tensor& tensor,
               std::string_view expected) const {
    if (!is_right) Fail("{} has shape {}; expected {}", name, Bracketed(tensor.shape()), expected);
  }

  // The first is [tokens, heads, head size], and the caches have that head size.
  void Caches(const Tensor& key_cache, const Tensor& value_cache) const {
    ShapeIs(first_.ndim() == 3 && first_.size(1) > 0 && first_.size(2) > 0, first_name_, first_,
            "[tokens, heads, head size], with heads that are not empty");
    LikeFirst("key_cache", key_cache);
    ShapeIs(key_cache.ndim() == 4 && key_cache.size(3) == first_.size(2), "key_cache", key_cache,
            fmt::format("[pages, page size, heads, {}]", first_.size(2)));
    LikeFirst("value_cache", value_cache);
    Shape("value_cache", value_cache, key_cache.shape());
  }

 private:
  const char* first_name_;
  const Tensor& first_;
};

void CheckRotated(const ArgumentCheck& check, const char* name, const Tensor& tensor,
                  const Tensor& positions, Tensor::Size head_size) {
  const std::size_t rank = positions.ndim();
  const bool has_heads = tensor.ndim() == rank + 1   ? tensor.size(-1) % head_size == 0
                         : tensor.ndim() == rank + 2 ? tensor.size(-1) == head_size
                                                     : false;
  check.ShapeIs(has_heads && std::equal(positions.shape().begin(), positions.shape().end(),
                                        tensor.shape().begin()),
                name, tensor,
                fmt::format("[{0}, heads, {1}] or [{0}, heads * {1}], by positions and head_size",
                            fmt::join(positions.shape(), ", "), head_size));
}

void CheckSequences(const ArgumentCheck& check, const Tensor& query, const Tensor& block_table,
                    const std::optional<Tensor>& query_starts, const Tensor& lengths,
                    bool is_cumulative) {
  check.Integers("block_table", block_table);
  check.ShapeIs(block_table.ndim() == 2 && block_table.size(0) <= kMaxCount, "block_table",
                block_table, "[sequences, pages of each], with at most 2^30 sequences");
  const Tensor::Size sequences = block_table.size(0);
  if (query_starts) {
    check.Integers("query_starts", *query_starts);
    check.Shape("query_starts", *query_starts, {sequences + 1});
  } else if (sequences == 0 ? query.size(0) != 0 : query.size(0) % sequences != 0) {
    check.Fail(
        "query has {} tokens; expected as many for each of {} sequences, or pass query_starts",
        query.size(0), sequences);
  }
  check.Integers("lengths", lengths);
  check.Shape("lengths", lengths, {sequences + (is_cumulative ? 1 : 0)});
}

}  // namespace

PagedAttention::PagedAttention(const Tensor& query, const Tensor& key_cache,
                               const Tensor& value_cache, const Tensor& block_table,
                               const std::optional<Tensor>& query_starts, const Tensor& lengths,
                               std::optional<double> scale, std::int64_t window, bool is_cumulative,
                               const Tensor& out) {
  const ArgumentCheck check(kName, "query", query);
  check.Caches(key_cache, value_cache);
  const Tensor::Size heads = query.size(1), key_heads = key_cache.size(2);
  if (key_heads == 0 || heads % key_heads != 0)
    check.Fail("query has {} heads; expected a multiple of {}, the heads of key_cache", heads,
               key_heads);
  if (query.size(2) > kMaxHeadSize)
    check.Fail("query has the head size {}; expected at most {}", query.size(2), kMaxHeadSize);
  check.ShapeIs(heads <= kMaxHeads && query.size(0) * heads <= kMaxCount, "query", query,
                "at most 2^16 heads, and at most 2^30 for all tokens together");
  CheckSequences(check, query, block_table, query_starts, lengths, is_cumulative);
  // Such a scale is a normal float32, also after it is multiplied by log2(e).
  if (scale && !(*scale >= 1e-37 && *scale <= 1e37))
    check.Fail("scale is {}; expected a positive number, from 1e-37 to 1e37", *scale);
  if (window < 0) check.Fail("window is {}; expected 0, which is none, or more", window);
  check.Out(out, InferOutput(query));
  check.SameDevice("query", query, out);
}

RotaryEmbedding::RotaryEmbedding(const Tensor& positions, const Tensor& query,
                                 const schema::TensorOrNone& key, const Tensor& cos_sin_cache,
                                 std::int64_t head_size, bool /*is_neox*/,
                                 std::int64_t rope_dim_offset, bool /*inverse*/) {
  const ArgumentCheck check(kName, "query", query);
  check.Integers("positions", positions);
  check.ShapeIs(positions.ndim() == 1 || positions.ndim() == 2, "positions", positions,
                "[tokens] or [batch, tokens]");
  if (head_size < 1) check.Fail("head_size is {}; expected 1 or more", head_size);
  CheckRotated(check, "query", query, positions, static_cast<Tensor::Size>(head_size));
  if (key.has_value()) {
    check.LikeFirst("key", *key);
    CheckRotated(check, "key", *key, positions, static_cast<Tensor::Size>(head_size));
  }
  check.NarrowFloats("cos_sin_cache", cos_sin_cache);
  const auto width =
      cos_sin_cache.ndim() == 2 ? static_cast<std::int64_t>(cos_sin_cache.size(1)) : 0;
  check.ShapeIs(width > 0 && width % 2 == 0 && width <= head_size, "cos_sin_cache", cos_sin_cache,
                fmt::format("[positions, an even number from 2 to {}, the head_size]", head_size));
  if (rope_dim_offset < 0 || rope_dim_offset > head_size - width) {
    check.Fail(
        "rope_dim_offset is {}; expected 0 to {}, so that a head has {} elements from there on",
        rope_dim_offset, head_size - width, width);
  }
}

void Schema<ReshapeAndCacheFlash>::CheckCacheDtype(std::string_view kv_cache_dtype) {
  if (kv_cache_dtype == "auto") return;
  core::Fail(kName, R"(kv_cache_dtype is "{}"; expected "auto", as no cache is quantized)",
             kv_cache_dtype);
}

ReshapeAndCacheFlash::ReshapeAndCacheFlash(const Tensor& key, const Tensor& value,
                                           const Tensor& slot_mapping, const Tensor& key_cache,
                                           const Tensor& value_cache) {
  const ArgumentCheck check(kName, "key", key);
  check.Caches(key_cache, value_cache);
  if (key_cache.size(2) != key.size(1))
    check.Fail("key has {} heads; expected {}, as key_cache has", key.size(1), key_cache.size(2));
  check.LikeFirst("value", value);
  check.Shape("value", value, key.shape());
  check.Integers("slot_mapping", slot_mapping);
  check.ShapeIs(slot_mapping.ndim() == 1 && slot_mapping.size(0) <= key.size(0), "slot_mapping",
                slot_mapping,
                fmt::format("a vector with at most {} slots, one for each token", key.size(0)));
}

std::vector<catalogue::Entry> catalogue::AttentionFamily() {
  return Describe<PagedAttention, ReshapeAndCacheFlash, RotaryEmbedding>("attention");
}

}  // namespace infini::ops::inline triops_abi
