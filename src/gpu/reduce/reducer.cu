// A two-pass tree reduction, for every reduction, layout and dtype; `ReduceConfig` says how threads
// map to data. In `ReduceTiles`, a thread loads about 64 bytes in each step, along a row or down
// four columns (readers.cuh), and accumulates a total for each of its outputs. The threads that
// share an output then merge their totals, by shuffles and through shared memory. If several blocks
// share an output, they write partial totals, which `ReducePartials` merges.
//
// The layout alone decides the order of the additions. The pointer's alignment decides only how the
// elements get into registers. launch.cuh explains the unary plus.

#include "gpu/reduce/reducer.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/warp.cuh"
#include "gpu/reduce/readers.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::ReducedLayout;

// The partial totals that a thread of the second kernel loads at once.
constexpr unsigned kPartialsAtOnce = 8;
constexpr unsigned kThreadBits = std::countr_zero(kThreads);

struct ReducedOutputs {
  core::Operand out;
  core::Operand indices;
  std::uint64_t selected_bits;
  void* partials;  // Totals of [splits, outputs].
  std::int64_t count;
};

template <class R>
__device__ typename R::Total ShuffleTotal(const typename R::Total& total, unsigned distance) {
  if constexpr (math::Selecting<R>) {
    return {ShuffleXor(total.key, distance), ShuffleXor(total.index, distance)};
  } else {
    return ShuffleWords(total, [distance](auto word) { return ShuffleXor(word, distance); });
  }
}

// Merges the totals of the threads whose indices differ only from bit `low` to bit `high`, into the
// first of them.
template <unsigned kMaxThreads, class R, int kCount>
__device__ void BlockReduce(const R& reducer, typename R::Total (&totals)[kCount], unsigned low,
                            unsigned high) {
  using Total = typename R::Total;
  const unsigned end = 1U << high;
  unsigned distance = 1U << low;
#pragma unroll 1
  for (; distance < end && distance < kLogicalWarp; distance *= 2) {
#pragma unroll
    for (Total& total : totals) total = reducer.Merge(total, ShuffleTotal<R>(total, distance));
  }
  if (distance >= end) return;
  __shared__ Total shared[kCount][kMaxThreads];
#pragma unroll
  for (int k = 0; k < kCount; ++k) shared[k][threadIdx.x] = totals[k];
  __syncthreads();
  if ((threadIdx.x & (end - 1)) >> low != 0) return;
#pragma unroll 1
  for (unsigned other = distance; other < end; other += distance) {
#pragma unroll
    for (int k = 0; k < kCount; ++k)
      totals[k] = reducer.Merge(totals[k], shared[k][threadIdx.x + other]);
  }
}

// Calls `visitor` with a zero of the type in which a `Result` is written as `dtype`. By
// `ResolveSpec`, a double goes only to float64, and a float only to float32 or a half type.
template <class Result, class Visitor>
__device__ void VisitOutputType(DataType dtype, const Visitor& visitor) {
  if constexpr (std::is_same_v<Result, double>) {
    visitor(double{});
  } else if (dtype == DataType::kFloat32) {
    visitor(float{});
  } else if (dtype == DataType::kBFloat16) {
    visitor(math::BFloat16{});
  } else if (std::is_same_v<Result, float> || dtype == DataType::kFloat16) {
    visitor(math::Float16{});
  } else if (dtype == DataType::kFloat64) {
    visitor(double{});
  } else {
    math::VisitWord(ElementSize(dtype), visitor);
  }
}

template <class R, int kCount>
  requires(!math::Bounding<R>)
__device__ void WriteResults(const ReduceConfig& config, const OutputMap& map,
                             const ReducedInput& input, const R& reducer,
                             const ReducedOutputs& outputs,
                             const typename R::Total (&totals)[kCount], const OwnedOutputs& owned) {
  using Result = decltype(reducer.Finish(totals[0]));
  Result results[kCount];
#pragma unroll
  for (int k = 0; k < kCount; ++k) results[k] = reducer.Finish(totals[k]);
  const std::size_t operand = math::Selecting<R> ? ReducedLayout::kIndices : ReducedLayout::kOut;
  const bool is_wanted = !math::Selecting<R> || outputs.indices.data != nullptr;
  const std::int64_t start = is_wanted ? owned.Start(map, operand) : 0;
  const std::int64_t step = owned.Step(map, operand);
  const auto store = [&]<class T>(T) {
    T* const to = static_cast<T*>(math::Selecting<R> ? +outputs.indices.data : +outputs.out.data);
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      if (k < owned.count) to[start + k * step] = math::Convert<T, Halves>(results[k]);
    }
  };
  if constexpr (!math::Selecting<R>) {
    VisitOutputType<Result>(outputs.out.dtype, store);
  } else {
    using Word = typename R::Value;
    if (outputs.indices.dtype == DataType::kInt64) store(std::int64_t{});
    if (outputs.indices.dtype == DataType::kInt32) store(std::int32_t{});
    if (outputs.out.data == nullptr) return;
    Word selected[kCount];
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      selected[k] = reducer.ElementOf(totals[k].key);
      if (k >= owned.count || reducer.IsExact(totals[k].key)) continue;
      const ReduceConfig& own = OnDemand(config, results[k]);
      const auto [run, offset] = own.length.Divide(results[k]);
      selected[k] =
          static_cast<const Word*>(input.data)[owned.Start(map, ReducedLayout::kInput) +
                                               k * owned.Step(map, ReducedLayout::kInput) +
                                               own.runs(run)[ReducedLayout::kInput] +
                                               static_cast<std::int64_t>(offset) * own.stride];
    }
    Word* const to = static_cast<Word*>(outputs.out.data) + owned.Start(map, ReducedLayout::kOut);
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      if (k >= owned.count) continue;
      to[k * owned.Step(map, ReducedLayout::kOut)] =
          static_cast<Word>(selected[k] & outputs.selected_bits);
    }
  }
}

