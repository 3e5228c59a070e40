#pragma once

#include "core/dispatch/context.h"
#include "core/tensor/layout.h"
#include "core/tensor/operand.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// See `lowering::CrossProductEngine`.
class CrossProduct {
 public:
  CrossProduct(const core::Layout& layout, const core::Offsets& steps)
      : layout_(layout), steps_(steps) {}

  void Run(const core::Context& context, const core::Operands& operands) const;

 private:
  core::Layout layout_;
  core::Offsets steps_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
