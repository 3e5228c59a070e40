#pragma once

#include <cstdint>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::lowering {

// A tensor in the workspace, with the layout of `view`, which must be dense.
class Temporary {
 public:
  Temporary(const Tensor& view, core::Workspace& workspace)
      : view_(view),
        bytes_(workspace.Reserve<char>(
            static_cast<std::int64_t>(view.numel() * view.element_size()))) {}

  const Tensor& view() const { return view_; }
  Tensor In(const core::Context& context) const {
    return view_.WithData(view_.numel() == 0 ? nullptr : bytes_.In(context));
  }

 private:
  Tensor view_;
  core::Workspace::Part<char> bytes_;
};

}  // namespace infini::ops::inline triops_abi::lowering
