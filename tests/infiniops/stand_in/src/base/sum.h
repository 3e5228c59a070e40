#pragma once

#include "operator.h"

// NOLINTBEGIN(*-param*): InfiniOps passes tensors by value, and these constructors need none.
namespace infini::ops {

// It takes optional dimensions and an optional dtype.
class Sum : public Operator<Sum> {
 public:
  Sum(const Tensor input, const std::optional<std::vector<int64_t>> dim, const bool keepdim,
      const std::optional<DataType> dtype, Tensor out) {}

  virtual void operator()(const Tensor input, const std::optional<std::vector<int64_t>> dim,
                          const bool keepdim, const std::optional<DataType> dtype,
                          Tensor out) const = 0;
};

}  // namespace infini::ops
// NOLINTEND(*-param*)
