#pragma once

// The scatter operators: `Scatter`, `ScatterAdd`, `ScatterReduce`, `IndexAdd`, `IndexCopy`,
// `IndexReduce` and `Put`. They differ only in how they make the `ScatterLayout` that
// `Engines::Scatterer` runs.

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/index_add.h"
#include "base/index_copy.h"
#include "base/index_reduce.h"
#include "base/put.h"
#include "base/scatter.h"
#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/tensor/operand.h"
#include "infini/ops/registry.h"
#include "math/scatter_reducer.h"
#include "ops/contiguous.h"
#include "ops/index/lowering.h"
#include "ops/scatter/engine.h"
#include "ops/scatter/scatter_layout.h"

namespace infini::ops::inline triops_abi::lowering {

// The base of the concrete operators. `kLayoutOf` is one of the factories of `ScatterLayout`.
template <class Engines, class Key, auto kLayoutOf>
class ScatterOp : public core::WithWorkspace<Key> {
 public:
  using ScatterOp::WithWorkspace::WithWorkspace;

 protected:
  core::Context ContextOf(const Tensor& out) const {
    return {Key::kName, out.device(), Key::handle()};
  }

  void Run(const Tensor& input, const Tensor& index, const void* source, const Tensor& out,
           const Scalar& alpha = 1) const {
    scatterer_.Run(ContextOf(out), {out.data(), input.data(), index.data(), source, alpha});
  }

  typename Engines::Scatterer scatterer_{kLayoutOf(this->write_), this->config().deterministic(),
                                         this->workspace_};
};

// `ScatterAdd` and `IndexCopy`.
template <class Engines, class Key, auto kLayoutOf>
class ScatterAlongDim final : public ScatterOp<Engines, Key, kLayoutOf> {
 public:
  using ScatterAlongDim::ScatterOp::ScatterOp;

  void operator()(const Tensor& input, const Tensor& index, const Tensor& source,
                  std::int64_t /*dim*/, const Tensor& out) const override {
    this->Run(input, index, source.data(), out);
  }
};

// `ScatterReduce` and `IndexReduce`.
template <class Engines, class Key, auto kLayoutOf>
class ReduceAlongDim final : public ScatterOp<Engines, Key, kLayoutOf> {
 public:
  using ReduceAlongDim::ScatterOp::ScatterOp;

  void operator()(const Tensor& input, const Tensor& index, const Tensor& src, std::int64_t /*dim*/,
                  std::string_view /*reduce*/, bool /*include_self*/,
                  const Tensor& out) const override {
    this->Run(input, index, src.data(), out);
  }
};

template <class Engines>
class IndexAdd final : public ScatterOp<Engines, ops::IndexAdd, base::ScatterLayout::Slices> {
 public:
  using IndexAdd::ScatterOp::ScatterOp;

  void operator()(const Tensor& input, const Tensor& index, const Tensor& source,
                  std::int64_t /*dim*/, const Scalar& alpha, const Tensor& out) const override {
    const DataType dtype = math::AccumulateType(out.dtype());
    core::Operand scale = core::FillOperand(ops::IndexAdd::kName, alpha.AsTensor(), dtype);
    this->Run(input, index, source.data(), out, core::ReadHostScalar({&scale.bits, {}, dtype}));
  }
};

template <class Engines>
class Put final : public ScatterOp<Engines, ops::Put, base::ScatterLayout::Flat> {
 public:
  using Put::ScatterOp::ScatterOp;

  void operator()(const Tensor& input, const Tensor& index, const Tensor& source,
                  bool /*accumulate*/, const Tensor& out) const override {
    const core::Context context = this->ContextOf(out);
    this->scatterer_.Run(context, {out.data(), input.data(), index_.Of(context, index.data()),
                                   source_.Of(context, source.data())});
  }

 private:
  Contiguous<typename Engines::Map> index_{this->write_.index, this->workspace_};
  Contiguous<typename Engines::Map> source_{this->write_.source, this->workspace_};
};

// Stores of one value cannot disagree, so they need no order, and are a copy and an indexed fill.
// To reduce with one value, it is put in the workspace and scattered as a source with strides of 0.
template <class Engines>
class Scatter final : public core::WithWorkspace<ops::Scatter> {
 public:
  template <class... Arguments>
  explicit Scatter(const Arguments&... arguments) : WithWorkspace(arguments...) {
    const base::ScatterLayout layout = base::ScatterLayout::Elements(write_);
    if (has_value_ && layout.merge == Merge::kReplace) {
      indexed_.emplace(layout.AsIndexed());
      map_.emplace(layout.whole);
      return;
    }
    scatterer_.emplace(layout, config().deterministic(), workspace_);
    if (!has_value_) return;
    map_.emplace(core::Layout::InOrder({}, {{}, {}}));
    value_ = workspace_.Reserve<std::uint64_t>(1);
  }

  void operator()(const Tensor& input, const Tensor& index, const Tensor& src, std::int64_t /*dim*/,
                  const Tensor& out) const override {
    scatterer_->Run({kName, out.device(), handle()},
                    {out.data(), input.data(), index.data(), src.data()});
  }

  void operator()(const Tensor& input, const Tensor& index, const Scalar& value,
                  std::int64_t /*dim*/, const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());
    const core::Operand filler = core::FillOperand(kName, value.AsTensor(), out.dtype());
    if (scatterer_) {
      map_->Copy(context, {value_.In(context), out.dtype()}, filler);
      return scatterer_->Run(context, {out.data(), input.data(), index.data(), value_.In(context)});
    }
    CheckIndices<Engines>(*indexed_, context, index, out);
    if (input.data() != out.data()) map_->Copy(context, out, input);
    indexed_->Fill(context, out.data(), index.data(), filler);
  }

  void operator()(const Tensor& input, const Tensor& index, const Tensor& src, std::int64_t dim,
                  std::string_view /*reduce*/, const Tensor& out) const override {
    (*this)(input, index, src, dim, out);
  }

  void operator()(const Tensor& input, const Tensor& index, const Scalar& value, std::int64_t dim,
                  std::string_view /*reduce*/, const Tensor& out) const override {
    (*this)(input, index, value, dim, out);
  }

 private:
  std::optional<typename Engines::Scatterer> scatterer_;
  std::optional<typename Engines::Indexed> indexed_;
  // Copies `input` before a fill, or `value` to `value_`.
  std::optional<typename Engines::Map> map_;
  core::Workspace::Part<std::uint64_t> value_;
};

template <class Engines>
void AddScatter(Registry& registry, Device::Type type) {
  using base::ScatterLayout;
  registry.Add<ops::Scatter, Scatter<Engines>>(type);
  registry.Add<ScatterAdd, ScatterAlongDim<Engines, ScatterAdd, ScatterLayout::Elements>>(type);
  registry.Add<ScatterReduce, ReduceAlongDim<Engines, ScatterReduce, ScatterLayout::Elements>>(
      type);
  registry.Add<IndexReduce, ReduceAlongDim<Engines, IndexReduce, ScatterLayout::Slices>>(type);
  registry.Add<ops::IndexAdd, IndexAdd<Engines>>(type);
  registry.Add<IndexCopy, ScatterAlongDim<Engines, IndexCopy, ScatterLayout::Slices>>(type);
  registry.Add<ops::Put, Put<Engines>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
