#pragma once

// Gather within rows, through shared memory. From global memory, each random read would be a
// transaction of its own. So a block first copies a whole row to shared memory with wide loads, and
// then serves a chunk of that row's reads from there. Up to four rows that share their indices, as
// in `IndexSelect` of columns, go in one block, which loads each index once for all of them. It is
// chosen for large calls whose rows fit shared memory but are too long for the cache to serve. On
// an H200, they take 21% to 74% longer from global memory.

#include <algorithm>
#include <cstdint>
#include <optional>

#include "core/dispatch/small_call.h"
#include "gpu/index/tuning.h"
#include "gpu/primitives/indices.cuh"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/offset_calculator.h"
#include "gpu/primitives/pack.cuh"
#include "ops/index/indexed_layout.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

struct SharedGatherGeometry {
  static constexpr int kMaxRows = 4;

  // Empty if the layout does not suit this kernel.
  static std::optional<SharedGatherGeometry> Of(const base::IndexedLayout& layout) {
    using base::IndexedLayout;
    using index_tuning::kMaxSharedBytes;
    const core::Axis& reads = layout.walk.inner();
    const std::int64_t length = layout.axis.count();
    const std::int64_t bytes =
        math::CeilDiv(length * static_cast<std::int64_t>(layout.element_size), kPackBytes) *
        kPackBytes;
    const bool within_rows = layout.axis.rank() == 1 && layout.axis.inner().strides[0] == 1 &&
                             reads.strides[IndexedLayout::kTable] == 0;
    if (!within_rows || bytes <= index_tuning::kMaxCachedRowBytes || bytes > kMaxSharedBytes ||
        reads.size < length / index_tuning::kMaxElementsPerRead)
      return std::nullopt;

    const core::Layout starts = layout.walk.Outer();
    const bool share_indices =
        starts.count() >= kMaxRows && starts.Span(IndexedLayout::kIndex) == 0;
    const int rows = !share_indices                        ? 1
                     : kMaxRows * bytes <= kMaxSharedBytes ? kMaxRows
                     : 2 * bytes <= kMaxSharedBytes        ? 2
                                                           : 1;
    if (rows * reads.size < index_tuning::kMinReadsPerBlock ||
        core::IsSmallCall(layout.walk.count()))
      return std::nullopt;
    const std::int64_t chunk = index_tuning::kChunkReadsPerElement * length;
    const std::int64_t chunks = math::CeilDiv(reads.size, chunk);
    const std::int64_t blocks = math::CeilDiv(starts.count(), rows) * chunks;
    if (!Index32Offset64::Fits(starts) || blocks > kMaxBlocks) return std::nullopt;
    return SharedGatherGeometry{OffsetCalculator<Index32Offset64, 3>(starts),
                                static_cast<std::uint32_t>(starts.count()),
                                reads,
                                math::Divider<std::uint32_t>(chunks),
                                blocks,
                                static_cast<int>(chunk),
                                static_cast<int>(length),
                                static_cast<int>(bytes),
                                rows};
  }

  OffsetCalculator<Index32Offset64, 3> starts;
  std::uint32_t row_count;
  core::Axis reads;
  math::Divider<std::uint32_t> chunks;
  std::int64_t blocks;
  int chunk;
  int length;
  int row_bytes;  // In shared memory.
  int rows_per_block;
};

