#pragma once

// The vector loops of one reducer and dtype. The caller holds their totals as opaque bytes.

#include <cstddef>
#include <cstdint>
#include <memory>

#include "infini/ops/data_type.h"
#include "math/reduce_spec.h"

namespace infini::ops::inline triops_abi::cpu {

// The most outputs in one call of a loop, and the size of the largest total.
inline constexpr std::int64_t kMaxTotals = 1024;
inline constexpr std::size_t kMaxTotalBytes = 40;

// Contiguous rows of elements.
struct ReducedRows {
  const void* data;
  std::int64_t pitch;
  std::int64_t count;
  std::int64_t length;
  // The index of the first reduced element, for `argmax`, and its step to the next.
  std::int64_t index;
  std::int64_t index_stride;
};

class ReduceLoops {
 public:
  static std::unique_ptr<ReduceLoops> For(const math::ReduceSpec& spec);

  ReduceLoops(std::size_t total_size, DataType result_type, bool is_exact);
  virtual ~ReduceLoops() = default;

  virtual void Clear(void* totals, std::int64_t count) const = 0;
  // Merges each row into its total.
  virtual void AddRows(const ReducedRows& rows, void* totals) const = 0;
  // Writes the total of each column, for at most `column_run` rows. `next` is the offset from
  // `rows.data` of the rows that will follow, which it prefetches.
  virtual void ReduceColumns(const ReducedRows& rows, std::int64_t next, void* totals) const = 0;
  virtual void Merge(void* totals, const void* others, std::int64_t count) const = 0;
  virtual void Finish(const void* totals, void* results, std::int64_t count) const = 0;

  const std::size_t total_size;
  const DataType result_type;
  // The most elements in one run of a row, and of a column.
  const std::int64_t row_run;
  const std::int64_t column_run;
};

}  // namespace infini::ops::inline triops_abi::cpu
