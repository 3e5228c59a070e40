#pragma once

#include "operator.h"

// NOLINTBEGIN(*-param*): InfiniOps passes tensors by value, and these constructors need none.
namespace infini::ops {

// It takes optional numbers, or optional tensors.
class Clamp : public Operator<Clamp> {
 public:
  Clamp(const Tensor input, const std::optional<double> min, const std::optional<double> max,
        Tensor out) {}
  Clamp(const Tensor input, const std::optional<Tensor> min, const std::optional<Tensor> max,
        Tensor out) {}

  virtual void operator()(const Tensor input, const std::optional<double> min,
                          const std::optional<double> max, Tensor out) const = 0;
  virtual void operator()(const Tensor input, const std::optional<Tensor> min,
                          const std::optional<Tensor> max, Tensor out) const = 0;
};

}  // namespace infini::ops
// NOLINTEND(*-param*)
