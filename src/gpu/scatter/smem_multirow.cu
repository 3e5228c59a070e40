// Shared-memory scatter with several segments to a block: stores and sums with a dense index, where
// the positions and the destinations of a segment both fit one block. It is one launch.
//
// Each thread loads up to 8 indices and elements, in the order of their addresses, and keeps them
// in registers through both passes of smem_accumulate.cuh. The block then writes its destinations,
// again in the order of their addresses.

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "core/dispatch/small_call.h"
#include "gpu/runtime/device_info.h"
#include "gpu/scatter/smem_accumulate.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter {
namespace {

constexpr int kItemsPerThread = 8;
constexpr unsigned kMaxBlockThreads = kSmemDests / kItemsPerThread;
static_assert(kThreads * kItemsPerThread == kSmemDoubleDests);

// Numbers a block's positions or destinations (`steps`) in memory order, so that accesses coalesce:
// segment by segment, or step by step if the segments are interleaved, as a matrix's columns are.
struct BlockOrder {
  struct Coordinates {
    std::uint32_t segment;
    std::uint32_t step;
  };

  BlockOrder(std::int64_t segments, std::int64_t steps, bool is_interleaved)
      : inner(is_interleaved ? segments : steps),
        count(static_cast<unsigned>(segments * steps)),
        is_interleaved(is_interleaved) {}

  __device__ Coordinates CoordinatesOf(unsigned number) const {
    const auto [outer, rest] = inner.Divide(number);
    return {is_interleaved ? +rest : +outer, is_interleaved ? +outer : +rest};
  }

  __device__ unsigned NumberOf(unsigned segment, unsigned step) const {
    return is_interleaved ? step * inner.divisor() + segment : segment * inner.divisor() + step;
  }

  math::Divider<std::uint32_t> inner;
  unsigned count;
  bool is_interleaved;
};

// Offsets and steps are in elements.
struct MultirowParams {
  BlockOrder items;
  BlockOrder dests;
  unsigned segments;
  unsigned segments_per_block;
  int index_step;
  int source_step;
  int dest_step;
  int fraction_bits;
  OffsetCalculator<Index32, 3> starts;
};

template <class T, class Policy>
__global__ void __launch_bounds__(kMaxBlockThreads, 2)
    ScatterSmemMultirow(const TRIOPS_GRID_CONSTANT MultirowParams params, const Indices indices,
                        const Pointers pointers, const GpuReducer<T> reducer,
                        const std::uint64_t* proceed) {
  if (IsStopped(proceed)) return;
  const unsigned first_segment = blockIdx.x * params.segments_per_block;
  const unsigned segments = std::min(params.segments - first_segment, +params.segments_per_block);
  const auto for_each_item = [&](const auto& visit) {
#pragma unroll
    for (int u = 0; u < kItemsPerThread; ++u) {
      if (u * blockDim.x >= params.items.count) break;
      visit(u, u * blockDim.x + threadIdx.x);
    }
  };

  std::uint64_t loaded[kItemsPerThread] = {};
  T elements[kItemsPerThread] = {};
  unsigned dests[kItemsPerThread];  // Holds the segment until the index is resolved.
  for_each_item([&](int u, unsigned item) {
    const auto [segment, step] = params.items.CoordinatesOf(item);
    dests[u] = item < params.items.count ? +segment : +segments;
    if (dests[u] >= segments) return;
    const auto start = params.starts(first_segment + segment);
    const auto position = static_cast<int>(step);
    loaded[u] = indices.Load(start[kIndex] + position * params.index_step);
    elements[u] =
        reinterpret_cast<const T*>(pointers.source)[start[kSource] + position * params.source_step];
  });
  const SmemAccumulator<T, Policy> accumulator(params.dests.count, params.fraction_bits, reducer);
  __syncthreads();

  // Within a segment, `item` grows with the position, and so stands in for it.
  BadIndex bad;
  for_each_item([&](int u, unsigned item) {
    unsigned step = 0;
    const bool is_good = indices.Resolve(loaded[u], step, bad) && dests[u] < segments;
    dests[u] = is_good ? params.dests.NumberOf(dests[u], step) : +kSmemDests;
    accumulator.UpdateMax(dests[u], elements[u], item);
  });
  indices.Report(bad);
  __syncthreads();
  for_each_item([&](int u, unsigned item) { accumulator.Accumulate(dests[u], elements[u], item); });
  __syncthreads();

  accumulator.template Write<kItemsPerThread>(
      params.dests.count, pointers, [&](unsigned dest, std::int64_t& offset) {
        const auto [segment, step] = params.dests.CoordinatesOf(dest);
        const int start = params.starts(first_segment + std::min(+segment, segments - 1))[kOut];
        offset = (start + static_cast<int>(step) * params.dest_step) * std::int64_t{sizeof(T)};
        return segment < segments;
      });
}

// Whether neighbouring segments are closer in the memory of `operand` than neighbouring steps are.
bool AreInterleaved(const core::Layout& segments, const core::Axis& steps, std::size_t operand) {
  const std::int64_t apart = std::abs(segments.inner().strides[operand]);
  return segments.inner().size > 1 && apart < std::abs(steps.strides[operand]);
}

}  // namespace