template <math::Bounding R, int kCount>
__device__ void WriteResults(const ReduceConfig& /*config*/, const OutputMap& map,
                             const ReducedInput& /*input*/, const R& reducer,
                             const ReducedOutputs& outputs,
                             const typename R::Total (&totals)[kCount], const OwnedOutputs& owned) {
  const auto store = [&](void* data, std::size_t operand, int bound) {
    auto* const to = static_cast<typename R::Value*>(data) + owned.Start(map, operand);
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      if (k < owned.count) to[k * owned.Step(map, operand)] = reducer.Finish(totals[k])[bound];
    }
  };
  store(outputs.out.data, ReducedLayout::kOut, 0);
  store(outputs.indices.data, ReducedLayout::kIndices, 1);
}

template <class R, class Reader>
__global__ void __launch_bounds__(Reader::kMaxThreads, Reader::kMinBlocks)
    ReduceTiles(const TRIOPS_GRID_CONSTANT ReducedInput input, const R reducer,
                const TRIOPS_GRID_CONSTANT ReducedOutputs all_outputs,
                const TRIOPS_GRID_CONSTANT OutputMap map,
                const TRIOPS_GRID_CONSTANT ReduceConfig config) {
  using Total = typename R::Total;
  constexpr int kOutputs = Reader::kOutputs;
  GridDependencySync();
  const auto field = [](unsigned low, unsigned high) {
    return (threadIdx.x & ((1U << high) - 1)) >> low;
  };
  const auto [split, tile] = config.tiles.Divide(blockIdx.x);
  const unsigned group = (tile * blockDim.x + threadIdx.x) >> config.slice_bits;
  const unsigned owner = (group << config.column_bits) + field(0, config.column_bits);
  const OwnedOutputs owned = OwnedOutputs::By<kOutputs>(map, owner, input.has_packs);

  // Each thread accumulates its steps.
  Total totals[kOutputs];
#pragma unroll
  for (Total& total : totals) total = reducer.Identity();
  if (owner < map.owners) {
    const Reader reader(static_cast<const typename Reader::Element*>(input.data) +
                            owned.Start(map, ReducedLayout::kInput),
                        owned.Step(map, ReducedLayout::kInput), owned.count);
    const unsigned lead = field(config.column_bits, config.lane_bits) * Reader::kAdjacent;
    const unsigned chunk_length = config.chunk_length;
    const std::uint64_t begin = std::uint64_t{split} * config.steps_per_split;
    const std::uint64_t end = std::min(begin + config.steps_per_split, config.steps);
#pragma unroll 1
    for (std::uint64_t step = begin + field(config.lane_bits, config.slice_bits); step < end;
         step += 1U << (config.slice_bits - config.lane_bits)) {
      auto start = static_cast<std::int64_t>(step * chunk_length + lead);
      ChunkCursor cursor{start * config.stride, start, 0};
      if (config.has_many_runs) {
        const ReduceConfig& own = OnDemand(config, static_cast<std::int64_t>(step));
        const auto [run, chunk] = own.chunks.Divide(step);
        const auto at = own.runs(run);
        start = static_cast<std::int64_t>(chunk * chunk_length + lead);
        cursor.offset = at[ReducedLayout::kInput] + start * own.stride;
        cursor.index = at[ReducedLayout::kIndex] + start * own.index_stride;
      }
      cursor.left = static_cast<int>(std::min<std::int64_t>(
          static_cast<std::int64_t>(config.length.divisor()) - start, chunk_length));
      if (cursor.left > 0) reader.Step(config, input, reducer, cursor, totals);
    }
  }
  // The first thread of each owner gets the block's totals, and writes results or partial totals.
  BlockReduce<Reader::kMaxThreads>(reducer, totals, config.column_bits, config.slice_bits);
  if (owner >= map.owners || field(config.column_bits, config.slice_bits) != 0) return;
  const auto position = static_cast<std::int32_t>(owner);
  const ReducedOutputs& outputs = OnDemand(all_outputs, position);
  const OutputMap& own_map = OnDemand(map, position);
  if (config.splits == 1) {
    return WriteResults(config, own_map, OnDemand(input, position), reducer, outputs, totals,
                        owned);
  }
#pragma unroll
  for (int k = 0; k < kOutputs; ++k) {
    const std::int64_t output = owned.segment * own_map.length + owned.Column(k);
    if (k < owned.count)
      static_cast<Total*>(outputs.partials)[split * outputs.count + output] = totals[k];
  }
}

