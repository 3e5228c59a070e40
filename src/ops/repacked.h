#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/tensor/layout.h"

namespace infini::ops::inline triops_abi::lowering {

// A dense copy of one operand in the workspace.
template <class Map>
class Repacked {
 public:
  // `axes` are the axes of the copy, innermost first. The constructor overwrites the strides of
  // `operand` in them with those of the copy. `own` and `packed` are the dtypes of the two.
  Repacked(std::span<core::Axis* const> axes, std::size_t operand, DataType own, DataType packed,
           core::Workspace& workspace)
      : own_(own),
        packed_(packed),
        packer_(Layout(axes, operand, 0)),
        unpacker_(Layout(axes, operand, 1)) {
    std::int64_t count = 1;
    for (core::Axis* axis : axes) {
      axis->strides[operand] = axis->size > 1 ? count : 0;
      count *= axis->size;
    }
    copy_ = workspace.Reserve<char>(count * static_cast<std::int64_t>(ElementSize(packed)));
  }

  void* In(const core::Context& context) const { return copy_.In(context); }

  void* Pack(const core::Context& context, void* data) const {
    packer_.Copy(context, {In(context), packed_}, {data, own_});
    return In(context);
  }

  void Unpack(const core::Context& context, void* data) const {
    unpacker_.Copy(context, {data, own_}, {In(context), packed_});
  }

 private:
  static core::Layout Layout(std::span<core::Axis* const> axes, std::size_t operand,
                             std::size_t copy_operand) {
    core::Layout::Axes walk;
    std::int64_t count = 1;
    for (const core::Axis* axis : axes) {
      core::Axis step{axis->size, {}};
      step.strides[copy_operand] = count;
      step.strides[1 - copy_operand] = axis->strides[operand];
      walk.push_back(step);
      count *= axis->size;
    }
    return core::Layout::AnyOrder(walk);
  }

  DataType own_, packed_;
  Map packer_, unpacker_;
  core::Workspace::Part<char> copy_;
};

}  // namespace infini::ops::inline triops_abi::lowering