std::optional<Method> PlanSmemMultirow(const ScatterLayout& layout, Proceed proceed) {
  const core::Layout segments = layout.ElementSegments();
  const core::Axis along = layout.positions;
  const core::Axis axis = layout.destinations.inner();
  const std::int64_t steps_span =
      std::max(core::Layout({along}).Span(), layout.destinations.Span());
  if (!Index32::Fits(segments) || !core::Fits32Bits(segments.Span() + steps_span))
    return std::nullopt;

  // The loads follow the order of the index, which is usually wider than the source, unless all
  // segments share it.
  const bool is_shared = segments.inner().strides[kIndex] == 0;
  const bool reads_interleaved = AreInterleaved(segments, along, is_shared ? kSource : kIndex);
  const bool writes_interleaved = AreInterleaved(segments, axis, kOut);
  const bool is_interleaved = reads_interleaved || writes_interleaved;

  const std::int64_t longer = std::max(along.size, axis.size);
  const bool suits_small_block =
      longer <= (is_interleaved ? kMaxSmallBlockInterleavedLength : kMaxSmallBlockLength);
  const unsigned threads = suits_small_block || AddsDoubles(layout) ? kThreads : kMaxBlockThreads;

  // A block gets enough segments to occupy its threads and to coalesce, and more, up to its
  // capacity, once the GPU is full. The sums are exact, so the card has no effect on them.
  const bool coalesces =
      is_interleaved && !core::IsSmallCall(layout.count(), kUncoalescedMultirowWeight);
  const std::int64_t fewest = std::max(threads / longer, coalesces ? kCoalescedSegments : 1);
  const std::int64_t busy_blocks =
      math::CeilDiv(DeviceInfo::Current().BusyThreads(), kMaxBlockThreads);
  std::int64_t per_block = std::min(threads * kItemsPerThread / longer,
                                    std::max(fewest, segments.count() / busy_blocks));
  if (is_interleaved) {  // Rounds down to a multiple of a warp, or to a power of two below that.
    per_block -= per_block % std::min<std::int64_t>(std::bit_floor<std::uint64_t>(per_block),
                                                    kCoalescedSegments);
  }
  per_block = std::min(per_block, segments.count());
  const std::int64_t blocks = math::CeilDiv(segments.count(), per_block);
  if (blocks * threads > kMaxThreads) return std::nullopt;

  const MultirowParams params{
      {per_block, along.size, reads_interleaved}, {per_block, axis.size, writes_interleaved},
      static_cast<unsigned>(segments.count()),    static_cast<unsigned>(per_block),
      static_cast<int>(along.strides[kIndex]),    static_cast<int>(along.strides[kSource]),
      static_cast<int>(axis.strides[kOut]),       FractionBits(layout),
      OffsetCalculator<Index32, 3>(segments)};
  const auto run = [=](const core::Context& context, const ScatterLayout::Data& data) {
    VisitPolicy(layout, [&]<class T, class Policy>(T, Policy) {
      Launch(context, ScatterSmemMultirow<T, Policy>,
             {blocks, threads, SmemAccumulator<T, Policy>::BytesFor(params.dests.count)}, params,
             IndicesOf(context, layout, data), Pointers(data), ReducerOf<T>(layout, data),
             proceed.In(context));
    });
  };
  return Method{.run = run, .visits_all_destinations = true, .can_be_stopped = true};
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter
