#pragma once

// What one lane does in a reduction by segments. The loops over rows are bound by their
// instructions unless they count in 32 bits and step their pointers.

#include <cstdint>

#include "gpu/primitives/warp.cuh"
#include "math/convert.h"
#include "math/segment_reducers.h"
#include "ops/ragged/problems.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// The total of `kSize` adjacent columns, over every so many rows of a segment or of a node.
template <class T, class Reducer, int kSize, int kUnroll>
class SegmentPartial {
 public:
  using Real = decltype(math::Widen(T{}));
  using Total = typename Reducer::Total;

  // It is number `lane` of the `lanes` that share its columns.
  __device__ SegmentPartial(const Reducer& reducer, int lane, int lanes, bool has_columns)
      : reducer_(reducer), lane_(lane), lanes_(lanes), has_columns_(has_columns) {
#pragma unroll
    for (Total& total : totals_) total = reducer.Identity();
  }

  // Adds its share of the `count` rows from `begin`. `table` points at its columns of row 0.
  __device__ __forceinline__ void AddRows(const T* table, std::int64_t stride, std::int64_t begin,
                                          int count) {
    const std::int64_t step = lanes_ * stride;
    std::int64_t offset = (begin + lane_) * stride;
#pragma unroll 1
    for (int left = has_columns_ ? count - lane_ : 0; left > 0; left -= kUnroll * lanes_) {
      Columns loaded[kUnroll];
#pragma unroll
      for (int u = 0; u < kUnroll; ++u, offset += step) {
        if (u * lanes_ < left) loaded[u] = *reinterpret_cast<const Columns*>(table + offset);
      }
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        if (u * lanes_ < left) Add(loaded[u], 1, 0);
      }
    }
  }

  // The same for rows that come through indices. A lane without columns reads the first ones, so
  // that no load needs a condition. Returns false at the first bad index.
  __device__ __forceinline__ bool AddIndexedRows(const base::SegmentLayout& layout,
                                                 const base::SegmentLayout::Data& data,
                                                 const T* table, std::int64_t begin, int count) {
    const auto* const bytes = reinterpret_cast<const char*>(table);
    const std::int64_t row_bytes = layout.row_stride * std::int64_t{sizeof(T)};
    int found = 0;
    std::int64_t position = begin + lane_;
#pragma unroll 1
    for (int left = count - lane_; left > 0;
         left -= kUnroll * lanes_, position += kUnroll * lanes_) {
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
      if (has_bad) return false;
      Columns loaded[kUnroll] = {};
      if (layout.width > 0) {
#pragma unroll
        for (int u = 0; u < kUnroll; ++u)
          loaded[u] = *reinterpret_cast<const Columns*>(bytes + rows[u] * row_bytes);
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
    return true;
  }

  // Adds the row of NaN that a bad index reads.
  __device__ void AddPoison(std::int64_t position) {
    Columns poison;
    for (T& value : poison.values)
      value = math::FromBits<T>(math::PoisonBits(math::kDataTypeOf<T>));
    Add(poison, 1, position);
    ++size_;
  }

  // Adds its share of the `count` nodes from `begin`. `totals` points at its columns of node 0.
  __device__ __forceinline__ void AddNodes(const base::SegmentLayout& layout, const Total* totals,
                                           const std::int64_t* sizes, std::int64_t begin,
                                           int count) {
#pragma unroll 2
    for (int i = lane_; i < count; i += lanes_) {
      if (layout.padding >= 0) size_ += sizes[begin + i];
      if (!has_columns_) continue;
#pragma unroll
      for (int c = 0; c < kSize; ++c)
        totals_[c] = reducer_.Combine(totals_[c], totals[(begin + i) * layout.width + c]);
    }
  }

  // Gives each lane the total of those that share its columns, which are `stride` lanes apart.
  // Returns the number of rows, which without padding is `length`. All lanes must call it.
  __device__ __forceinline__ std::int64_t Join(unsigned stride, bool has_padding,
                                               std::int64_t length) {
#pragma unroll 1
    for (unsigned distance = stride; distance < stride * lanes_; distance *= 2) {
      const auto shuffle = [distance](std::uint32_t word) { return ShuffleXor(word, distance); };
#pragma unroll
      for (Total& total : totals_) total = reducer_.Combine(total, ShuffleWords(total, shuffle));
      if (has_padding) size_ += ShuffleWords(size_, shuffle);
    }
    return has_padding ? +size_ : length;
  }

  __device__ void WriteNode(Total* to) const {
#pragma unroll
    for (int c = 0; c < kSize; ++c) to[c] = totals_[c];
  }

  // Writes its columns of the result of a segment with `size` rows. The first is `at`.
  __device__ __forceinline__ void WriteResult(const base::SegmentLayout& layout,
                                              const base::SegmentLayout::Data& data,
                                              std::int64_t size, std::int64_t at) const {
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
    *reinterpret_cast<Columns*>(static_cast<T*>(data.out) + at) = result;
    if constexpr (kIsBag) {
#pragma unroll
      for (int c = 0; c < kSize; ++c) {
        // With bad offsets, a segment may have read nodes that were never written.
        const std::int64_t position = totals_[c].position;
        const bool is_found = size > 0 && position >= 0 && position < layout.length;
        data.maxima.Set(at + c, is_found ? data.indices[position] : +data.no_index);
      }
    }
  }

 private:
  struct alignas(kSize * sizeof(T)) Columns {
    T values[kSize];
  };

  __device__ __forceinline__ void Add(const Columns& loaded, Real weight, std::int64_t position) {
#pragma unroll
    for (int c = 0; c < kSize; ++c) {
      totals_[c] = reducer_.Combine(
          totals_[c], reducer_.Read(math::Widen<Halves>(loaded.values[c]), weight, position));
    }
  }

  Reducer reducer_;
  int lane_, lanes_;
  bool has_columns_;
  std::int64_t size_ = 0;
  Total totals_[kSize];
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
