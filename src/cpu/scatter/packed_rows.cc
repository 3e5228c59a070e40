// For wide slices that are contiguous in `out` but not in the source, such as a transposed
// gradient. The map engine packs the source into the workspace, and its rows then go to
// sort_reduce.cc.

#include <utility>

#include "cpu/elementwise/map.h"
#include "cpu/scatter/methods.h"

namespace infini::ops::inline triops_abi::cpu::scatter {
namespace {

// Returns the layout with a dense source. `copy` gets the axes of the copy that makes one.
ScatterLayout WithDenseSource(ScatterLayout layout, core::Layout::Axes& copy) {
  std::int64_t count = 1;
  const auto pack = [&](core::Axis& axis) {
    copy.push_back({axis.size, {count, axis.strides[kSource]}});
    axis.strides[kSource] = std::exchange(count, count * axis.size);
  };
  const auto packed = [&](core::Layout::Axes axes) {
    for (core::Axis& axis : axes) pack(axis);
    return core::Layout(axes);
  };
  layout.slice = packed(layout.slice.axes());
  pack(layout.positions);
  layout.segments = packed(layout.segments.axes());
  return layout;
}

class ScatterPackedRows final : public Method {
 public:
  ScatterPackedRows(const ScatterLayout& layout, const core::Layout& copy,
                    core::Workspace& workspace)
      : dtype_(layout.dtype),
        source_(workspace.Reserve<char>(layout.count() * layout.element_size())),
        rows_(MakeSortReduce(layout, workspace)),
        pack_(copy) {}

  bool CopiesInput() const override { return rows_->CopiesInput(); }

  bool Run(const core::Context& context, const ScatterLayout::Data& data) const override {
    pack_.Copy(context, {source_.In(context), dtype_}, {const_cast<void*>(data.source), dtype_});
    ScatterLayout::Data packed = data;
    packed.source = source_.In(context);
    return rows_->Run(context, packed);
  }

 private:
  DataType dtype_;
  core::Workspace::Part<char> source_;
  std::unique_ptr<const Method> rows_;
  Map pack_;
};

}  // namespace

std::unique_ptr<Method> MakePackedRows(const ScatterLayout& layout, core::Workspace& workspace) {
  core::Layout::Axes copy;
  const ScatterLayout dense = WithDenseSource(layout, copy);
  return std::make_unique<ScatterPackedRows>(dense, core::Layout(copy), workspace);
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter
