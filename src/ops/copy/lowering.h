#pragma once

// The operators that overwrite a whole tensor: with other tensors, or with one broadcast value or
// row.

#include <cstdint>
#include <optional>
#include <type_traits>
#include <vector>

#include "base/cat.h"
#include "base/copy.h"
#include "base/fill.h"
#include "base/fill_slice_with_index.h"
#include "base/zero.h"
#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/tensor/layout.h"
#include "core/tensor/operand.h"
#include "core/tensor/overlap.h"
#include "core/tensor/shape.h"
#include "infini/ops/registry.h"
#include "ops/copy/engine.h"
#include "ops/copy/fill_value.h"
#include "ops/copy/roll_lowering.h"

namespace infini::ops::inline triops_abi::lowering {

template <class Engines>
class Fill final : public core::WithWorkspace<ops::Fill> {
 public:
  using WithWorkspace::WithWorkspace;

  void operator()(const Tensor& input, const Tensor& value, const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());
    const auto [filler, enable] = filler_.Resolve(context, value, input.data() == out.data());
    map_.Copy(context, out, filler, enable);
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

template <class Engines>
class HostCopy final : public ops::Copy {
 public:
  using ops::Copy::Copy;

  void operator()(const Tensor& src, bool /*non_blocking*/, const Tensor& out) const override {
    map_.Copy({kName, out.device(), handle()}, out, core::InputOperand(src, out.dtype()));
  }

 private:
  typename Engines::Map map_{core::Layout::Elementwise(out_, {&src_})};
};

// Within a device, a copy is one map. Between the host and a device, the host tensor is transferred
// to or from its staging tensor, and a map on the device converts, broadcasts and reorders. If the
// device tensor already has the staging tensor's dtype and layout, it is transferred directly.
template <class Engines>
class DeviceCopy final : public core::WithWorkspace<ops::Copy> {
 public:
  DeviceCopy(const Tensor& src, bool non_blocking, const Tensor& out)
      : WithWorkspace(src, non_blocking, out), to_host_(out.device().IsHost()) {
    if (src.device() == out.device() || core::IsHostScalar(src) || out.numel() == 0) {
      map_.emplace(core::Layout::Elementwise(out, {&src}));
      return;
    }
    const Tensor expanded = src.Expand(out.shape());
    const base::TransferLayout layout(to_host_ ? out.Expand(out.shape()) : expanded, to_host_);
    transfer_.emplace(layout);
    const Tensor& device = to_host_ ? expanded : out;
    const Tensor& staging = layout.staging;
    if (device.dtype() == staging.dtype() && core::IsSameView(device.WithData(nullptr), staging))
      return;
    map_.emplace(to_host_ ? core::Layout::Elementwise(staging, {&src})
                          : core::Layout::Elementwise(out, {&staging}));
    staging_start_ = layout.staging_start;
    staging_ = workspace_.Reserve<char>(core::ExtentOf(staging).end - staging_start_);
  }

  void operator()(const Tensor& src, bool non_blocking, const Tensor& out) const override {
    const Tensor& host = to_host_ ? out : src;
    const Tensor& device = to_host_ ? src : out;
    const core::Context context(kName, device.device(), handle());
    if (!transfer_) return map_->Copy(context, out, core::InputOperand(src, out.dtype()));

    void* const staging = map_ ? staging_.In(context) - staging_start_ : device.data();
    if (map_ && to_host_) map_->Copy(context, {staging, out.dtype()}, src);
    transfer_->Run(context, host.data(), staging);
    if (map_ && !to_host_) map_->Copy(context, out, {staging, src.dtype()});
    if (!non_blocking) transfer_->Wait(context);
  }

 private:
  bool to_host_;
  std::optional<typename Engines::Map> map_;
  std::optional<typename Engines::HostTransfer> transfer_;
  std::ptrdiff_t staging_start_ = 0;
  core::Workspace::Part<char> staging_;
};

template <class Engines>
class Cat final : public ops::Cat {
 public:
  using ops::Cat::Cat;

  void operator()(const std::vector<Tensor>& tensors, std::int64_t /*dim*/,
                  const Tensor& out) const override {
    concat_.Run({kName, out.device(), handle()}, tensors, out);
  }

 private:
  typename Engines::Concat concat_{base::CatLayout(tensors_, dim_, out_)};
};

// Writes 0, 1, 2, ... to one row in the workspace, and broadcasts that row to all slices.
template <class Engines>
class FillSliceWithIndex final : public core::WithWorkspace<ops::FillSliceWithIndex> {
 public:
  using WithWorkspace::WithWorkspace;

  void operator()(std::int64_t /*dim*/, const Tensor& out) const override {
    if (out.numel() == 0) return;
    const core::Context context(kName, out.device(), handle());
    if (!has_many_slices_) return Engines::Iota(context, out, length_, slices_.stride(dim_), {});
    const core::Operand row{row_.In(context), out.dtype()};
    Engines::Iota(context, row, length_, 1, {});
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

template <class Engines>
void AddCopy(Registry& registry, Device::Type type) {
  using CopyOp = std::conditional_t<Engines::kIsHost, HostCopy<Engines>, DeviceCopy<Engines>>;
  registry.Add<ops::Copy, CopyOp>(type);
  registry.Add<ops::Cat, Cat<Engines>>(type);
  registry.Add<ops::Fill, Fill<Engines>>(type);
  registry.Add<ops::Zero, Zero<Engines>>(type);
  registry.Add<ops::FillSliceWithIndex, FillSliceWithIndex<Engines>>(type);
  registry.Add<ops::Flip, Flip<Engines>>(type);
  registry.Add<ops::Roll, Roll<Engines>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
