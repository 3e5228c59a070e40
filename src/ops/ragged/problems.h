#pragma once

// What the engines of the ragged family are given. What is `constexpr` here is device code too.

#include <algorithm>
#include <cstdint>

#include "infini/ops/data_type.h"
#include "infini/ops/merge.h"
#include "ops/ragged/segments.h"

namespace infini::ops::inline triops_abi::base {

// Reduces each segment of rows to one row of a contiguous output. Without indices, the rows are
// those of the table. With them there is one batch, and its row `p` is the table's `indices[p]`.
struct SegmentLayout {
  struct Data {
    Segments segments;
    const void* table;
    void* out;
    IntegerArray indices{};
    const void* weights = nullptr;  // One for each index, of the accumulate type.
    double initial = 0;             // Takes part in each reduction, if there is `has_initial`.
    bool has_initial = false;
    double empty = 0;      // The result of a segment without rows.
    IntegerArray sizes{};  // Gets the number of rows of each segment.
    // With `finds_maxima`, it gets the index that gave each element, or `no_index`.
    IntegerArray maxima{};
    std::int64_t no_index = 0;
  };

  // The engines reduce aligned runs of rows, the leaves, ahead of the segments that contain them.
  // Returns the base-2 logarithm of a leaf's size. It starts from `least`, and grows until the
  // leaves' totals have at most 2^21 elements, or 1/32 as many as the table and the output
  // together.
  int LeafShift(int least) const {
    constexpr int kMaxShift = 28;
    const double room =
        std::max(0x1p21, static_cast<double>(table_rows + count) * static_cast<double>(batches) *
                             static_cast<double>(width) / 32);
    const double columns = static_cast<double>(batches) * static_cast<double>(width);
    const auto fits = [&] { return static_cast<double>(length >> least) * columns <= room; };
    while (least < kMaxShift && !fits()) ++least;
    return least;
  }

  DataType dtype;
  Merge merge;
  std::int64_t batches = 1;
  std::int64_t count;   // Segments in each batch.
  std::int64_t length;  // Rows in each batch.
  std::int64_t width;   // Elements in each row.
  std::int64_t table_rows;
  std::int64_t batch_stride = 0, row_stride, column_stride;  // Those of the table.
  bool has_indices = false;
  std::int64_t padding = -1;  // An index whose rows are left out.
  bool finds_maxima = false;
};

// Run-length decoding. In each batch, the rows of segment `i` of `out` become row `i` of `input`,
// and those beyond the last segment zeros. Both are contiguous, and all batches have the same
// segments. Without an input, a row is the number `i` itself, of 4 or 8 bytes.
struct RepeatProblem {
  Segments segments;  // `out` has their `length` rows.
  std::int64_t batches;
  std::int64_t row_bytes;
  bool has_input;
  const void* input;
  void* out;
};

// Builds the inverted index of bags: for each row of the table, it lists the bags that name it.
// That takes three steps: `WriteKey` for each index, a stable sort of the keys, and then
// `WriteEntry` for each index and `OffsetOf` for each row and for the end.
struct BagInversion {
  // Padding and bad indices sort behind all rows. Returns whether the index is good.
  constexpr bool WriteKey(std::int64_t i) const {
    const std::int64_t index = indices[i];
    const bool is_good = index >= 0 && index < table_rows;
    keys.Set(i, is_good && index != padding ? index : +table_rows);
    return is_good;
  }

  // A bad bag is passed on, for the reduction to report.
  template <class Real>
  constexpr void WriteEntry(std::int64_t i, const Real* sample_weights, Real* scales) const {
    const std::int64_t position = order[i];
    const std::int64_t bag = bag_of_index[position];
    entries.Set(i, bag);
    if (sample_weights != nullptr) scales[i] = sample_weights[position];
    if (bag_sizes) {
      const std::int64_t size = bag >= 0 && bag < bags ? bag_sizes[bag] : 0;
      scales[i] = size > 0 ? 1 / static_cast<Real>(size) : 0;
    }
  }

  constexpr std::int64_t OffsetOf(std::int64_t row) const {
    return PartitionPoint(0, count, [&](std::int64_t i) { return keys[i] < row; });
  }

  std::int64_t count, bags, table_rows, padding;
  IntegerArray indices, bag_of_index;
  IntegerArray bag_sizes;  // For a mean.
  DataType scale_type;
  const void* weights;  // For a weighted sum, of `scale_type`.

  IntegerArray keys, order;  // `order` has the position that each sorted key came from.
  IntegerArray offsets, entries;
  void* scales;  // One for each entry, if there are `bag_sizes` or `weights`.
};

}  // namespace infini::ops::inline triops_abi::base
