#pragma once

#include <utility>

#include "core/dispatch/context.h"
#include "ops/copy/roll_layout.h"

namespace infini::ops::inline triops_abi::cpu {

// See `lowering::RollerEngine`.
class Roller {
 public:
  explicit Roller(base::RollLayout layout) : layout_(std::move(layout)) {}

  void Run(const core::Context& context, const void* input, void* out) const;

 private:
  base::RollLayout layout_;
};

}  // namespace infini::ops::inline triops_abi::cpu
