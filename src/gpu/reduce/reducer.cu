#include "gpu/reduce/reducer.h"

#include <algorithm>
#include <bit>
#include <cstdint>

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
  std::uint64_t picked_bits;
  void* partials;  // By split, and then by output.
  std::int64_t count;
};

template <class R>
__device__ typename R::Total OfOtherLane(const typename R::Total& total, unsigned distance) {
  if constexpr (math::Picking<R>) {
    return {ShuffleXor(total.key, distance), ShuffleXor(total.index, distance)};
  } else {
    return ShuffleWords(total, [distance](auto word) { return ShuffleXor(word, distance); });
  }
}

// Merges the totals of the threads whose indices differ only from bit `low` to bit `high`, into the
// first of them.
template <unsigned kMaxThreads, class R, int kCount>
__device__ void MergeThreads(const R& reducer, typename R::Total (&totals)[kCount], unsigned low,
                             unsigned high) {
  using Total = typename R::Total;
  const unsigned end = 1U << high;
  unsigned distance = 1U << low;
#pragma unroll 1
  for (; distance < end && distance < kLogicalWarp; distance *= 2) {
#pragma unroll
    for (Total& total : totals) total = reducer.Merge(total, OfOtherLane<R>(total, distance));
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

// Calls `visitor` with a zero of the type in which a `Result` is written as `dtype`.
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
__device__ void WriteResults(const Sweep& sweep, const OutputLines& lines,
                             const ReducedInput& input, const R& reducer,
                             const ReducedOutputs& outputs,
                             const typename R::Total (&totals)[kCount], const Owned& owned) {
  using Result = decltype(reducer.Finish(totals[0]));
  Result results[kCount];
#pragma unroll
  for (int k = 0; k < kCount; ++k) results[k] = reducer.Finish(totals[k]);
  const std::size_t operand = math::Picking<R> ? ReducedLayout::kIndices : ReducedLayout::kOut;
  const bool is_wanted = !math::Picking<R> || outputs.indices.data != nullptr;
  const std::int64_t start = is_wanted ? owned.Start(lines, operand) : 0;
  const std::int64_t step = owned.Step(lines, operand);
  const auto store = [&]<class T>(T) {
    T* const to = static_cast<T*>(math::Picking<R> ? +outputs.indices.data : +outputs.out.data);
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      if (k < owned.count) to[start + k * step] = math::Convert<T, Halves>(results[k]);
    }
  };
  if constexpr (!math::Picking<R>) {
    VisitOutputType<Result>(outputs.out.dtype, store);
  } else {
    using Word = typename R::Value;
    if (outputs.indices.dtype == DataType::kInt64) store(std::int64_t{});
    if (outputs.indices.dtype == DataType::kInt32) store(std::int32_t{});
    if (outputs.out.data == nullptr) return;
    Word picked[kCount];
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      picked[k] = reducer.ElementOf(totals[k].key);
      if (k >= owned.count || reducer.IsExact(totals[k].key)) continue;
      const Sweep& own = OnDemand(sweep, results[k]);
      const auto [run, place] = own.length.Divide(results[k]);
      picked[k] =
          static_cast<const Word*>(input.data)[owned.Start(lines, ReducedLayout::kInput) +
                                               k * owned.Step(lines, ReducedLayout::kInput) +
                                               own.runs(run)[ReducedLayout::kInput] +
                                               static_cast<std::int64_t>(place) * own.stride];
    }
    Word* const to = static_cast<Word*>(outputs.out.data) + owned.Start(lines, ReducedLayout::kOut);
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      if (k >= owned.count) continue;
      to[k * owned.Step(lines, ReducedLayout::kOut)] =
          static_cast<Word>(picked[k] & outputs.picked_bits);
    }
  }
}

