#pragma once

// The arithmetic of one call on contiguous arrays, so that the methods need not know the dtype.

#include <cstdint>
#include <functional>

#include "cpu/scatter/table.h"
#include "infini/ops/scalar.h"
#include "ops/scatter/scatter_layout.h"

namespace infini::ops::inline triops_abi::cpu::scatter {

// The most elements for `AccumulateBatch` and `FinishBins`, and the most bytes of totals for a row.
inline constexpr std::int64_t kBatch = 1024;
inline constexpr std::int64_t kPanelBytes = 8 << 10;

// Rows of the source. Those after `count`, up to `known`, will be wanted next.
struct Rows {
  const void* source;
  const std::int64_t* positions;
  std::int64_t count, known;
  std::int64_t pitch, width;
};

class Accumulator {
 public:
  // Each of `totals` has `TotalSize` bytes.
  virtual void ReduceRows(void* totals, const Rows& rows) const = 0;
  virtual void CombineTotals(void* totals, const void* later, std::int64_t width) const = 0;
  // `count` rows have arrived. `out` may be `self`.
  virtual void FinishRow(void* out, const void* self, const void* totals, std::int64_t width,
                         std::int64_t count) const = 0;

  virtual void Clear(const Table& table, std::int64_t bins) const = 0;
  virtual void AccumulateBatch(const Table& table, const Batch& batch) const = 0;
  virtual void MergeTable(const Table& table, const Table& later, std::int64_t bins) const = 0;
  // `is_hit` gets 0 where the element stays as it is, and what `out` gets there means nothing.
  virtual void FinishBins(void* out, std::uint32_t* is_hit, const void* self, const Table& table,
                          std::int64_t bins) const = 0;

 protected:
  ~Accumulator() = default;
};

// In `std::cref`, `body` allocates nothing.
void WithAccumulator(const base::ScatterLayout& layout, const Scalar& alpha,
                     const std::function<void(const Accumulator&)>& body);

}  // namespace infini::ops::inline triops_abi::cpu::scatter
