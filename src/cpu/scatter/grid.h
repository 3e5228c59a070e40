#pragma once

// The targets as slots of a table. A few neighbouring lines make a bundle, whose slots are in the
// memory order of `out`. That lets short lines share their overhead, and columns their cache lines.

#include <cstdint>
#include <functional>

#include "cpu/scatter/folder.h"
#include "cpu/scatter/method.h"

namespace infini::ops::inline triops_abi::cpu::scatter {

// Tables of equal size in the workspace.
class TableStock {
 public:
  TableStock() = default;
  TableStock(const ScatterLayout& layout, std::int64_t tables, std::int64_t slots,
             core::Workspace& workspace);

  Table At(const core::Context& context, std::int64_t table) const;

 private:
  std::int64_t sum_size_ = 0;
  std::int64_t pitch_ = 0;
  core::Workspace::Part<char> sums_;
  core::Workspace::Part<std::uint32_t> counts_;
};

// The slot of an element is the sum of its target, its row and its column, each times its step.
struct Numbering {
  std::int64_t lowest, targets;
  std::uint32_t target_step, row_step, column_step;
};

class Grid {
 public:
  struct Bundle {
    core::Offsets at;
    std::int64_t lines;
  };

  // The most elements that go into one table, so that no count overflows there.
  static constexpr std::int64_t kMaxInTable = std::int64_t{1} << 30;

  // Whether 32 bits hold every slot's number, and every count that matters.
  static bool CanCount(const ScatterLayout& layout);

  explicit Grid(const ScatterLayout& layout);

  const ScatterLayout& layout() const { return layout_; }
  std::int64_t bundles() const { return bundles_per_run_ * outer_.count(); }
  // Both are the most in a bundle.
  std::int64_t slots() const { return width_ * layout_.axis.count(); }
  std::int64_t elements() const { return width_ * layout_.along.size; }

  // Into how many chunks with a table each to cut the positions of a bundle. The order of a sum
  // depends on it, so the threads have no say.
  std::int64_t Chunks() const;
  // Whether such tables stay in the cache, and are enough to share out.
  bool SuitsTables() const;

  Bundle BundleAt(std::int64_t number) const;

  // Visits batches of up to `kBatch`, with the elements of each line in order. Without
  // `data.source` they have no values. It stops at an index that is out of range, and returns
  // false.
  bool Read(const Bundle& bundle, const ScatterLayout::Data& data, Span positions,
            const std::function<void(const Batch&)>& visit) const;

  // Writes the targets with these `slots`, the first of which is the first in `table`.
  void Write(const Bundle& bundle, const ScatterLayout::Data& data, Span slots, const Table& table,
             const Folder& folder) const;

 private:
  core::Layout SlotsOf(std::int64_t lines) const;

  ScatterLayout layout_;
  core::Layout lines_, outer_;
  bool interleaved_;
  std::int64_t width_;  // The lines of a full bundle.
  std::int64_t bundles_per_run_;
  core::Layout full_, last_;  // Where the slots of a bundle are in `out`.
};

}  // namespace infini::ops::inline triops_abi::cpu::scatter
