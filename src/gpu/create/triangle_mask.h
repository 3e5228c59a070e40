#pragma once

#include "core/dispatch/context.h"
#include "gpu/elementwise/map.h"
#include "ops/create/diagonal_layout.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// See `lowering::TriangleMaskEngine`.
class TriangleMask {
 public:
  explicit TriangleMask(base::TriangleLayout layout);

  void Run(const core::Context& context, const Tensor& input, const Tensor& out) const;

 private:
  void Walk(const core::Context& context, const core::Layout& walk, const void* from,
            const Tensor& out) const;

  base::TriangleLayout layout_;
  Map copy_;
  bool is_small_;
  bool is_tiny_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
