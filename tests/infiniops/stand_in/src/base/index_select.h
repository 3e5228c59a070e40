#pragma once

#include "operator.h"

// NOLINTBEGIN(*-param*): InfiniOps passes tensors by value, and these constructors need none.
namespace infini::ops {

// It can meet bad data.
class IndexSelect : public Operator<IndexSelect> {
 public:
  IndexSelect(const Tensor input, const Tensor index, const int64_t dim, Tensor out) {}

  virtual void operator()(const Tensor input, const Tensor index, const int64_t dim,
                          Tensor out) const = 0;
};

}  // namespace infini::ops
// NOLINTEND(*-param*)
