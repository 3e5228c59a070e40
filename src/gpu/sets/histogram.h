#pragma once

// The histogram engine. key_bounds.cu finds the range of the keys, and count_bins.cu counts them.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "ops/sets/engine.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace sets {

// The bounds of each chunk, in device memory. See `MergeBounds`.
struct ChunkBounds {
  const math::KeyBounds* of_chunk;
  unsigned chunks;
};

// The keys from `lowest` on, of which each has a bin.
struct KeyWindow {
  std::uint64_t lowest;
  std::uint64_t bins;
};

// The counts in a table with a bin for each key. Narrow keys have few bins, and may come in any
// number; wider ones get a table only while they are fewer than 2^31.
constexpr DataType TableTypeFor(std::size_t key_bytes) {
  return key_bytes <= 2 ? DataType::kUInt64 : DataType::kUInt32;
}
template <class Word>
using TableEntry = std::conditional_t<TableTypeFor(sizeof(Word)) == DataType::kUInt64,
                                      std::uint64_t, std::uint32_t>;

}  // namespace sets

// See `lowering::HistogramEngine`.
class Histogram {
 public:
  Histogram(DataType dtype, std::int64_t count, core::Workspace& workspace);

  math::KeyBounds Bounds(const core::Context& context, const void* input) const;
  void CheckBins(const core::Context& context, const void* input, std::int64_t minlength,
                 const base::CountCheck& check) const;
  void Count(const core::Context& context, const void* input, std::int64_t bins,
             std::int64_t* out) const;
  void CountBetween(const core::Context& context, const void* input, double min, double max,
                    std::int64_t bins, core::Operand out) const;
  bool CountsInto(DataType dtype) const;
  void Encode(const core::Context& context, const void* input, const math::DigitCode& code,
              std::int64_t* out) const;

  // These two are for a window that the host does not know. `table`, of `TableEntry`, must be
  // cleared.
  sets::ChunkBounds BoundChunks(const core::Context& context, const void* input) const;
  void CountWindow(const core::Context& context, const void* input, const sets::KeyWindow* window,
                   void* table) const;

 private:
  DataType dtype_;
  std::int64_t count_;
  std::int64_t chunks_;
  core::Workspace::Part<math::KeyBounds> bounds_;
};

// See `lowering::WeightedHistogramEngine`.
class WeightedHistogram {
 public:
  WeightedHistogram(DataType dtype, std::int64_t count, core::Workspace& workspace);

  void Run(const core::Context& context, const void* input, const void* weights,
           const Tensor& out) const;

 private:
  DataType dtype_;
  std::int64_t count_;
  std::int64_t chunks_;
  core::Workspace::Part<double> totals_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
