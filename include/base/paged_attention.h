#pragma once

#include <cstdint>
#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class PagedAttention;

template <>
struct Schema<PagedAttention> {
  static constexpr const char* kName = "paged_attention";
  static constexpr const char* kDoc =
      "Causal attention over a paged cache. Sequence s has the queries from `query_starts[s]` up "
      "to "
      "`query_starts[s + 1]`. They are the last of its `lengths[s]` positions, whose keys and "
      "values are on the pages that row s of `block_table` lists.";
  static constexpr char kQuery[] = "query";
  static constexpr char kKeyCache[] = "key_cache";
  static constexpr char kValueCache[] = "value_cache";
  static constexpr char kBlockTable[] = "block_table";
  static constexpr char kQueryStarts[] = "query_starts";
  static constexpr char kLengths[] = "lengths";
  static constexpr char kScale[] = "scale";
  static constexpr char kWindow[] = "window";
  static constexpr char kIsCumulative[] = "is_cumulative";

  using Forms =
      FormList<Shorthand<In<kQuery>, In<kKeyCache>, In<kValueCache>, In<kBlockTable>,
                         In<kQueryStarts>, In<kLengths>, Default<AttributeOrNone<kScale, double>>,
                         Default<Integer<kWindow>, 0>, Out<arg::kOut>>,
               CppOnly<Form<In<kQuery>, In<kKeyCache>, In<kValueCache>, In<kBlockTable>,
                            InOrNone<kQueryStarts>, In<kLengths>, AttributeOrNone<kScale, double>,
                            Integer<kWindow>, Flag<kIsCumulative>, Out<arg::kOut>>>>;

  static void Forward(const auto& next, const Tensor& query, const Tensor& key_cache,
                      const Tensor& value_cache, const Tensor& block_table,
                      const Tensor& query_starts, const Tensor& lengths,
                      std::optional<double> scale, std::int64_t window, const Tensor& out) {
    next(query, key_cache, value_cache, block_table, std::optional(query_starts), lengths, scale,
         window, false, out);
  }
};

// `query` and `out` are [tokens, heads, head size], and the caches [pages, page size, key heads,
// head size]. All four are float16, bfloat16 or float32. Consecutive query heads share a key head.
// `block_table`, `query_starts` and `lengths` are int32 or int64. A token of no sequence gets
// zeros.
//
// `scale` multiplies the scores, and is by default 1 / sqrt(head size). A `window` above 0 limits a
// query to that many positions, its own included.
//
// The second form takes batches as FlashAttention describes them. Without `query_starts`, the
// sequences share the tokens evenly. If `is_cumulative`, `lengths` has one more entry, and each
// length is the difference of two.
class PagedAttention : public Operator<PagedAttention> {
 public:
  static constexpr std::int64_t kMaxHeadSize = 256;

  PagedAttention(const Tensor& query, const Tensor& key_cache, const Tensor& value_cache,
                 const Tensor& block_table, const std::optional<Tensor>& query_starts,
                 const Tensor& lengths, std::optional<double> scale, std::int64_t window,
                 bool is_cumulative, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& query, const auto&... /*others*/) {
    return {query.shape(), query.dtype()};
  }

  virtual void operator()(const Tensor& query, const Tensor& key_cache, const Tensor& value_cache,
                          const Tensor& block_table, const std::optional<Tensor>& query_starts,
                          const Tensor& lengths, std::optional<double> scale, std::int64_t window,
                          bool is_cumulative, const Tensor& out) const = 0;
};

}  // namespace infini::ops::inline triops_abi
