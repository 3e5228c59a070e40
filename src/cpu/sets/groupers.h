#pragma once

// The engines that find equal elements and slices. See ops/sets/engine.h.

#include <cstdint>
#include <optional>

#include "cpu/elementwise/map.h"
#include "cpu/mask/compactor.h"
#include "cpu/sets/histogram.h"
#include "cpu/sets/key_loops.h"
#include "cpu/sort/sorter.h"
#include "ops/sets/engine.h"

namespace infini::ops::inline triops_abi::cpu {

// Applies the check of `sink` to the number of groups, and returns its outputs.
inline base::GroupOutputs OutputsFor(const core::Context& context, const base::GroupSink& sink,
                                     std::int64_t groups) {
  if (sink.check) ApplyCountCheck(context, *sink.check, groups);
  return sink.outputs(groups);
}

class RunEncoder {
 public:
  RunEncoder(base::RunInput kind, DataType dtype, std::int64_t count, core::Workspace& workspace);

  void Run(const core::Context& context, const void* input, const std::int64_t* positions,
           const base::GroupSink& sink) const;

 private:
  DataType dtype_;
  std::int64_t count_;
  Compactor compactor_;
  core::Workspace::Part<std::uint8_t> heads_;
  std::optional<Map> compare_;
};

class Distinct {
 public:
  Distinct(DataType dtype, std::int64_t count, core::Workspace& workspace);

  void Run(const core::Context& context, const void* input, const base::GroupSink& sink) const;

 private:
  void RunBitmap(const core::Context& context, const void* input, std::uint64_t lowest,
                 std::int64_t bits, const base::GroupSink& sink) const;

  DataType dtype_;
  std::int64_t count_;
  std::int64_t max_bits_ = 0;
  std::optional<Histogram> histogram_;
  core::Workspace::Part<sets::BitmapWord> bitmap_;
  core::Workspace::Part<char> sorted_;
  core::Workspace::Part<std::int64_t> positions_;
  std::optional<Sorter> sorter_;
  std::optional<RunEncoder> encoder_;
};

class SliceSorter {
 public:
  SliceSorter(DataType dtype, std::int64_t count, std::int64_t width, core::Workspace& workspace)
      : dtype_(dtype),
        count_(count),
        width_(width),
        entries_(workspace.Reserve<base::SliceEntry>(2 * count)) {}

  void Run(const core::Context& context, const void* input, std::int64_t* indices,
           std::uint8_t* heads) const;

 private:
  DataType dtype_;
  std::int64_t count_, width_;
  core::Workspace::Part<base::SliceEntry> entries_;
};

}  // namespace infini::ops::inline triops_abi::cpu
