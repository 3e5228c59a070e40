#pragma once

#include <cstdint>
#include <optional>

#include "base/cross.h"
#include "core/dispatch/context.h"
#include "core/tensor/layout.h"
#include "core/tensor/operand.h"

namespace infini::ops::inline triops_abi::lowering {

// `kRun(context, layout, steps, operands)` writes the products. `layout` walks the first components
// of the vectors, and `steps` lead to the next.
template <auto kRun>
class Cross final : public ops::Cross {
 public:
  using ops::Cross::Cross;

  void operator()(const Tensor& input, const Tensor& other, std::optional<std::int64_t> /*dim*/,
                  const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());
    const core::Operands operands{core::Operand(out), core::Operand(input), core::Operand(other)};
    kRun(context, layout_, steps_, operands);
  }

 private:
  core::Layout MakeLayout() const {
    const Tensor input = input_.Slice(dim_, 0, 1);
    const Tensor other = other_.Slice(dim_, 0, 1);
    return core::Layout::Elementwise(out_.Slice(dim_, 0, 1), {&input, &other});
  }

  core::Layout layout_ = MakeLayout();
  core::Offsets steps_{out_.stride(dim_), input_.stride(dim_), other_.stride(dim_)};
};

}  // namespace infini::ops::inline triops_abi::lowering
