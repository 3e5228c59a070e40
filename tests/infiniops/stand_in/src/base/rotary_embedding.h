#pragma once

#include "operator.h"

// NOLINTBEGIN(*-param*): InfiniOps passes tensors by value, and these constructors need none.
namespace infini::ops {

// It updates an optional tensor, and has no output.
class RotaryEmbedding : public Operator<RotaryEmbedding> {
 public:
  RotaryEmbedding(const Tensor positions, Tensor query, std::optional<Tensor> key,
                  const Tensor cos_sin_cache, int64_t head_size, bool is_neox) {}

  virtual void operator()(const Tensor positions, Tensor query, std::optional<Tensor> key,
                          const Tensor cos_sin_cache, int64_t head_size, bool is_neox) const = 0;
};

}  // namespace infini::ops
// NOLINTEND(*-param*)