template <class Word, int kRows>
__device__ void StageRows(const Word* const (&rows)[kRows], int length, Word* staged, int pitch) {
  constexpr int kSize = kPackBytes / sizeof(Word);
  constexpr int kUnroll = SharedGatherGeometry::kMaxRows / kRows;
  bool aligned = true;
  for (const Word* row : rows)
    aligned = aligned && reinterpret_cast<std::uintptr_t>(row) % kPackBytes == 0;
  // Copy whole packs first, keeping clear of the ends if a misaligned load reads beyond its pack.
  // Single elements then fill in both ends.
  const int margin = aligned ? 0 : kPackMargin<Word>;
  const int begin = margin > 0 ? kSize : 0;
  const int end = (length - margin) / kSize * kSize;
  constexpr int kStep = kThreads * kSize;
  for (int first = begin + static_cast<int>(threadIdx.x) * kSize; first < end;
       first += kUnroll * kStep) {
    const auto is_inside = [&](int u) { return first + u * kStep < end; };
    Pack<Word, kSize> packs[kRows][kUnroll] = {};
#pragma unroll
    for (int r = 0; r < kRows; ++r) LoadPacks(packs[r], rows[r] + first, kStep, is_inside);
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        if (is_inside(u))
          *reinterpret_cast<Pack<Word, kSize>*>(staged + r * pitch + first + u * kStep) =
              packs[r][u];
      }
    }
  }
  const int column =
      static_cast<int>(threadIdx.x) + (static_cast<int>(threadIdx.x) < begin ? 0 : end - begin);
#pragma unroll
  for (int r = 0; r < kRows && column < length; ++r) staged[r * pitch + column] = rows[r][column];
}

template <class Word, int kRows>
__global__ void __launch_bounds__(kThreads)
    GatherFromShared(const SharedGatherGeometry geometry, const Word* table, const Indices indices,
                     Word* out, const Word poison) {
  using base::IndexedLayout;
  constexpr int kUnroll = kRows == 1 ? 8 : 4;
  Word* const staged = static_cast<Word*>(DynamicSharedMemory());
  const int pitch = geometry.row_bytes / static_cast<int>(sizeof(Word));
  const auto block = geometry.chunks.Divide(blockIdx.x);
  const std::int64_t begin = std::int64_t{block.remainder} * geometry.chunk;
  const int count =
      static_cast<int>(std::min<std::int64_t>(geometry.reads.size - begin, geometry.chunk));
  const std::int64_t out_stride = geometry.reads.strides[IndexedLayout::kOut];
  const std::int64_t index_stride = geometry.reads.strides[IndexedLayout::kIndex];

  const Word* rows[kRows];
  Word* destinations[kRows];
  std::int64_t index_start = 0;
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    // Beyond the end, a block does the last row again.
    const auto start =
        geometry.starts(std::min(block.quotient * kRows + r, geometry.row_count - 1));
    rows[r] = table + start[IndexedLayout::kTable];
    destinations[r] = out + start[IndexedLayout::kOut] + begin * out_stride;
    index_start = start[IndexedLayout::kIndex] + begin * index_stride;
  }
  // Phase 1: copy the rows to shared memory.
  StageRows(rows, geometry.length, staged, pitch);
  __syncthreads();

  // Phase 2: load the indices, and gather.
  BadIndex bad;
  for (int first = static_cast<int>(threadIdx.x); first < count; first += kUnroll * kThreads) {
    std::uint64_t loaded[kUnroll];
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      const int i = first + u * static_cast<int>(kThreads);
      loaded[u] = indices.Load(index_start + (i < count ? i : first) * index_stride);
    }
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      const int i = first + u * static_cast<int>(kThreads);
      if (i >= count) break;
      int position = 0;
      const bool is_good = indices.Resolve(loaded[u], position, bad);
#pragma unroll
      for (int r = 0; r < kRows; ++r)
        destinations[r][i * out_stride] = is_good ? staged[r * pitch + position] : Word{poison};
    }
  }
  indices.Report(bad);
}

inline void LaunchSharedGather(const core::Context& context, const SharedGatherGeometry& geometry,
                               const void* table, const Indices& indices, void* out,
                               core::Operand poison) {
  math::VisitWord(ElementSize(poison.dtype), [&]<class Word>(Word) {
    const int rows = geometry.rows_per_block;
    Launch(context,
           rows == 1   ? GatherFromShared<Word, 1>
           : rows == 2 ? GatherFromShared<Word, 2>
                       : GatherFromShared<Word, SharedGatherGeometry::kMaxRows>,
           {.blocks = geometry.blocks,
            .shared_bytes = static_cast<std::size_t>(rows * geometry.row_bytes)},
           geometry, static_cast<const Word*>(table), indices, static_cast<Word*>(out),
           static_cast<Word>(poison.bits));
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
