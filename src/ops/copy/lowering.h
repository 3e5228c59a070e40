#pragma once

// Overwriting a whole tensor is a copy: of a tensor, or of one value or one row that is broadcast.

#include <cstdint>

#include "base/copy.h"
#include "base/fill.h"
#include "base/fill_slice_with_index.h"
#include "base/zero.h"
#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/tensor/layout.h"
#include "core/tensor/operand.h"
#include "core/tensor/shape.h"
#include "ops/copy/fill_value.h"

namespace infini::ops::inline triops_abi::lowering {

template <class Engines>
class Fill final : public core::WithWorkspace<ops::Fill> {
 public:
  using WithWorkspace::WithWorkspace;

  void operator()(const Tensor& input, const Tensor& value, const Tensor& out) const override {
    core::Context context(kName, out.device(), handle());
    const core::Operand filler = filler_.Resolve(context, value, input.data() == out.data());
    map_.Copy(context, out, filler);
  }

 private:
  FillValue<Engines> filler_{value_, out_.dtype(), workspace_};
  typename Engines::Map map_{core::Layout::Elementwise(out_, {})};
};

template <class Engines>
class Zero final : public ops::Zero {
 public:
  using ops::Zero::Zero;

  void operator()(const Tensor& out) const override {
    map_.Copy({kName, out.device(), handle()}, out, core::Operand::Immediate(0, out.dtype()));
  }

 private:
  typename Engines::Map map_{core::Layout::Elementwise(out_, {})};
};

// For a device that has no transfers to make.
template <class Engines>
class Copy final : public ops::Copy {
 public:
  using ops::Copy::Copy;

  void operator()(const Tensor& src, bool /*non_blocking*/, const Tensor& out) const override {
    map_.Copy({kName, out.device(), handle()}, out, core::InputOperand(src, out.dtype()));
  }

 private:
  typename Engines::Map map_{core::Layout::Elementwise(out_, {&src_})};
};

template <class Engines>
class FillSliceWithIndex final : public core::WithWorkspace<ops::FillSliceWithIndex> {
 public:
  using WithWorkspace::WithWorkspace;

  void operator()(std::int64_t /*dim*/, const Tensor& out) const override {
    if (out.numel() == 0) return;
    const core::Context context(kName, out.device(), handle());
    if (!has_many_slices_) return Engines::Iota(context, out, length_, slices_.stride(dim_));
    const core::Operand row{row_.In(context), out.dtype()};
    Engines::Iota(context, row, length_, 1);
    map_.Copy(context, out, row);
  }

 private:
  Tensor slices_ = core::AtLeastVector(out_);
  std::int64_t length_ = static_cast<std::int64_t>(slices_.size(dim_));
  bool has_many_slices_ = out_.numel() > slices_.size(dim_);
  core::Workspace::Part<char> row_ = workspace_.Reserve<char>(
      has_many_slices_ ? length_ * static_cast<std::int64_t>(out_.element_size()) : 0);
  typename Engines::Map map_{core::Layout::AnyOrder(
      slices_.shape(), {slices_.strides(), core::StridesAlong(dim_, slices_.ndim())})};
};

}  // namespace infini::ops::inline triops_abi::lowering
