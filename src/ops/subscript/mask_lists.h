#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/tensor/layout.h"
#include "ops/mask/engine.h"
#include "ops/subscript/subscript.h"
#include "ops/temporary.h"

namespace infini::ops::inline triops_abi::lowering {

// Rewrites a subscript with masks as one with integer indices only. The dimensions under a mask are
// merged as far as their strides allow, so a mask on a dense tensor becomes one list of positions.
// It serves what compaction cannot: masks beside other indices, or behind a `:`.
template <class Engines>
class MaskLists {
 public:
  // Each list has `length` entries, or without it one for each element of its mask.
  MaskLists(const Tensor& table, const IndexList& indices, std::optional<std::size_t> length,
            core::Workspace& workspace)
      : table_(table) {
    Tensor::Shape shape;
    Tensor::Strides strides;
    std::size_t dim = 0;
    const auto keep = [&] {
      shape.push_back(table.shape()[dim]);
      strides.push_back(table.strides()[dim++]);
    };
    for (const std::optional<Tensor>& index : indices) {
      if (!index || !base::IsMask(*index)) {
        keep();
        continue;
      }
      const Tensor::Stride* const under = table.strides().begin() + dim;
      const core::Layout merged =
          core::Layout::InOrder(index->shape(), {Tensor::Strides(under, under + index->ndim())});
      dim += index->ndim();
      Tensor::Shape sizes;
      for (std::size_t d = merged.rank(); d-- > 0;) {
        sizes.push_back(static_cast<std::size_t>(merged.axes()[d].size));
        shape.push_back(sizes.back());
        strides.push_back(merged.axes()[d].strides[0]);
      }
      lists_.emplace_back(*index, sizes, length.value_or(index->numel()), workspace);
    }
    while (dim < table.ndim()) keep();
    table_ = {nullptr, shape, table.dtype(), table.device(), strides};
  }

  // The view that the rewritten indices address.
  const Tensor& table() const { return table_; }

  // Their layouts, for a plan.
  IndexList Layouts(const IndexList& indices) const {
    return Rewrite(indices, [](const List& list, const Tensor&) { return list.rows.view(); });
  }

  // Never waits. Entries beyond a mask's last true element get `padding`.
  IndexList Padded(const core::Context& context, const IndexList& indices,
                   const base::CountCheck& check, std::int64_t padding) const {
    return Rewrite(indices, [&](const List& list, const Tensor& mask) {
      const Tensor rows = list.rows.In(context);
      list.fill.Copy(context, rows,
                     core::Operand::Immediate(static_cast<std::uint64_t>(padding), rows.dtype()));
      list.nonzero.Run(context, list.compactor.Rank(context, mask.data(), check), rows);
      return rows;
    });
  }

  // Waits for the device, and gives lists of the true lengths.
  IndexList Counted(const core::Context& context, const IndexList& indices) const {
    return Rewrite(indices, [&](const List& list, const Tensor& mask) {
      const auto [ranks, count] = list.compactor.RankAndCount(context, mask.data());
      const Tensor rows = list.rows.In(context).Slice(0, 0, count);
      list.nonzero.Run(context, ranks, rows);
      return rows;
    });
  }

 private:
  struct List {
    List(const Tensor& mask, const Tensor::Shape& sizes, std::size_t length,
         core::Workspace& workspace)
        : compactor(mask, workspace),
          nonzero(sizes),
          rows(Tensor(nullptr, {sizes.size(), length}, DataType::kInt64, mask.device())
                   .Transpose(0, 1),
               workspace),
          fill(core::Layout::Elementwise(rows.view(), {})) {}

    typename Engines::Compactor compactor;
    typename Engines::Compactor::Nonzero nonzero;
    Temporary rows;  // A contiguous column for each merged dimension.
    typename Engines::Map fill;
  };

  template <class RowsOf>
  IndexList Rewrite(const IndexList& indices, const RowsOf& rows_of) const {
    IndexList rewritten;
    auto list = lists_.begin();
    for (const std::optional<Tensor>& index : indices) {
      if (!index || !base::IsMask(*index)) {
        rewritten.push_back(index);
        continue;
      }
      const Tensor rows = rows_of(*list++, *index);
      for (std::size_t d = 0; d < rows.size(1); ++d)
        rewritten.emplace_back(rows.Select(1, static_cast<std::int64_t>(d)));
    }
    return rewritten;
  }

  Tensor table_;
  std::list<List> lists_;
};

}  // namespace infini::ops::inline triops_abi::lowering
