#pragma once

#include "operator.h"

// NOLINTBEGIN(*-param*): InfiniOps passes tensors by value, and these constructors need none.
namespace infini::ops {

// It has one option of each kind, and takes the lengths as a tensor or as one number.
class FlashAttnWithKvcache : public Operator<FlashAttnWithKvcache> {
 public:
  FlashAttnWithKvcache(const Tensor q, Tensor k_cache, Tensor v_cache,
                       const std::optional<Tensor> k, const std::optional<Tensor> cache_seqlens,
                       const std::optional<Tensor> block_table,
                       const std::optional<double> softmax_scale, const bool causal,
                       const std::vector<int64_t> window_size, const double softcap,
                       const int64_t num_splits, const bool return_softmax_lse, Tensor out) {}
  FlashAttnWithKvcache(const Tensor q, Tensor k_cache, Tensor v_cache,
                       const std::optional<Tensor> k, const int64_t cache_seqlens,
                       const std::optional<Tensor> block_table,
                       const std::optional<double> softmax_scale, const bool causal,
                       const std::vector<int64_t> window_size, const double softcap,
                       const int64_t num_splits, const bool return_softmax_lse, Tensor out) {}

  virtual void operator()(const Tensor q, Tensor k_cache, Tensor v_cache,
                          const std::optional<Tensor> k, const std::optional<Tensor> cache_seqlens,
                          const std::optional<Tensor> block_table,
                          const std::optional<double> softmax_scale, const bool causal,
                          const std::vector<int64_t> window_size, const double softcap,
                          const int64_t num_splits, const bool return_softmax_lse,
                          Tensor out) const = 0;
  virtual void operator()(const Tensor q, Tensor k_cache, Tensor v_cache,
                          const std::optional<Tensor> k, const int64_t cache_seqlens,
                          const std::optional<Tensor> block_table,
                          const std::optional<double> softmax_scale, const bool causal,
                          const std::vector<int64_t> window_size, const double softcap,
                          const int64_t num_splits, const bool return_softmax_lse,
                          Tensor out) const = 0;
};

}  // namespace infini::ops
// NOLINTEND(*-param*)
