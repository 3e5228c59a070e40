#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/tensor/layout.h"
#include "infini/ops/merge.h"
#include "ops/index/indexed_layout.h"
#include "ops/scatter/scatter_layout.h"
#include "ops/subscript/subscript.h"

namespace infini::ops::inline triops_abi::base {

// One pass that turns up to four indices into a linear one, as NumPy's `ravel_multi_index` does. At
// position `p` of `walk`, whose operands are the indices, the contiguous result gets
//
//   start + the sum over k of terms[k].weight * index[k]
struct LinearLayout {
  static constexpr std::size_t kMaxTerms = core::kMaxOperands;
  using Pointers = std::array<const void*, kMaxTerms>;

  struct Term {
    std::size_t entry;  // Its place in the list of indices.
    std::int64_t size;
    std::int64_t weight;
    DataType dtype;
  };

  core::Layout walk;
  InlineVector<Term, kMaxTerms> terms;
  std::optional<std::int64_t> start;  // Without it, the pass adds to the result of the one before.
  DataType dtype;                     // Of the result: int32 or int64.
  bool wraps;
};

// `table[indices]` for integer indices, as one index along one axis, which is what the engines
// `Indexed` and `Scatterer` take. Several indices become a linear one. That counts from the lowest
// address that they can reach, in steps of the greatest common divisor of their strides, so no
// kernel needs a division to find an element.
struct SubscriptLayout {
  // With `needs_vector`, one stride must walk the whole index in row-major order.
  SubscriptLayout(const char* op, const Tensor& table, const IndexList& indices, bool may_wrap,
                  bool needs_vector);

  // Reads the selection into `out`.
  IndexedLayout Read(const Tensor& out) const;

  // The dense layout to which `values` must be copied for `Write`, if their own will not do.
  std::optional<Tensor> Packed(const Tensor& values) const;
  // Writes `values`, which broadcast to the selection. `whole` becomes `ScatterLayout::whole`.
  ScatterLayout Write(const Tensor& values, const core::Layout& whole, Merge merge) const;

  // Where the axis begins, in a table that begins at `data`.
  void* Origin(void* data) const {
    return static_cast<char*>(data) + origin * static_cast<std::int64_t>(table.element_size());
  }

  Subscript subscript;
  Tensor table;
  std::vector<LinearLayout> passes;  // None if the only index serves as it is.
  Tensor index;                      // That one, or the linear one.
  core::Axis axis;
  std::int64_t origin = 0;
  bool has_gaps = false;  // Whether the axis also passes elements that no index can name.
  bool wraps;
};

}  // namespace infini::ops::inline triops_abi::base
