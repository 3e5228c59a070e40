#pragma once

// `Flip` and `Roll`, which take one pass of the `Roller` engine if `out` is dense.

#include <cstdint>
#include <optional>

#include "base/flip.h"
#include "base/roll.h"
#include "core/dispatch/workspace.h"
#include "ops/contiguous.h"
#include "ops/copy/engine.h"
#include "ops/row_major.h"

namespace infini::ops::inline triops_abi::lowering {

template <class Engines>
class RollStep {
 public:
  // With `is_flat`, the one shift rotates the elements in row-major order.
  RollStep(const Tensor& input, std::uint32_t flipped, const InlineVector<std::int64_t>& shifts,
           bool is_flat, const Tensor& out, core::Workspace& workspace) {
    if (is_flat || !base::RollLayout::IsDense(out)) result_.emplace(out, workspace);
    if (is_flat) flattened_.emplace(input, workspace);
    const Tensor dense(nullptr, is_flat ? Tensor::Shape{out.numel()} : out.shape(), out.dtype());
    roller_.emplace(
        base::RollLayout(is_flat ? dense : input, flipped, shifts, result_ ? dense : out));
  }

  void Run(const core::Context& context, const Tensor& input, const Tensor& out) const {
    roller_->Run(context, flattened_ ? flattened_->Of(context, input.data()) : input.data(),
                 result_ ? result_->For(context, out) : out.data());
    if (result_) result_->Finish(context, out);
  }

 private:
  std::optional<Contiguous<typename Engines::Map>> flattened_;
  std::optional<RowMajorResult<typename Engines::Map>> result_;
  std::optional<typename Engines::Roller> roller_;
};

template <class Engines>
class Flip final : public core::WithWorkspace<ops::Flip> {
 public:
  using WithWorkspace::WithWorkspace;

  void operator()(const Tensor& input, const Dims& /*dims*/, const Tensor& out) const override {
    step_.Run({kName, out.device(), handle()}, input, out);
  }

 private:
  RollStep<Engines> step_{input_, flipped_, {}, /*is_flat=*/false, out_, workspace_};
};

template <class Engines>
class Roll final : public core::WithWorkspace<ops::Roll> {
 public:
  using WithWorkspace::WithWorkspace;

  void operator()(const Tensor& input, const Dims& /*shifts*/, const Dims& /*dims*/,
                  const Tensor& out) const override {
    step_.Run({kName, out.device(), handle()}, input, out);
  }

 private:
  RollStep<Engines> step_{input_, /*flipped=*/0, shifts_, is_flat_, out_, workspace_};
};

}  // namespace infini::ops::inline triops_abi::lowering
