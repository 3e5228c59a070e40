#pragma once

// How privatized.cc and partitioned.cc map destinations to the bins of a table. A few neighbouring
// segments form a group, whose bins are in the memory order of `out`. Short segments then share
// their overhead, and interleaved ones their cache lines.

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

// For a block of indices, `bin = dest * dest_step + row * row_step + column * column_step`. An
// index must be at least `lowest` and below `num_dests`.
struct BinNumbering {
  std::int64_t lowest, num_dests;
  std::uint32_t dest_step, row_step, column_step;
};

class BinLayout {
 public:
  struct Group {
    core::Offsets at;   // The offsets of its first segment.
    std::int64_t size;  // The number of its segments.
  };

  // The most elements that go into one table, so that no count overflows there.
  static constexpr std::int64_t kMaxInTable = std::int64_t{1} << 30;

  // Whether 32 bits hold the number of every bin, and for a mean every count.
  static bool Fits32Bits(const ScatterLayout& layout);

  explicit BinLayout(const ScatterLayout& layout);

  const ScatterLayout& layout() const { return layout_; }
  std::int64_t groups() const { return groups_per_run_ * outer_.count(); }
  // The bins and the source elements of a full group.
  std::int64_t bins() const { return group_size_ * layout_.destinations.count(); }
  std::int64_t elements() const { return group_size_ * layout_.positions.size; }

  // Into how many chunks, each with a private table, the positions of a group are cut. That orders
  // the sums, so it does not depend on the number of threads.
  std::int64_t Chunks() const;

  Group GroupAt(std::int64_t number) const;

  // Visits a group's elements at `positions` in batches of up to `kBatch`, each segment in order.
  // With a null `data.source`, they have no values. Returns false at an index that is out of range.
  bool Read(const Group& group, const ScatterLayout::Data& data, Span positions,
            const std::function<void(const Batch&)>& visit) const;

  // Finishes the destinations of `bins`, and writes them to `out`. `table` starts at `bins.begin`.
  void Write(const Group& group, const ScatterLayout::Data& data, Span bins, const Table& table,
             const Accumulator& accumulator) const;

 private:
  core::Layout OffsetsOfBins(std::int64_t segments) const;

  ScatterLayout layout_;
  core::Layout segments_, outer_;
  bool interleaved_;
  std::int64_t group_size_;  // The segments of a full group.
  std::int64_t groups_per_run_;
  // The offsets in `out` of the bins of a full group, and of the last one along the innermost axis.
  core::Layout full_offsets_, last_offsets_;
};

}  // namespace infini::ops::inline triops_abi::cpu::scatter
