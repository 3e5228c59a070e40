#pragma once

#include "operator.h"

// NOLINTBEGIN(*-param*): InfiniOps passes tensors by value, and these constructors need none.
namespace infini::ops {

// Its second output has ATen's name, and not Triops's.
class Max : public Operator<Max> {
 public:
  Max(const Tensor input, const int64_t dim, const bool keepdim, Tensor max, Tensor max_values) {}

  virtual void operator()(const Tensor input, const int64_t dim, const bool keepdim, Tensor max,
                          Tensor max_values) const = 0;
};

}  // namespace infini::ops
// NOLINTEND(*-param*)
