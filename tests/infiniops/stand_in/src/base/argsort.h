#pragma once

#include "operator.h"

// NOLINTBEGIN(*-param*): InfiniOps passes tensors by value, and these constructors need none.
namespace infini::ops {

// Its attributes are not in Triops's order.
class Argsort : public Operator<Argsort> {
 public:
  Argsort(const Tensor input, const bool stable, const int64_t dim, const bool descending,
          Tensor out) {}

  virtual void operator()(const Tensor input, const bool stable, const int64_t dim,
                          const bool descending, Tensor out) const = 0;
};

}  // namespace infini::ops
// NOLINTEND(*-param*)
