// Privatized sums of many rows into a table that fits shared memory, as in the gradient of a small
// embedding. A thread owns one column of one private copy of the table, so it adds with no atomics
// and no barriers, in the order of the positions, and a skewed index costs nothing.
//
// 1. A block takes a chunk of the positions, and puts their destinations in shared memory.
// 2. Each copy of the table takes every so many batches of rows of the chunk. Threads load one
// batch of rows
//    while they add the last, since shared memory leaves room for too few threads to hide the
//    latency otherwise.
// 3. The block adds up its copies, and writes one partial table.
// 4. A second kernel adds the partial tables to `out`.

#include <algorithm>
#include <cstdint>

#include "gpu/primitives/pack.cuh"
#include "gpu/scatter/kernel_args.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter {
namespace {

constexpr int kIndicesInFlight = 8;
// A block of the second kernel takes so many elements, and its other threads share their parts.
constexpr unsigned kMergedElements = 32;

struct ColumnParams {
  int dests;
  int width;    // Of the table.
  int columns;  // Those of one block.
  int copies;   // Of the table, in one block.
  int chunk;    // The positions of one block.
  std::int64_t length;
  // These steps are in elements.
  std::int64_t index_step, column_step;
  int row_step;
  math::Divider<std::uint32_t> tiles;  // The blocks that share a chunk.
  float* partial;                      // As [chunk, destination, column].
};

template <class T>
__global__ void __launch_bounds__(kThreads, 2)
    ScatterPrivatizedColumns(const ColumnParams params, const Indices indices, const T* source,
                             const GpuReducer<T> reducer) {
  // Bins are [destination, thread], with one more row for what is left out.
  const int owners = params.copies * params.columns;
  auto* const offsets = static_cast<std::uint16_t*>(DynamicSharedMemory());  // In bytes.
  auto* const bins = reinterpret_cast<float*>(offsets + params.chunk);
  const auto thread = static_cast<int>(threadIdx.x);
  const auto threads = static_cast<int>(blockDim.x);
  const auto [part, tile] = params.tiles.Divide(blockIdx.x);
  // The last chunk overlaps the one before and leaves those rows out, so no load needs a test.
  const std::int64_t first =
      std::min(std::int64_t{part} * params.chunk, params.length - params.chunk);
  const auto overlap = static_cast<int>(std::int64_t{part} * params.chunk - first);
  for (int i = thread; i < (params.dests + 1) * owners; i += threads) bins[i] = -0.0F;
  GridDependencySync();

  // Phase 1.
  BadIndex bad;
  for (int i = thread; i < params.chunk; i += kIndicesInFlight * threads) {
    const auto position = [&](int u) { return std::min(i + u * threads, params.chunk - 1); };
    std::uint64_t loaded[kIndicesInFlight];
#pragma unroll
    for (int u = 0; u < kIndicesInFlight; ++u)
      loaded[u] = indices.Load((first + position(u)) * params.index_step);
#pragma unroll
    for (int u = 0; u < kIndicesInFlight; ++u) {
      int dest = 0;
      if (!indices.Resolve(loaded[u], dest, bad) || position(u) < overlap) dest = params.dests;
      if (i + u * threads < params.chunk)
        offsets[position(u)] = static_cast<std::uint16_t>(dest * owners * sizeof(float));
    }
  }
  indices.Report(bad);
  __syncthreads();

  // Phase 2. A chunk has the same whole number of batches for each copy.
  const int copy = thread / params.columns;
  const int column = static_cast<int>(tile) * params.columns + thread % params.columns;
  if (thread < owners && column < params.width) {
    T next[kColumnBatch];
    const auto load = [&](int i) {
      const T* const own = source + ((first + i) * params.row_step + column * params.column_step);
#pragma unroll
      for (int u = 0; u < kColumnBatch; ++u) next[u] = own[std::int64_t{u} * params.row_step];
    };
    char* const own_bins = reinterpret_cast<char*>(bins + thread);
    const int step = kColumnBatch * params.copies;
    load(copy * kColumnBatch);
    for (int i = copy * kColumnBatch; i < params.chunk; i += step) {
      const auto at = *reinterpret_cast<const Pack<std::uint16_t, kColumnBatch>*>(offsets + i);
      float terms[kColumnBatch];
#pragma unroll
      for (int u = 0; u < kColumnBatch; ++u) terms[u] = reducer.Read(next[u]);
      if (i + step < params.chunk) load(i + step);
#pragma unroll
      for (int u = 0; u < kColumnBatch; ++u)
        *reinterpret_cast<float*>(own_bins + at[u]) += terms[u];
    }
  }
  __syncthreads();

  // Phase 3.
  if (copy >= threads / params.columns || column >= params.width) return;
  float* const partial = params.partial + std::int64_t{part} * params.dests * params.width;
#pragma unroll 4
  for (int dest = copy; dest < params.dests; dest += threads / params.columns) {
    const float* const row = bins + (dest * owners + thread % params.columns);
    float total = row[0];
    for (int other = params.columns; other < owners; other += params.columns) total += row[other];
    partial[dest * params.width + column] = total;
  }
}

// Phase 4.
template <class T>
__global__ void __launch_bounds__(kThreads)
    ScatterMergeColumns(const ColumnParams params, const std::int64_t parts, const T* input, T* out,
                        const std::int64_t dest_step, const std::int64_t column_step,
                        const GpuReducer<T> reducer) {
  constexpr unsigned kSharers = kThreads / kMergedElements;
  __shared__ double totals[kThreads];
  const int size = params.dests * params.width;
  const auto element =
      static_cast<int>(blockIdx.x * kMergedElements + threadIdx.x % kMergedElements);
  GridDependencySync();
  double total = -0.0;
  if (element < size) {
#pragma unroll 16
    for (std::int64_t part = threadIdx.x / kMergedElements; part < parts; part += kSharers)
      total += params.partial[part * size + element];
  }
  totals[threadIdx.x] = total;
  __syncthreads();
  if (threadIdx.x >= kMergedElements || element >= size) return;
  for (unsigned other = 1; other < kSharers; ++other)
    total += totals[other * kMergedElements + threadIdx.x];
  const std::int64_t at = element / params.width * dest_step + element % params.width * column_step;
  // Only a destination that got nothing, or nothing but -0.0, still has that total.
  if (math::ToBits(total) != math::ToBits(-0.0)) {
    out[at] = reducer.Finish(input[at], static_cast<float>(total), 1);
  } else if (input != out) {
    out[at] = input[at];
  }
}

}  // namespace

