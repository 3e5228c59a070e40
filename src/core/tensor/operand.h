#pragma once

#include <array>
#include <cstdint>

#include "core/tensor/layout.h"
#include "infini/ops/data_type.h"
#include "infini/ops/scalar.h"
#include "infini/ops/tensor.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::core {

// What a call gives an engine for each operand of its `Layout`: memory, or one value.
struct Operand {
  Operand() = default;
  constexpr Operand(void* data, DataType dtype) : data(data), dtype(dtype) {}
  Operand(const Tensor& tensor) : Operand(tensor.data(), tensor.dtype()) {}

  static constexpr Operand Immediate(std::uint64_t bits, DataType dtype) {
    Operand operand{nullptr, dtype};
    operand.bits = bits;
    return operand;
  }

  // The same bits under another dtype of their size.
  constexpr Operand As(DataType other) const {
    Operand operand = *this;
    operand.dtype = other;
    return operand;
  }
  constexpr Operand AsWords() const { return As(math::WordType(dtype)); }

  void* data = nullptr;  // Null for an immediate, whose value is in `bits`.
  std::uint64_t bits = 0;
  DataType dtype{};
};

// In the order of the `Layout`: the output first.
using Operands = std::array<Operand, kMaxOperands>;

inline bool IsHostScalar(const Tensor& tensor) {
  return tensor.ndim() == 0 && tensor.device().IsHost();
}

Scalar ReadHostScalar(const Tensor& tensor);

// A 0-dim host tensor as an immediate of `dtype`, and any other tensor as it is.
Operand InputOperand(const Tensor& tensor, DataType dtype);

// As `InputOperand` for a 0-dim host tensor, but throws if the value overflows `dtype`.
Operand FillOperand(const char* op, const Tensor& value, DataType dtype);

}  // namespace infini::ops::inline triops_abi::core
