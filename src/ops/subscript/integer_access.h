#pragma once

// Reads and writes by a subscript of integer indices, on the engines `Indexed` and `Scatterer`.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/tensor/operand.h"
#include "ops/index/lowering.h"
#include "ops/subscript/engine.h"
#include "ops/temporary.h"

namespace infini::ops::inline triops_abi::lowering {

// Computes the linear index of a `SubscriptLayout`, or passes on its only index.
template <class Engines>
class LinearIndex {
 public:
  LinearIndex(base::SubscriptLayout layout, core::Workspace& workspace)
      : layout_(std::move(layout)), passes_(layout_.passes.begin(), layout_.passes.end()) {
    if (!passes_.empty()) linear_.emplace(layout_.index, workspace);
  }

  const base::SubscriptLayout& layout() const { return layout_; }
  // Whether `Of` checks the indices.
  bool checks() const { return linear_.has_value(); }

  // `data_of(i)` is the address of entry `i` of the list of indices.
  template <class DataOf>
  const void* Of(const core::Context& context, const DataOf& data_of) const {
    if (!linear_) return data_of(layout_.subscript.place);
    void* const linear = linear_->In(context).data();
    for (std::size_t pass = 0; pass < passes_.size(); ++pass) {
      base::LinearLayout::Pointers pointers{};
      const auto& terms = layout_.passes[pass].terms;
      for (std::size_t k = 0; k < terms.size(); ++k) pointers[k] = data_of(terms[k].entry);
      passes_[pass].Run(context, pointers, linear);
    }
    return linear;
  }

 private:
  base::SubscriptLayout layout_;
  std::vector<typename Engines::Linearizer> passes_;
  std::optional<Temporary> linear_;
};

// The two kinds of `data_of`: for a list of indices, and for a single one.
inline auto DataOf(const IndexList& indices) {
  return [&indices](std::size_t i) -> const void* { return indices[i].value().data(); };
}
inline auto DataOf(const Tensor& index) {
  return [&index](std::size_t /*i*/) -> const void* { return index.data(); };
}

template <class Engines>
class IntegerRead {
 public:
  IntegerRead(const char* op, const Tensor& table, const IndexList& indices, bool wraps,
              const Tensor& out, core::Workspace& workspace)
      : index_({op, table, indices, wraps, /*needs_vector=*/false}, workspace),
        indexed_(index_.layout().Read(out)) {}

  template <class Indices>
  void Run(const core::Context& context, void* table, const Indices& indices,
           const Tensor& out) const {
    const void* const index = index_.Of(context, DataOf(indices));
    if (!index_.checks()) CheckIndices<Engines>(indexed_, context, index, out);
    if (out.numel() > 0) indexed_.Read(context, index_.layout().Origin(table), index, out);
  }

 private:
  LinearIndex<Engines> index_;
  typename Engines::Indexed indexed_;
};

// Storing a single value is an indexed fill, since the order of its writes does not matter. Every
// other write is a scatter.
template <class Engines>
class IntegerWrite {
 public:
  struct Options {
    Merge merge;
    bool wraps;
    bool is_deterministic;
  };

  // `table` is a view of all of `out`. `whole` is the layout of the copy from the input to `out`.
  IntegerWrite(const char* op, const Tensor& table, const IndexList& indices, const Tensor& values,
               const core::Layout& whole, Options options, core::Workspace& workspace)
      : index_({op, table, indices, options.wraps, /*needs_vector=*/true}, workspace),
        copy_(whole) {
    const bool fills = options.merge == Merge::kReplace && values.numel() == 1;
    std::optional<Tensor> packed = index_.layout().Packed(values);
    if (!fills && values.device() != table.device()) packed = values;
    if (packed) {
      packed_.emplace(*packed, workspace);
      pack_.emplace(core::Layout::Elementwise(*packed, {&values}));
    }
    const base::ScatterLayout layout =
        index_.layout().Write(packed.value_or(values), whole, options.merge);
    if (fills || Engines::kIsHost) indexed_.emplace(layout.AsIndexed());
    if (!fills) scatterer_.emplace(layout, options.is_deterministic, workspace);
  }

  // `input` is what `out` starts from: memory, which may be that of `out`, or, for a single index,
  // the immediate 0.
  template <class Indices>
  void Run(const core::Context& context, core::Operand input, const Indices& indices,
           const Tensor& values, const Tensor& out) const {
    const base::SubscriptLayout& layout = index_.layout();
    const void* const index = index_.Of(context, DataOf(indices));
    void* const origin = layout.Origin(out.data());
    // The scatterer copies `input` itself, in the same pass where it can.
    if (!scatterer_ || (input.data == nullptr && !scatterer_->TakesNullInput()) ||
        origin != out.data()) {
      if (indexed_ && !index_.checks()) CheckIndices<Engines>(*indexed_, context, index, out);
      if (input.data != out.data()) copy_.Copy(context, out, input);
      input.data = origin;
    }
    if (!scatterer_) {
      const Tensor value(values.data(), {}, values.dtype(), values.device());
      if (out.numel() == 0) return;
      return indexed_->Fill(context, origin, index, core::InputOperand(value, out.dtype()));
    }
    const void* source = values.data();
    if (packed_) {
      const Tensor packed = packed_->In(context);
      pack_->Copy(context, packed, core::InputOperand(values, out.dtype()));
      source = packed.data();
    }
    scatterer_->Run(context, {origin, input.data, index, source});
  }

 private:
  LinearIndex<Engines> index_;
  typename Engines::Map copy_;
  std::optional<Temporary> packed_;
  std::optional<typename Engines::Map> pack_;
  std::optional<typename Engines::Indexed> indexed_;
  std::optional<typename Engines::Scatterer> scatterer_;
};

}  // namespace infini::ops::inline triops_abi::lowering