Method PlanPrivatizedColumns(const ScatterLayout& layout, core::Workspace& workspace) {
  const std::int64_t dests = layout.destinations.count();
  const core::Axis row = layout.slice.inner();
  const std::int64_t tiles = math::CeilDiv(row.size, std::int64_t{kThreads});
  const std::int64_t columns = math::CeilDiv(row.size, tiles);
  const std::int64_t copy_bins = (dests + 1) * columns;
  const std::int64_t copies =
      std::clamp<std::int64_t>(kColumnBinsForCopies / copy_bins, 1,
                               std::min(kThreads / columns, layout.positions.size / kColumnBatch));
  const std::int64_t threads =
      math::CeilDiv(copies * columns, kMinColumnThreads) * kMinColumnThreads;

  // One wave of blocks, but for the limits on a chunk. It has at least two positions for each
  // destination, to outweigh writing and merging its table.
  const std::int64_t resident =
      std::min(kReferenceColumnBins / (copies * copy_bins + kMaxColumnChunk / 2),
               kReferenceColumnThreads / threads);
  const std::int64_t batch = kColumnBatch * copies;
  const std::int64_t wanted =
      std::max(2 * dests,
               math::CeilDiv(layout.positions.size * tiles, resident * kReferenceMultiprocessors));
  const std::int64_t chunk = std::min(math::CeilDiv(wanted, batch),
                                      std::min(+kMaxColumnChunk, layout.positions.size) / batch) *
                             batch;
  const std::int64_t parts = math::CeilDiv(layout.positions.size, chunk);

  const ColumnParams params{static_cast<int>(dests),
                            static_cast<int>(row.size),
                            static_cast<int>(columns),
                            static_cast<int>(copies),
                            static_cast<int>(chunk),
                            layout.positions.size,
                            layout.positions.strides[kIndex],
                            row.strides[kSource],
                            static_cast<int>(layout.positions.strides[kSource]),
                            math::Divider<std::uint32_t>(tiles),
                            nullptr};
  const Grid fill{parts * tiles, static_cast<unsigned>(threads),
                  static_cast<std::size_t>(copies * copy_bins) * sizeof(float) +
                      static_cast<std::size_t>(chunk) * sizeof(std::uint16_t)};
  const Grid merge{math::CeilDiv(dests * row.size, std::int64_t{kMergedElements})};
  const auto partial = workspace.Reserve<float>(parts * dests * row.size);

  const auto run = [=](const core::Context& context, const ScatterLayout::Data& data) {
    ColumnParams bound = params;
    bound.partial = partial.In(context);
    VisitFloatSum(layout, data, [&]<class T>(const GpuReducer<T>& reducer) {
      Launch(context, ScatterPrivatizedColumns<T>, WithPdl(fill), bound,
             IndicesOf(context, layout, data), static_cast<const T*>(data.source), reducer);
      Launch(context, ScatterMergeColumns<T>, WithPdl(merge), bound, parts,
             static_cast<const T*>(data.input), static_cast<T*>(data.out),
             layout.destinations.inner().strides[0], row.strides[kOut], reducer);
    });
  };
  return {.run = run, .visits_all_destinations = true};
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter
