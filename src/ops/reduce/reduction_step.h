#pragma once

#include <cstdint>
#include <optional>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/tensor/layout.h"
#include "core/tensor/map_of.h"
#include "core/tensor/operand.h"
#include "ops/reduce/engine.h"
#include "ops/temporary.h"

namespace infini::ops::inline triops_abi::lowering {

using Statistic = math::ReduceSpec::Kind;

// The dimensions of `tensor`, but for `kept`.
inline Dims AllDims(const Tensor& tensor, std::optional<std::int64_t> kept = std::nullopt) {
  Dims dims;
  for (std::int64_t d = 0; d < static_cast<std::int64_t>(tensor.ndim()); ++d) {
    if (d != kept) dims.push_back(d);
  }
  return dims;
}

// One reduction of one tensor, for any dtypes and sizes. Rare pairs of dtypes, such as floats
// summed as integers, have no kernels: their input is converted into the workspace first. Where
// each output has one element, the reduction may become a copy, or a fill of the indices with 0.
template <class Engines>
class ReductionStep {
 public:
  // One of the two outputs may be null.
  ReductionStep(const math::ReduceSpec& asked, const Tensor& input, const Dims& dims,
                const Tensor* out, const Tensor* indices, core::Workspace& workspace)
      : dtype_(input.dtype()) {
    if ((out != nullptr ? out : indices)->numel() == 0) return;
    const math::ReduceSpec spec =
        base::ResolveSpec(asked, input, dims, out != nullptr ? out->dtype() : dtype_);
    if ((out == nullptr || indices == nullptr) && base::IsCopy(spec)) {
      using base::ReducedLayout;
      const core::Layout kept = ReducedLayout::Of(input, dims, out, indices).kept;
      convert_.emplace(out != nullptr
                           ? core::MapOf(kept, {ReducedLayout::kOut, ReducedLayout::kInput})
                           : core::MapOf(kept, {ReducedLayout::kIndices}));
      return;
    }
    if (spec.dtype != dtype_) {
      converted_.emplace(base::DenseLike(input, spec.dtype), workspace);
      convert_.emplace(core::Layout::Elementwise(converted_->view(), {&input}));
    }
    reducer_.emplace(
        base::ReducedLayout::Of(converted_ ? converted_->view() : input, dims, out, indices), spec,
        workspace);
  }

  void Run(const core::Context& context, void* input, core::Operand out,
           core::Operand indices = {}) const {
    if (!reducer_ && !convert_) return;
    if (!reducer_ && out.data != nullptr) return convert_->Copy(context, out, {input, dtype_});
    if (!reducer_)
      return convert_->Copy(context, indices, core::Operand::Immediate(0, indices.dtype));
    if (converted_) {
      convert_->Copy(context, converted_->In(context), {input, dtype_});
      input = converted_->In(context).data();
    }
    reducer_->Run(context, {input, out, indices});
  }

 private:
  DataType dtype_;
  std::optional<Temporary> converted_;
  std::optional<typename Engines::Map> convert_;
  std::optional<typename Engines::Reducer> reducer_;
};

}  // namespace infini::ops::inline triops_abi::lowering
