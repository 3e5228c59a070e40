#pragma once

#include <utility>

#include "core/dispatch/context.h"
#include "ops/subscript/engine.h"

namespace infini::ops::inline triops_abi::cpu {

// See `lowering::LinearizerEngine`.
class Linearizer {
 public:
  explicit Linearizer(base::LinearLayout layout) : layout_(std::move(layout)) {}

  void Run(const core::Context& context, const base::LinearLayout::Pointers& indices,
           void* out) const;

 private:
  base::LinearLayout layout_;
};

}  // namespace infini::ops::inline triops_abi::cpu