template <class R, class Reader>
__global__ void __launch_bounds__(Reader::kMaxThreads, Reader::kMinBlocks)
    ReduceTiles(const TRIOPS_GRID_CONSTANT ReducedInput input, const R reducer,
                const TRIOPS_GRID_CONSTANT ReducedOutputs all_outputs,
                const TRIOPS_GRID_CONSTANT OutputLines lines,
                const TRIOPS_GRID_CONSTANT Sweep sweep) {
  using Total = typename R::Total;
  constexpr int kOutputs = Reader::kOutputs;
  GridDependencySync();
  const auto field = [](unsigned low, unsigned high) {
    return (threadIdx.x & ((1U << high) - 1)) >> low;
  };
  const auto [split, tile] = sweep.tiles.Divide(blockIdx.x);
  const unsigned group = (tile * blockDim.x + threadIdx.x) >> sweep.slice_bits;
  const unsigned owner = (group << sweep.column_bits) + field(0, sweep.column_bits);
  const Owned owned = Owned::By<kOutputs>(lines, owner, input.has_packs);

  Total totals[kOutputs];
#pragma unroll
  for (Total& total : totals) total = reducer.Identity();
  if (owner < lines.owners) {
    const Reader reader(static_cast<const typename Reader::Element*>(input.data) +
                            owned.Start(lines, ReducedLayout::kInput),
                        owned.Step(lines, ReducedLayout::kInput), owned.count);
    const unsigned lead = field(sweep.column_bits, sweep.lane_bits) * Reader::kAdjacent;
    const unsigned chunk_length = sweep.chunk_length;
    const std::uint64_t begin = std::uint64_t{split} * sweep.steps_per_split;
    const std::uint64_t end = std::min(begin + sweep.steps_per_split, sweep.steps);
#pragma unroll 1
    for (std::uint64_t step = begin + field(sweep.lane_bits, sweep.slice_bits); step < end;
         step += 1U << (sweep.slice_bits - sweep.lane_bits)) {
      auto start = static_cast<std::int64_t>(step * chunk_length + lead);
      Stint stint{start * sweep.stride, start, 0};
      if (sweep.has_many_runs) {
        const Sweep& own = OnDemand(sweep, static_cast<std::int64_t>(step));
        const auto [run, chunk] = own.chunks.Divide(step);
        const auto at = own.runs(run);
        start = static_cast<std::int64_t>(chunk * chunk_length + lead);
        stint.offset = at[ReducedLayout::kInput] + start * own.stride;
        stint.index = at[ReducedLayout::kIndex] + start * own.index_stride;
      }
      stint.left = static_cast<int>(std::min<std::int64_t>(
          static_cast<std::int64_t>(sweep.length.divisor()) - start, chunk_length));
      if (stint.left > 0) reader.Step(sweep, input, reducer, stint, totals);
    }
  }
  MergeThreads<Reader::kMaxThreads>(reducer, totals, sweep.column_bits, sweep.slice_bits);
  if (owner >= lines.owners || field(sweep.column_bits, sweep.slice_bits) != 0) return;
  const auto position = static_cast<std::int32_t>(owner);
  const ReducedOutputs& outputs = OnDemand(all_outputs, position);
  const OutputLines& own_lines = OnDemand(lines, position);
  if (sweep.splits == 1) {
    return WriteResults(sweep, own_lines, OnDemand(input, position), reducer, outputs, totals,
                        owned);
  }
#pragma unroll
  for (int k = 0; k < kOutputs; ++k) {
    const std::int64_t output = owned.line * own_lines.length + owned.Column(k);
    if (k < owned.count)
      static_cast<Total*>(outputs.partials)[split * outputs.count + output] = totals[k];
  }
}

// A block merges the partial totals of 2^`side_bits` outputs. Here each has an owner of its own.
template <class R>
__global__ void __launch_bounds__(kThreads)
    MergeSplits(const ReducedInput input, const R reducer, const ReducedOutputs outputs,
                const unsigned side_bits, const TRIOPS_GRID_CONSTANT OutputLines lines,
                const TRIOPS_GRID_CONSTANT Sweep sweep) {
  using Total = typename R::Total;
  const unsigned lane = threadIdx.x >> side_bits;
  const unsigned lanes = kThreads >> side_bits;
  const unsigned output = (blockIdx.x << side_bits) + threadIdx.x - (lane << side_bits);
  const unsigned splits = output < lines.owners ? sweep.splits : 0;
  const Owned owned = Owned::By<1>(lines, output, true);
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
  MergeThreads<kThreads>(reducer, total, side_bits, kThreadBits);
  if (lane == 0 && output < lines.owners)
    WriteResults(sweep, lines, input, reducer, outputs, total, owned);
}

}  // namespace

Reducer::Appetite Reducer::AppetiteOf(const math::Recipe& recipe) {
  return math::VisitReducer<std::uint32_t, std::int32_t>(recipe, []<class R, class T>(const R&, T) {
    using Word = math::WordOf<T>;
    return Appetite{RowReader<R, Word>::kLength, ColumnReader<R, Word>::kLength,
                    sizeof(typename R::Total)};
  });
}

void Reducer::Run(const core::Context& context, const base::ReducedData& data) const {
  const auto address = reinterpret_cast<std::uintptr_t>(data.input);
  const std::size_t size = ElementSize(recipe_.dtype);
  const std::size_t pack_bytes =
      reads_columns_ ? std::min<std::size_t>(kColumnsPerThread * size, kPackBytes) : kPackBytes;
  const ReducedInput input{data.input, address + static_cast<std::size_t>(lowest_) * size,
                           address + static_cast<std::size_t>(end_) * size,
                           has_packs_ && address % pack_bytes == 0,
                           recipe_.dtype == DataType::kBFloat16};
  const ReducedOutputs outputs{data.out, data.indices, recipe_.PickedBits(),
                               sweep_.splits > 1 ? partials_.In(context) : nullptr, outputs_};
  math::VisitReducer<std::uint32_t, std::int32_t>(
      recipe_, [&]<class R, class T>(const R& reducer, T) {
        using Word = math::WordOf<T>;
        Launch(context,
               reads_columns_ ? ReduceTiles<R, ColumnReader<R, Word>>
                              : ReduceTiles<R, RowReader<R, Word>>,
               {blocks_, threads_}, input, reducer, outputs, lines_, sweep_);
        if (sweep_.splits == 1) return;
        const unsigned lanes =
            std::min(std::bit_ceil(math::CeilDiv(sweep_.splits, kPartialsAtOnce)), kThreads);
        OutputLines singly = lines_;
        singly.owners = static_cast<std::uint32_t>(outputs_);
        singly.owners_per_line = math::Divider<std::uint32_t>(lines_.length);
        Launch(context, MergeSplits<R>, WithPdl({math::CeilDiv(outputs_ * lanes, kThreads)}), input,
               reducer, outputs, kThreadBits - static_cast<unsigned>(std::countr_zero(lanes)),
               singly, sweep_);
      });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