// A block merges the partial totals of 2^`output_bits` outputs. In `map`, each output is an owner.
template <class R>
__global__ void __launch_bounds__(kThreads)
    ReducePartials(const ReducedInput input, const R reducer, const ReducedOutputs outputs,
                   const unsigned output_bits, const TRIOPS_GRID_CONSTANT OutputMap map,
                   const TRIOPS_GRID_CONSTANT ReduceConfig config) {
  using Total = typename R::Total;
  const unsigned lane = threadIdx.x >> output_bits;
  const unsigned lanes = kThreads >> output_bits;
  const unsigned output = (blockIdx.x << output_bits) + threadIdx.x - (lane << output_bits);
  const unsigned splits = output < map.owners ? config.splits : 0;
  const OwnedOutputs owned = OwnedOutputs::By<1>(map, output, true);
  Total total[1] = {reducer.Identity()};
  GridDependencySync();
#pragma unroll 1
  for (unsigned first = lane; first < splits; first += kPartialsAtOnce * lanes) {
    Total partials[kPartialsAtOnce];
#pragma unroll
    for (unsigned i = 0; i < kPartialsAtOnce; ++i) {
      const unsigned split = first + i * lanes;
      partials[i] = reducer.Identity();
      if (split < splits)
        partials[i] = static_cast<const Total*>(outputs.partials)[split * outputs.count + output];
    }
#pragma unroll
    for (unsigned i = 1; i < kPartialsAtOnce; ++i)
      partials[0] = reducer.Merge(partials[0], partials[i]);
    total[0] = reducer.Merge(total[0], partials[0]);
  }
  BlockReduce<kThreads>(reducer, total, output_bits, kThreadBits);
  if (lane == 0 && output < map.owners)
    WriteResults(config, map, input, reducer, outputs, total, owned);
}

}  // namespace

Reducer::ItemsPerThread Reducer::ItemsPerThreadOf(const math::ReduceSpec& spec) {
  return math::VisitReducer<std::uint32_t, std::int32_t>(spec, []<class R, class T>(const R&, T) {
    static_assert(std::is_arithmetic_v<T> || std::is_same_v<T, math::Float16> ||
                      std::is_same_v<T, math::BFloat16>,
                  "A new float dtype needs its case in Decode, Encode and VisitOutputType");
    using Word = math::WordOf<T>;
    return ItemsPerThread{RowReader<R, Word>::kLength, ColumnReader<R, Word>::kLength,
                          sizeof(typename R::Total)};
  });
}

void Reducer::Run(const core::Context& context, const base::ReducedData& data) const {
  const auto address = reinterpret_cast<std::uintptr_t>(data.input);
  const std::size_t size = ElementSize(spec_.dtype);
  const std::size_t pack_bytes =
      reads_columns_ ? std::min<std::size_t>(kColumnsPerThread * size, kPackBytes) : kPackBytes;
  const ReducedInput input{data.input, address + static_cast<std::size_t>(lowest_) * size,
                           address + static_cast<std::size_t>(end_) * size,
                           has_packs_ && address % pack_bytes == 0,
                           spec_.dtype == DataType::kBFloat16};
  const ReducedOutputs outputs{data.out, data.indices, spec_.SelectedBits(),
                               config_.splits > 1 ? partials_.In(context) : nullptr, outputs_};
  math::VisitReducer<std::uint32_t, std::int32_t>(spec_, [&]<class R, class T>(const R& reducer,
                                                                               T) {
    using Word = math::WordOf<T>;
    Launch(
        context,
        reads_columns_ ? ReduceTiles<R, ColumnReader<R, Word>> : ReduceTiles<R, RowReader<R, Word>>,
        {blocks_, threads_}, input, reducer, outputs, map_, config_);
    if (config_.splits == 1) return;
    const unsigned lanes =
        std::min(std::bit_ceil(math::CeilDiv(config_.splits, kPartialsAtOnce)), kThreads);
    OutputMap one_per_owner = map_;
    one_per_owner.owners = static_cast<std::uint32_t>(outputs_);
    one_per_owner.owners_per_segment = math::Divider<std::uint32_t>(map_.length);
    Launch(context, ReducePartials<R>, WithPdl({math::CeilDiv(outputs_ * lanes, kThreads)}), input,
           reducer, outputs, kThreadBits - static_cast<unsigned>(std::countr_zero(lanes)),
           one_per_owner, config_);
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
