#pragma once

#include <optional>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/tensor/layout.h"
#include "core/tensor/shape.h"
#include "infini/ops/tensor.h"
#include "ops/temporary.h"

namespace infini::ops::inline triops_abi::lowering {

// Lets an engine write a result in row-major order: straight to `out` if that is contiguous and has
// the engine's dtype, and otherwise to the workspace, from which `Finish` copies it.
template <class Map>
class RowMajorResult {
 public:
  RowMajorResult(const Tensor& out, core::Workspace& workspace)
      : RowMajorResult(out, out.dtype(), workspace) {}

  RowMajorResult(const Tensor& out, DataType dtype, core::Workspace& workspace) {
    if (out.numel() == 0 || (out.IsContiguous() && out.dtype() == dtype)) return;
    dense_.emplace(core::RowMajorLike(out, dtype), workspace);
    copy_.emplace(core::Layout::Elementwise(out, {&dense_->view()}));
  }

  void* For(const core::Context& context, const Tensor& out) const {
    return dense_ ? dense_->In(context).data() : out.data();
  }

  void Finish(const core::Context& context, const Tensor& out) const {
    if (copy_) copy_->Copy(context, out, dense_->In(context));
  }

 private:
  std::optional<Temporary> dense_;
  std::optional<Map> copy_;
};

}  // namespace infini::ops::inline triops_abi::lowering
