#pragma once

#include <array>
#include <string_view>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class ReshapeAndCacheFlash;

template <>
struct Schema<ReshapeAndCacheFlash> {
  static constexpr const char* kName = "reshape_and_cache_flash";
  static constexpr const char* kDoc =
      "Writes each token's `key` and `value` to its slot of the paged caches. A slot of -1 is "
      "skipped.";
  static constexpr char kKey[] = "key";
  static constexpr char kSlotMapping[] = "slot_mapping";
  static constexpr char kKScale[] = "k_scale";
  static constexpr char kVScale[] = "v_scale";
  static constexpr char kKvCacheDtype[] = "kv_cache_dtype";
  static constexpr char kKeyCache[] = "key_cache";
  static constexpr char kValueCache[] = "value_cache";

  using Forms = FormList<
      Form<In<kKey>, In<arg::kValue>, In<kSlotMapping>, InOut<kKeyCache>, InOut<kValueCache>>,
      CppOnly<Shorthand<In<kKey>, In<arg::kValue>, In<kSlotMapping>, In<kKScale>, In<kVScale>,
                        Attribute<kKvCacheDtype, std::string_view>, InOut<kKeyCache>,
                        InOut<kValueCache>>>>;

  // The scales are for a quantized cache, and `kv_cache_dtype` must be "auto", which has none.
  static void Forward(const auto& next, const Tensor& key, const Tensor& value,
                      const Tensor& slot_mapping, const Tensor& /*k_scale*/,
                      const Tensor& /*v_scale*/, std::string_view kv_cache_dtype,
                      const Tensor& key_cache, const Tensor& value_cache) {
    CheckCacheDtype(kv_cache_dtype);
    next(key, value, slot_mapping, key_cache, value_cache);
  }
  static void CheckCacheDtype(std::string_view kv_cache_dtype);
};

// `key` and `value` are [tokens, heads, head size], and the caches [pages, page size, heads, head
// size]. All four are float16, bfloat16 or float32. `slot_mapping` has an int32 or int64 for each
// of the first tokens: its page times the page size, plus its place on the page. Any other negative
// slot than -1, or one beyond the caches, is bad data. The slots must be distinct.
class ReshapeAndCacheFlash : public Operator<ReshapeAndCacheFlash> {
 public:
  ReshapeAndCacheFlash(const Tensor& key, const Tensor& value, const Tensor& slot_mapping,
                       const Tensor& key_cache, const Tensor& value_cache);

  static std::array<TensorSpec, 0> InferOutput(const auto&... /*arguments*/) { return {}; }

  virtual void operator()(const Tensor& key, const Tensor& value, const Tensor& slot_mapping,
                          const Tensor& key_cache, const Tensor& value_cache) const = 0;
};

}  // namespace infini::ops::inline triops_abi
