#pragma once

// `math::ScatterReducer` as vectorized loops over contiguous arrays, behind virtual functions, so
// that the methods are compiled once for all dtypes and operations.

#include <cstdint>
#include <functional>

#include "cpu/scatter/table.h"
#include "infini/ops/scalar.h"
#include "ops/scatter/scatter_layout.h"

namespace infini::ops::inline triops_abi::cpu::scatter {

// The most elements for `AccumulateBatch` and `FinishBins`, and the most bytes of totals for a row.
// Both keep their buffers in L1.
inline constexpr std::int64_t kBatch = 1024;
inline constexpr std::int64_t kPanelBytes = 8 << 10;

// The rows of the source at the first `count` of `positions`. Later ones, up to `known`, may be
// prefetched. `pitch` and `width` are in elements.
struct Rows {
  const void* source;
  const std::int64_t* positions;
  std::int64_t count, known;
  std::int64_t pitch, width;
};

class Accumulator {
 public:
  // For sort_reduce.cc. `totals` has one total of `TotalSize` bytes for each column.
  virtual void ReduceRows(void* totals, const Rows& rows) const = 0;
  virtual void CombineTotals(void* totals, const void* later, std::int64_t width) const = 0;
  // Computes a row from its old value `self` and the totals of `count` rows. `out` may be `self`.
  virtual void FinishRow(void* out, const void* self, const void* totals, std::int64_t width,
                         std::int64_t count) const = 0;

  // For the methods with tables.
  virtual void Clear(const Table& table, std::int64_t bins) const = 0;
  virtual void AccumulateBatch(const Table& table, const Batch& batch) const = 0;
  virtual void MergeTable(const Table& table, const Table& later, std::int64_t bins) const = 0;
  // Computes the new values of `bins` destinations. Where `is_hit` gets 0, the destination must
  // keep its old bits, and the value in `out` is meaningless.
  virtual void FinishBins(void* out, std::uint32_t* is_hit, const void* self, const Table& table,
                          std::int64_t bins) const = 0;

 protected:
  ~Accumulator() = default;
};

// Calls `body` with the accumulator of a call. Wrap `body` in `std::cref` to avoid an allocation.
void WithAccumulator(const base::ScatterLayout& layout, const Scalar& alpha,
                     const std::function<void(const Accumulator&)>& body);

}  // namespace infini::ops::inline triops_abi::cpu::scatter
