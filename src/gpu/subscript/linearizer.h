#pragma once

#include <variant>

#include "core/dispatch/context.h"
#include "gpu/primitives/offset_calculator.h"
#include "ops/subscript/engine.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// See `lowering::LinearizerEngine`.
class Linearizer {
 public:
  explicit Linearizer(const base::LinearLayout& layout);

  void Run(const core::Context& context, const base::LinearLayout::Pointers& indices,
           void* out) const;

 private:
  base::LinearLayout layout_;
  std::variant<OffsetCalculator<Index32>, OffsetCalculator<Index64>> walk_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
