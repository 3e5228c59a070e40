#pragma once

// The engines that find equal elements and slices. See ops/sets/engine.h.

#include <cstdint>
#include <optional>

#include "gpu/mask/compactor.h"
#include "gpu/sets/histogram.h"
#include "gpu/sort/sorter.h"
#include "ops/sets/engine.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace sets {

// The ranks of the elements at which groups begin, as the compactor lays them out.
struct Heads : Ranks {
  std::uint16_t* first_in_tile;  // Of a tile that has any.
};

// Finds and ranks the heads among up to `max_count` elements.
class HeadRanker {
 public:
  enum class Rule { kDiffersFromPrevious, kFirstOrNonzero, kNonzero };

  HeadRanker(Rule rule, DataType dtype, std::int64_t max_count, core::Workspace& workspace);

  // Unless `count` is null, it holds the number of elements in device memory. If that is 0, the
  // kernels do nothing, and do not apply `check`.
  Heads Rank(const core::Context& context, const void* input, const std::uint64_t* count,
             const base::CountCheck& check) const;

 private:
  Rule rule_;
  DataType dtype_;
  std::int64_t max_count_;
  std::int64_t blocks_;
  core::Workspace::Part<std::uint32_t> words_;
  core::Workspace::Part<std::uint16_t> before_word_, first_in_tile_;
  core::Workspace::Part<std::int64_t> before_tile_;
};

}  // namespace sets

class RunEncoder {
 public:
  RunEncoder(base::RunInput kind, DataType dtype, std::int64_t count, core::Workspace& workspace);

  // `proceed` needs a sink with a check. It holds the number of elements, or 0 to do nothing.
  void Run(const core::Context& context, const void* input, const std::int64_t* positions,
           const base::GroupSink& sink, const std::uint64_t* proceed = nullptr) const;

 private:
  DataType dtype_;
  std::int64_t count_;
  sets::HeadRanker ranker_;
};

class Distinct {
 public:
  Distinct(DataType dtype, std::int64_t count, core::Workspace& workspace);

  void Run(const core::Context& context, const void* input, const base::GroupSink& sink) const;

 private:
  // Returns whether the host knows that the table has served.
  bool TryTable(const core::Context& context, const void* input, const base::GroupSink& sink) const;

  DataType dtype_;
  std::int64_t count_;
  std::int64_t max_entries_ = 0;
  std::int64_t clearing_blocks_ = 0;
  // The device's choice: the table's keys, and the number of elements to sort. One is empty.
  core::Workspace::Part<sets::KeyWindow> window_;
  core::Workspace::Part<std::uint64_t> to_sort_;

  std::optional<Histogram> histogram_;
  core::Workspace::Part<char> table_;
  std::optional<sets::HeadRanker> ranker_;

  core::Workspace::Part<char> sorted_;
  core::Workspace::Part<std::int64_t> positions_;
  SortMethod sort_;
  bool may_omit_positions_ = false;
  std::optional<RunEncoder> encoder_;
};

class SliceSorter {
 public:
  SliceSorter(DataType dtype, std::int64_t count, std::int64_t width, core::Workspace& workspace);

  void Run(const core::Context& context, const void* input, std::int64_t* indices,
           std::uint8_t* heads) const;

 private:
  DataType dtype_;
  std::int64_t count_, width_;
  bool uses_warps_;     // Whether a physical warp compares two slices, and not a thread.
  std::int64_t items_;  // The outputs of a merge for each of those.
  core::Workspace::Part<base::SliceEntry> entries_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
