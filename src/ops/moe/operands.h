#pragma once

// How tensors of any strides reach the engines of the moe family. Those that an engine cannot take
// as they are pass through the workspace.

#include <cstdint>
#include <optional>

#include "core/tensor/shape.h"
#include "ops/contiguous.h"
#include "ops/moe/problems.h"

namespace infini::ops::inline triops_abi::lowering {

// An input whose last dimension is contiguous: its own memory, or else a row-major copy.
template <class Map>
class ContiguousRows {
 public:
  ContiguousRows(const Tensor& tensor, core::Workspace& workspace) : strides_(tensor.strides()) {
    if (tensor.size(-1) <= 1 || tensor.stride(-1) == 1) return;
    copy_.emplace(tensor, workspace);
    strides_ = core::RowMajorStrides(tensor.shape());
  }

  std::int64_t stride(std::size_t dim) const { return strides_[dim]; }

  const void* Of(const core::Context& context, const Tensor& tensor) const {
    return copy_ ? copy_->Of(context, tensor.data()) : tensor.data();
  }

 private:
  Tensor::Strides strides_;
  std::optional<Contiguous<Map>> copy_;
};

// Makes the `SlotIds` of a call.
template <class Map>
class SlotIdsInput {
 public:
  SlotIdsInput(const std::optional<Tensor>& ids, const std::optional<Tensor>& map,
               std::int64_t limit, core::Workspace& workspace)
      : ids_(ids, workspace), map_(map, workspace), limit_(limit) {}

  base::SlotIds Of(const core::Context& context, const std::optional<Tensor>& ids,
                   const std::optional<Tensor>& map = std::nullopt) const {
    base::SlotIds slots{.ids = {}, .limit = limit_};
    if (ids) slots.ids = {ids_.Of(context, ids), ids->dtype()};
    if (map) slots.map = {map_.Of(context, map), map->dtype()};
    return slots;
  }

 private:
  ContiguousOrNone<Map> ids_, map_;
  std::int64_t limit_;
};

}  // namespace infini::ops::inline triops_abi::lowering
