#pragma once

#include <memory>

#include "core/dispatch/context.h"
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
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
