#pragma once

#include <cstdint>
#include <optional>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/tensor/layout.h"
#include "core/tensor/shape.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::lowering {

// Gives a tensor's elements in row-major order: its own memory if it is contiguous and has the
// wanted dtype, and otherwise a copy in the workspace.
template <class Map>
class Contiguous {
 public:
  Contiguous(const Tensor& tensor, core::Workspace& workspace)
      : Contiguous(tensor, tensor.dtype(), workspace) {}

  Contiguous(const Tensor& tensor, DataType dtype, core::Workspace& workspace)
      : own_(tensor.dtype()), wanted_(dtype) {
    if (tensor.numel() == 0 || (tensor.IsContiguous() && own_ == wanted_)) return;
    map_.emplace(core::Layout::InOrder(tensor.shape(),
                                       {core::RowMajorStrides(tensor.shape()), tensor.strides()}));
    copy_ = workspace.Reserve<char>(static_cast<std::int64_t>(tensor.numel() * ElementSize(dtype)));
  }

  void* Of(const core::Context& context, void* data) const {
    if (!map_) return data;
    map_->Copy(context, {copy_.In(context), wanted_}, {data, own_});
    return copy_.In(context);
  }

 private:
  DataType own_, wanted_;
  std::optional<Map> map_;
  core::Workspace::Part<char> copy_;
};

// The same for an input that may be absent, which gives a null pointer.
template <class Map>
class ContiguousOrNone {
 public:
  ContiguousOrNone(const std::optional<Tensor>& tensor, core::Workspace& workspace) {
    if (tensor) dense_.emplace(*tensor, workspace);
  }

  ContiguousOrNone(const std::optional<Tensor>& tensor, DataType dtype,
                   core::Workspace& workspace) {
    if (tensor) dense_.emplace(*tensor, dtype, workspace);
  }

  void* Of(const core::Context& context, const std::optional<Tensor>& tensor) const {
    return dense_ ? dense_->Of(context, tensor->data()) : nullptr;
  }

 private:
  std::optional<Contiguous<Map>> dense_;
};

}  // namespace infini::ops::inline triops_abi::lowering
