#pragma once

// The targets as slots of a table. A few neighbouring lines make a bundle, whose slots are in the
// memory order of `out`. That lets short lines share their overhead, and columns their cache lines.

#include <cstdint>
#include <functional>

#include "cpu/scatter/accumulator.h"
#include "cpu/scatter/methods.h"

namespace infini::ops::inline triops_abi::cpu::scatter {

// Tables of equal size in the workspace.
class TablePool {
 public:
  TablePool(const ScatterLayout& layout, std::int64_t tables, std::int64_t bins,
            core::Workspace& workspace);

  Table At(const core::Context& context, std::int64_t table) const;

 private:
  std::int64_t sum_size_;
  std::int64_t pitch_;
  core::Workspace::Part<char> sums_;
  core::Workspace::Part<std::uint32_t> counts_;
};

// The slot of an element is the sum of its target, its row and its column, each times its step.
struct BinNumbering {
  std::int64_t lowest, num_dests;
  std::uint32_t dest_step, row_step, column_step;
};

class BinLayout {
 public:
  struct Group {
    core::Offsets at;
    std::int64_t size;
  };

  // The most elements that go into one table, so that no count overflows there.
  static constexpr std::int64_t kMaxInTable = std::int64_t{1} << 30;

  // Whether 32 bits hold every slot's number, and every count that matters.
  static bool Fits32Bits(const ScatterLayout& layout);

  explicit BinLayout(const ScatterLayout& layout);

  const ScatterLayout& layout() const { return layout_; }
  std::int64_t groups() const { return groups_per_run_ * outer_.count(); }
  // Both are the most in a bundle.
  std::int64_t bins() const { return group_size_ * layout_.destinations.count(); }
  std::int64_t elements() const { return group_size_ * layout_.positions.size; }

  // Into how many chunks with a table each to cut the positions of a bundle. The order of a sum
  // depends on it, so the threads have no say.
  std::int64_t Chunks() const;

  Group GroupAt(std::int64_t number) const;

  // Visits batches of up to `kBatch`, with the elements of each line in order. Without
  // `data.source` they have no values. It stops at an index that is out of range, and returns
  // false.
  bool Read(const Group& group, const ScatterLayout::Data& data, Span positions,
            const std::function<void(const Batch&)>& visit) const;

  // Writes the targets with these `bins`, the first of which is the first in `table`.
  void Write(const Group& group, const ScatterLayout::Data& data, Span bins, const Table& table,
             const Accumulator& accumulator) const;

 private:
  core::Layout OffsetsOfBins(std::int64_t segments) const;

  ScatterLayout layout_;
  core::Layout segments_, outer_;
  bool interleaved_;
  std::int64_t group_size_;  // The lines of a full bundle.
  std::int64_t groups_per_run_;
  core::Layout full_offsets_, last_offsets_;  // Where the slots of a bundle are in `out`.
};

}  // namespace infini::ops::inline triops_abi::cpu::scatter
