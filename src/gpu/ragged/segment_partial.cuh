#pragma once

// What one lane does in a reduction by segments. The loops over rows are bound by their
// instructions unless they count in 32 bits and step their pointers.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "gpu/primitives/record.cuh"
#include "gpu/primitives/warp.cuh"
#include "math/convert.h"
#include "math/segment_reducers.h"
#include "ops/ragged/problems.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Room for so many blocks of `kThreads` caps a thread at 64 registers on NVIDIA. On an H200, bags
// take 12% longer with the 80 that the compiler would choose.
inline constexpr int kMinSegmentBlocks = std::min(4, kResidentBlocks);

// The columns that a lane takes of each row.
constexpr int PackSize(std::size_t element_size) { return element_size == 8 ? 2 : 4; }

inline int CeilLog2(std::int64_t n) {
  return n <= 1 ? 0 : static_cast<int>(std::bit_width(static_cast<std::uint64_t>(n - 1)));
}

// Calls `visitor` with a zero of the element type, and the reducer.
template <class Visitor>
void VisitSegmentReducer(const base::SegmentLayout& layout, const Visitor& visitor) {
  math::VisitType(layout.dtype, [&]<class T>(T zero) {
    if constexpr (IsFloatingPoint(math::kDataTypeOf<T>)) {
      using Real = decltype(math::Widen(zero));
      if (layout.finds_maxima) return visitor(zero, math::SegmentArgmax<Real>());
      if (layout.merge == Merge::kMultiply) return visitor(zero, math::SegmentProduct<Real>());
      if (layout.merge == Merge::kMin || layout.merge == Merge::kMax)
        return visitor(zero, math::SegmentExtreme<Real>(layout.merge == Merge::kMin));
      visitor(zero, math::SegmentScaledSum<Real>());
    }
  });
}

// The rows of a segment. Bad bounds are recorded.
__device__ __forceinline__ base::Segments::Range CheckedRows(const base::Segments& segments,
                                                             std::int64_t batch, std::int64_t i,
                                                             const FaultSink& faults) {
  const base::Segments::Range given = segments.Given(batch, i);
  const base::Segments::Flaw flaw = segments.Check(i, given);
  if (flaw.is_found) RecordFault(faults, flaw.kind, flaw.value, segments.length);
  return segments.Rows(given);
}

// The `kSize` columns that a lane has in a tile of 2^shift lanes. They are an aligned pack, or with
// `kIsStrided` lie 2^shift apart, so that a warp's loads of single elements coalesce.
template <int kColumns, bool kStrided>
struct LaneColumns {
  static constexpr int kSize = kColumns;
  static constexpr bool kIsStrided = kStrided;

  __device__ LaneColumns(std::int64_t tile, int shift, std::int64_t width) : shift(shift) {
    const unsigned lane = threadIdx.x & ((1U << shift) - 1);
    first = kIsStrided ? (tile << shift) * kSize + lane : ((tile << shift) + lane) * kSize;
    left = static_cast<int>(std::min<std::int64_t>(width - first, kSize << shift));
  }

  // How far column `c` lies from the first, and whether the rows have it.
  __device__ int Offset(int c) const { return kIsStrided ? c << shift : +c; }
  __device__ bool Has(int c) const { return (kIsStrided ? Offset(c) : 0) < left; }

  std::int64_t first;
  int left;  // The tile's columns from the first on.
  int shift;
};

// The total of a lane's columns, over every so many rows of a segment or of a node.
template <class T, class Reducer, class Own, int kUnroll>
class SegmentPartial {
 public:
  using Real = decltype(math::Widen(T{}));
  using Total = typename Reducer::Total;
  static constexpr int kSize = Own::kSize;

  // It is number `lane` of the `lanes` that share its columns.
  __device__ SegmentPartial(const Reducer& reducer, int lane, int lanes, const Own& own)
      : reducer_(reducer), lane_(lane), lanes_(lanes), own_(own) {
#pragma unroll
    for (Total& total : totals_) total = reducer.Identity();
  }

