#pragma once

#include <cstdint>
#include <optional>

#include "base/gather.h"
#include "base/index_fill.h"
#include "base/index_select.h"
#include "base/take.h"
#include "base/take_along_dim.h"
#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/tensor/layout.h"
#include "core/tensor/shape.h"
#include "infini/ops/registry.h"
#include "ops/copy/fill_value.h"
#include "ops/index/engine.h"
#include "ops/index/indexed_layout.h"

namespace infini::ops::inline triops_abi::lowering {

// The host checks all indices before it writes. A device checks each index where it uses it, and so
// needs a pass of its own only if the output is empty.
template <class Engines>
void CheckIndices(const typename Engines::Indexed& indexed, const core::Context& context,
                  const void* index, const Tensor& out) {
  if (Engines::kIsHost || out.numel() == 0) indexed.Mark(context, index, nullptr);
}

template <class Engines>
void CheckIndices(const typename Engines::Indexed& indexed, const core::Context& context,
                  const Tensor& index, const Tensor& out) {
  CheckIndices<Engines>(indexed, context, index.data(), out);
}

template <class Engines>
void ReadIndexed(const typename Engines::Indexed& indexed, const core::Context& context,
                 const Tensor& input, const Tensor& index, const Tensor& out) {
  CheckIndices<Engines>(indexed, context, index, out);
  indexed.Read(context, input.data(), index.data(), out);
}

// `Gather` and `IndexSelect`.
template <class Engines, class Key, auto kLayoutOf>
class ReadAlong final : public Key {
 public:
  using Key::Key;

  void operator()(const Tensor& input, const Tensor& index, std::int64_t /*dim*/,
                  const Tensor& out) const override {
    ReadIndexed<Engines>(indexed_, {Key::kName, out.device(), Key::handle()}, input, index, out);
  }

 private:
  typename Engines::Indexed indexed_{kLayoutOf(this->input_, this->index_, this->dim_, this->out_)};
};

template <class Engines>
class Take final : public ops::Take {
 public:
  using ops::Take::Take;

  void operator()(const Tensor& input, const Tensor& index, const Tensor& out) const override {
    ReadIndexed<Engines>(indexed_, {kName, out.device(), handle()}, input, index, out);
  }

 private:
  typename Engines::Indexed indexed_{base::IndexedLayout::Take(input_, index_, out_)};
};

// With `dim`, it is a `Gather` of the broadcast inputs. Without, it is a `Take` into a view of
// `out` that has the shape of the indices.
template <class Engines>
class TakeAlongDim final : public ops::TakeAlongDim {
 public:
  using ops::TakeAlongDim::TakeAlongDim;

  void operator()(const Tensor& input, const Tensor& indices, std::optional<std::int64_t> /*dim*/,
                  const Tensor& out) const override {
    ReadIndexed<Engines>(indexed_, {kName, out.device(), handle()}, input, indices, out);
  }

 private:
  base::IndexedLayout Layout() const {
    if (!dim_) {
      Tensor::Strides strides = core::RowMajorStrides(indices_.shape());
      for (Tensor::Stride& stride : strides) stride *= out_.numel() > 1 ? out_.stride(0) : 0;
      return base::IndexedLayout::Take(
          input_, indices_, {nullptr, indices_.shape(), out_.dtype(), out_.device(), strides});
    }
    Tensor::Shape shape = out_.shape();
    if (!shape.empty()) shape[static_cast<std::size_t>(*dim_)] = input_.size(*dim_);
    base::IndexedLayout layout = base::IndexedLayout::Gather(
        input_.Expand(shape), indices_.Expand(out_.shape()), *dim_, out_);
    layout.wraps = true;
    if (out_.numel() == 0) {  // The indices are still checked.
      layout.indices = core::Layout::AnyOrder(indices_.shape(), {indices_.strides()});
      layout.axis = core::Layout::InOrder({input_.size(*dim_)}, {{0}});
    }
    return layout;
  }

  typename Engines::Indexed indexed_{Layout()};
};

// Out of place there are two methods, and the engine picks the cheaper. One turns the indices into
// a mask along `dim`, and selects between the value and the input in one streaming pass. The other
// copies the input, and then writes the slices. In place only the slices are written, since another
// thread may be writing the others.
template <class Engines>
class IndexFill final : public core::WithWorkspace<ops::IndexFill> {
 public:
  IndexFill(const Tensor& input, const Tensor& index, double value, std::int64_t dim,
            const Tensor& out)
      : IndexFill(input, index, Scalar(value).AsTensor(), dim, out) {}

  IndexFill(const Tensor& input, const Tensor& index, const Tensor& value, std::int64_t dim,
            const Tensor& out)
      : WithWorkspace(input, index, value, dim, out),
        filler_(value, out_type_, workspace_),
        indexed_(base::IndexedLayout::IndexFill(out, index, dim_)),
        copy_(core::Layout::Elementwise(out, {&input})),
        select_(
            core::Layout::AnyOrder(out_shape_, {out_strides_, core::StridesAlong(dim_, out.ndim()),
                                                Tensor::Strides(out.ndim()), input_strides_})) {
    uses_mask_ = indexed_.layout().walk.count() > 0 &&
                 indexed_.PrefersMask(static_cast<std::int64_t>(index.numel()),
                                      static_cast<std::int64_t>(out.numel()));
    if (uses_mask_) marks_ = workspace_.Reserve<std::uint8_t>(indexed_.layout().axis.count());
  }

  void operator()(const Tensor input, const Tensor index, const double value, const int64_t /*dim*/,
                  Tensor out) const override {
    Run(input, index, Scalar(value).AsTensor(), out);
  }

  void operator()(const Tensor input, const Tensor index, const Tensor value, const int64_t /*dim*/,
                  Tensor out) const override {
    Run(input, index, value, out);
  }

 private:
  void Run(const Tensor& input, const Tensor& index, const Tensor& value, const Tensor& out) const {
    const core::Context context(kName, out.device(), handle());
    const bool in_place = input.data() == out.data();
    const auto [filler, enable] = filler_.Resolve(context, value, in_place);
    if (uses_mask_ && !in_place) {
      std::uint8_t* const marks = marks_.In(context);
      indexed_.Mark(context, index.data(), marks);
      select_.Select(context, out, {marks, DataType::kBool}, filler, input);
    } else {
      CheckIndices<Engines>(indexed_, context, index, out);
      if (!in_place) copy_.Copy(context, out, input);
      indexed_.Fill(context, out.data(), index.data(), filler, enable);
    }
  }

  FillValue<Engines> filler_;
  typename Engines::Indexed indexed_;
  typename Engines::Map copy_;
  typename Engines::Map select_;
  core::Workspace::Part<std::uint8_t> marks_;
  bool uses_mask_ = false;
};

template <class Engines>
void AddIndex(Registry& registry, Device::Type type) {
  using base::IndexedLayout;
  registry.Add<Gather, ReadAlong<Engines, Gather, IndexedLayout::Gather>>(type);
  registry.Add<IndexSelect, ReadAlong<Engines, IndexSelect, IndexedLayout::IndexSelect>>(type);
  registry.Add<ops::Take, Take<Engines>>(type);
  registry.Add<ops::TakeAlongDim, TakeAlongDim<Engines>>(type);
  registry.Add<ops::IndexFill, IndexFill<Engines>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
