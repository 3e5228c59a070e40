#pragma once

#include <cstdint>
#include <optional>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/tensor/layout.h"
#include "core/tensor/shape.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::lowering {

// Gives a tensor's elements in row-major order: its own memory if it is contiguous, and otherwise a
// copy in the workspace.
template <class Map>
class Contiguous {
 public:
  Contiguous(const Tensor& tensor, core::Workspace& workspace) : dtype_(tensor.dtype()) {
    if (tensor.IsContiguous()) return;
    map_.emplace(core::Layout::InOrder(tensor.shape(),
                                       {core::RowMajorStrides(tensor.shape()), tensor.strides()}));
    copy_ =
        workspace.Reserve<char>(static_cast<std::int64_t>(tensor.numel() * tensor.element_size()));
  }

  const void* Of(const core::Context& context, void* data) const {
    if (!map_) return data;
    map_->Copy(context, {copy_.In(context), dtype_}, {data, dtype_});
    return copy_.In(context);
  }

 private:
  DataType dtype_;
  std::optional<Map> map_;
  core::Workspace::Part<char> copy_;
};

}  // namespace infini::ops::inline triops_abi::lowering
