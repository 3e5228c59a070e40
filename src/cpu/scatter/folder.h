#pragma once

// The arithmetic of one call on contiguous arrays, so that the methods need not know the dtype.

#include <cstdint>
#include <functional>

#include "cpu/scatter/table.h"
#include "infini/ops/scalar.h"
#include "ops/scatter/scatter_layout.h"

namespace infini::ops::inline triops_abi::cpu::scatter {

// The most elements for `FoldSlots` and `FinishSlots`, and the most bytes of totals for a row.
inline constexpr std::int64_t kBatch = 1024;
inline constexpr std::int64_t kBandBytes = 8 << 10;

// Rows of the source. Those after `count`, up to `known`, will be wanted next.
struct Rows {
  const void* source;
  const std::int64_t* positions;
  std::int64_t count, known;
  std::int64_t pitch, width;
};

class Folder {
 public:
  // Each of `totals` has `TotalSize` bytes.
  virtual void FoldRows(void* totals, const Rows& rows) const = 0;
  virtual void FoldTotals(void* totals, const void* later, std::int64_t width) const = 0;
  // `count` rows have arrived. `out` may be `self`.
  virtual void FinishRow(void* out, const void* self, const void* totals, std::int64_t width,
                         std::int64_t count) const = 0;

  virtual void Clear(const Table& table, std::int64_t slots) const = 0;
  virtual void FoldSlots(const Table& table, const Batch& batch) const = 0;
  virtual void FoldTable(const Table& table, const Table& later, std::int64_t slots) const = 0;
  // `marks` gets 0 where the element stays as it is, and what `out` gets there means nothing.
  virtual void FinishSlots(void* out, std::uint32_t* marks, const void* self, const Table& table,
                           std::int64_t slots) const = 0;

 protected:
  ~Folder() = default;
};

// In `std::cref`, `body` allocates nothing.
void WithFolder(const base::ScatterLayout& layout, const Scalar& alpha,
                const std::function<void(const Folder&)>& body);

}  // namespace infini::ops::inline triops_abi::cpu::scatter
