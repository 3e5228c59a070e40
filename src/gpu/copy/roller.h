#pragma once

#include <utility>

#include "core/dispatch/context.h"
#include "ops/copy/roll_layout.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// See `lowering::RollerEngine`.
class Roller {
 public:
  explicit Roller(base::RollLayout layout) : layout_(std::move(layout)) {}

  void Run(const core::Context& context, const void* input, void* out) const;

 private:
  base::RollLayout layout_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
