#pragma once

#include "operator.h"

// NOLINTBEGIN(*-param*): InfiniOps passes tensors by value, and these constructors need none.
namespace infini::ops {

// Its lengths are running sums.
class FlashAttnVarlenFunc : public Operator<FlashAttnVarlenFunc> {
 public:
  FlashAttnVarlenFunc(const Tensor q, const Tensor k, const Tensor v, const Tensor cu_seqlens_q,
                      const Tensor cu_seqlens_k, const std::optional<Tensor> alibi_slopes,
                      const std::optional<Tensor> block_table, const int64_t max_seqlen_q,
                      const int64_t max_seqlen_k, const bool causal,
                      const std::optional<double> softmax_scale,
                      const std::vector<int64_t> window_size, Tensor out) {}

  virtual void operator()(const Tensor q, const Tensor k, const Tensor v, const Tensor cu_seqlens_q,
                          const Tensor cu_seqlens_k, const std::optional<Tensor> alibi_slopes,
                          const std::optional<Tensor> block_table, const int64_t max_seqlen_q,
                          const int64_t max_seqlen_k, const bool causal,
                          const std::optional<double> softmax_scale,
                          const std::vector<int64_t> window_size, Tensor out) const = 0;
};

}  // namespace infini::ops
// NOLINTEND(*-param*)