  // Adds its share of the `count` rows from `begin`. `table` points at its columns of row 0.
  __device__ __forceinline__ void AddRows(const base::SegmentLayout& layout, const T* table,
                                          std::int64_t begin, int count) {
    const std::int64_t step = lanes_ * layout.row_stride;
    std::int64_t offset = (begin + lane_) * layout.row_stride;
#pragma unroll 1
    for (int left = own_.Has(0) ? count - lane_ : 0; left > 0; left -= kUnroll * lanes_) {
      Columns loaded[kUnroll];
#pragma unroll
      for (int u = 0; u < kUnroll; ++u, offset += step) {
        if (u * lanes_ < left) loaded[u] = Load(table + offset, layout.column_stride);
      }
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        if (u * lanes_ < left) Add(loaded[u], 1, 0);
      }
    }
  }

  // The same for rows that come through indices. A lane without columns reads the first ones, so
  // that no load needs a condition. It stops at the first bad index.
  __device__ __forceinline__ void AddIndexedRows(const base::SegmentLayout& layout,
                                                 const base::SegmentLayout::Data& data,
                                                 const T* table, std::int64_t begin, int count,
                                                 const FaultSink& faults) {
    const auto* const bytes = reinterpret_cast<const char*>(table);
    const std::int64_t row_bytes = layout.row_stride * std::int64_t{sizeof(T)};
    int found = 0;
    std::int64_t position = begin + lane_;
    int left = count - lane_;
#pragma unroll 1
    for (; left > 0; left -= kUnroll * lanes_, position += kUnroll * lanes_) {
      // Beyond the end, a lane loads its first index again.
      const auto ahead = [&](int u) {
        return u * lanes_ < left ? static_cast<unsigned>(u * lanes_) : 0;
      };
      std::int64_t rows[kUnroll];
      data.indices.Visit([&](const auto* indices) {
#pragma unroll
        for (int u = 0; u < kUnroll; ++u) rows[u] = (indices + position)[ahead(u)];
      });
      bool has_bad = false;
#pragma unroll
      for (const std::int64_t row : rows)
        has_bad |= static_cast<std::uint64_t>(row) >= static_cast<std::uint64_t>(layout.table_rows);
      if (has_bad) break;
      Columns loaded[kUnroll] = {};
      if (layout.width > 0) {
#pragma unroll
        for (int u = 0; u < kUnroll; ++u)
          loaded[u] =
              Load(reinterpret_cast<const T*>(bytes + rows[u] * row_bytes), layout.column_stride);
      }
      Real weights[kUnroll];
#pragma unroll
      for (Real& weight : weights) weight = 1;
      if (data.weights != nullptr) {
#pragma unroll
        for (int u = 0; u < kUnroll; ++u)
          weights[u] = (static_cast<const Real*>(data.weights) + position)[ahead(u)];
      }
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        if (u * lanes_ >= left || rows[u] == layout.padding) continue;
        ++found;
        Add(loaded[u], weights[u], position + u * lanes_);
      }
    }
    size_ += found;
    if (left <= 0) return;

    // The bad index reads a row of NaN.
    while (data.indices[position] >= 0 && data.indices[position] < layout.table_rows)
      position += lanes_;
    RecordFault(faults, core::Fault::Kind::kIndexOutOfRange, data.indices[position],
                layout.table_rows);
    Columns poison;
    for (T& value : poison.values)
      value = math::FromBits<T>(math::PoisonBits(math::kDataTypeOf<T>));
    Add(poison, 1, position);
    ++size_;
  }

  // Adds its share of the `count` nodes from `begin`. `totals` points at its columns of node 0.
  __device__ __forceinline__ void AddNodes(const base::SegmentLayout& layout, const Total* totals,
                                           std::int64_t pitch, const std::int64_t* sizes,
                                           std::int64_t begin, int count) {
#pragma unroll 2
    for (int i = lane_; i < count; i += lanes_) {
      if (layout.padding >= 0) size_ += sizes[begin + i];
#pragma unroll
      for (int c = 0; c < kSize; ++c) {
        if (own_.Has(c))
          totals_[c] = reducer_.Combine(totals_[c], totals[(begin + i) * pitch + own_.Offset(c)]);
      }
    }
  }

  // Gives each lane the total of those in its warp that share its columns.
  // Returns the number of rows, which without padding is `length`. All lanes must call it.
  __device__ __forceinline__ std::int64_t Join(bool has_padding, std::int64_t length) {
    const unsigned end = std::min<unsigned>(lanes_ << own_.shift, +kLogicalWarp);
#pragma unroll 1
    for (unsigned distance = 1U << own_.shift; distance < end; distance *= 2) {
      const auto shuffle = [distance](std::uint32_t word) { return ShuffleXor(word, distance); };
#pragma unroll
      for (Total& total : totals_) total = reducer_.Combine(total, ShuffleWords(total, shuffle));
      if (has_padding) size_ += ShuffleWords(size_, shuffle);
    }
    return has_padding ? +size_ : length;
  }

  __device__ void WriteNode(Total* to) const {
#pragma unroll
    for (int c = 0; c < kSize; ++c) {
      if (own_.Has(c)) to[own_.Offset(c)] = totals_[c];
    }
  }

  // Writes its part of the results of `segment`, which has `size` rows.
  __device__ __forceinline__ void WriteResult(const base::SegmentLayout& layout,
                                              const base::SegmentLayout::Data& data,
                                              std::int64_t segment, std::int64_t size) const {
    if (own_.first == 0 && data.sizes) data.sizes.Set(segment, size);
    if (!own_.Has(0)) return;
    const std::int64_t at = segment * layout.width + own_.first;
    const Real divisor = layout.merge == Merge::kMean ? static_cast<Real>(size) : 1;
    // Only bags want positions. They have no initial value, and an empty one is 0.
    constexpr bool kIsBag = math::FindsPositions<Reducer>;
    const Total initial = !kIsBag && data.has_initial
                              ? reducer_.Read(static_cast<Real>(data.initial), 1, 0)
                              : reducer_.Identity();
    Columns result;
    if (size == 0) {
      for (T& value : result.values)
        value = math::Convert<T, Halves>(static_cast<Real>(kIsBag ? 0 : data.empty));
    } else {
#pragma unroll
      for (int c = 0; c < kSize; ++c)
        result.values[c] = math::Convert<T, Halves>(
            reducer_.Result(reducer_.Combine(initial, totals_[c]), divisor));
    }
    Store(static_cast<T*>(data.out) + at, result);
    if constexpr (kIsBag) {
#pragma unroll
      for (int c = 0; c < kSize; ++c) {
        // With bad offsets, a segment may have read nodes that were never written.
        const std::int64_t position = totals_[c].position;
        const bool is_found = size > 0 && position >= 0 && position < layout.length;
        if (own_.Has(c))
          data.maxima.Set(at + own_.Offset(c), is_found ? data.indices[position] : +data.no_index);
      }
    }
  }

 private:
  struct alignas(kSize * sizeof(T)) Columns {
    T values[kSize];
  };

  __device__ __forceinline__ Columns Load(const T* from, std::int64_t column_stride) const {
    if constexpr (!Own::kIsStrided) return *reinterpret_cast<const Columns*>(from);
    Columns loaded = {};
#pragma unroll
    for (int c = 0; c < kSize; ++c)
      if (c == 0 || own_.Has(c)) loaded.values[c] = from[own_.Offset(c) * column_stride];
    return loaded;
  }

  __device__ __forceinline__ void Store(T* to, const Columns& result) const {
    if constexpr (Own::kIsStrided) {
#pragma unroll
      for (int c = 0; c < kSize; ++c) {
        if (own_.Has(c)) to[own_.Offset(c)] = result.values[c];
      }
    } else {
      *reinterpret_cast<Columns*>(to) = result;
    }
  }

  __device__ __forceinline__ void Add(const Columns& loaded, Real weight, std::int64_t position) {
#pragma unroll
    for (int c = 0; c < kSize; ++c) {
      totals_[c] = reducer_.Combine(
          totals_[c], reducer_.Read(math::Widen<Halves>(loaded.values[c]), weight, position));
    }
  }

  Reducer reducer_;
  int lane_, lanes_;
  Own own_;
  std::int64_t size_ = 0;
  Total totals_[kSize];
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
