#pragma once

#include <cstdint>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/tensor/operand.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::lowering {

// The `value` of a fill, as an operand of the output's dtype.
template <class Engines>
class FillValue {
 public:
  FillValue(const Tensor& value, DataType dtype, core::Workspace& workspace) : dtype_(dtype) {
    if (!core::IsHostScalar(value) && value.dtype() != dtype)
      staged_ = workspace.Reserve<std::uint64_t>(2);
  }

  // An overflow on the host throws. One on the device is recorded. In place it then stops the later
  // kernels of `context`, so the input is not lost; otherwise they fill with `math::PoisonBits`.
  core::Operand Resolve(core::Context& context, const Tensor& value, bool in_place) const {
    if constexpr (!Engines::kIsHost) {
      if (!core::IsHostScalar(value)) {
        if (value.dtype() == dtype_) return value;
        std::uint64_t* const staged = staged_.In(context);  // The bits, and whether they are good.
        Engines::StageValue(context, value, dtype_, staged);
        if (in_place) context.proceed = staged + 1;
        return {staged, dtype_};
      }
    }
    return core::FillOperand(context.op, value, dtype_);
  }

 private:
  DataType dtype_;
  core::Workspace::Part<std::uint64_t> staged_;
};

}  // namespace infini::ops::inline triops_abi::lowering
