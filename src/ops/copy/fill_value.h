#pragma once

#include <cstdint>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/tensor/operand.h"
#include "infini/ops/tensor.h"
#include "ops/elementwise/engine.h"

namespace infini::ops::inline triops_abi::lowering {

// The `value` of a fill, as an operand of the output's dtype.
template <class Engines>
class FillValue {
 public:
  struct Resolved {
    core::Operand operand;
    WriteEnable enable;  // For the write that uses `operand`.
  };

  FillValue(const Tensor& value, DataType dtype, core::Workspace& workspace) : dtype_(dtype) {
    if (!core::IsHostScalar(value) && value.dtype() != dtype)
      staged_ = workspace.Reserve<std::uint64_t>(2);
  }

  // Throws if a value on the host overflows the dtype. An overflow on the device is recorded as bad
  // data. In place, it also disables the write, which preserves the input; otherwise the fill
  // writes `math::PoisonBits`.
  Resolved Resolve(const core::Context& context, const Tensor& value, bool in_place) const {
    if constexpr (!Engines::kIsHost) {
      if (!core::IsHostScalar(value)) {
        if (value.dtype() == dtype_) return {value, {}};
        std::uint64_t* const staged = staged_.In(context);
        Engines::StageValue(context, value, dtype_, staged);
        return {core::Operand(staged, dtype_), {in_place ? staged + 1 : nullptr}};
      }
    }
    return {core::FillOperand(context.op, value, dtype_), {}};
  }

 private:
  DataType dtype_;
  core::Workspace::Part<std::uint64_t> staged_;
};

}  // namespace infini::ops::inline triops_abi::lowering
