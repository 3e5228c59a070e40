#pragma once

#include "operator.h"

// NOLINTBEGIN(*-param*): InfiniOps passes tensors by value, and these constructors need none.
namespace infini::ops {

// The second overload works in place. Triops has nothing for the third.
class Div : public Operator<Div> {
 public:
  Div(const Tensor input, const double other, const std::optional<std::string> rounding_mode,
      Tensor out) {}
  Div(Tensor input, const Tensor other) {}
  Div(const Tensor input, const Tensor other, const bool saturate, Tensor out) {}

  virtual void operator()(const Tensor input, const double other,
                          const std::optional<std::string> rounding_mode, Tensor out) const = 0;
  virtual void operator()(Tensor input, const Tensor other) const = 0;
  virtual void operator()(const Tensor input, const Tensor other, const bool saturate,
                          Tensor out) const = 0;
};

}  // namespace infini::ops
// NOLINTEND(*-param*)
