#pragma once

// The targets as slots of a table. A few neighbouring lines make a bundle, whose slots are in the
// memory order of `out`. That lets short lines share their overhead, and columns their cache lines.

#include <cstdint>
#include <functional>

#include "cpu/scatter/folder.h"
#include "cpu/scatter/method.h"

namespace infini::ops::cpu::scatter {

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

class Grid {
 public:
  struct Bundle {
    core::Offsets at;
    std::int64_t lines;
  };
  // Up to `kBatch` elements of the source, and their slots.
  using Visit =
      std::function<void(const std::uint32_t* slots, const void* values, std::int64_t count)>;

  // The most elements that go into one table, so that no count overflows there.
  static constexpr std::int64_t kMostInTable = std::int64_t{1} << 30;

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

  // The elements of each line come in order. Without `data.source` there are no values.
  void Read(const Bundle& bundle, const ScatterLayout::Data& data, Span positions,
            const Visit& visit) const;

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

}  // namespace infini::ops::cpu::scatter
