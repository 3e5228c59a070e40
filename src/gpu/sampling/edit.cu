// Applies the bias and the penalties to the tokens that they name, and writes the results as a
// bitmap and a packed array (`base::LogitEdits`). A block takes a row, and a thread an entry of a
// list. It runs only if a call has `bias_tokens` or `history`.
// 1. Mark the tokens in the bitmap, whose prefix sums then give each a slot.
// 2. Copy their logits to the slots, and add the biases in the order of their list.
// 3. Count each token's occurrences after the prompt, and apply its penalties once.

#include <algorithm>
#include <bit>

#include "gpu/primitives/block_scan.cuh"
#include "gpu/primitives/record.cuh"
#include "gpu/sampling/row_reader.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {
namespace {

// This block's row of `bias_tokens` or `history`.
struct TokenList {
  // -1 for padding, for a bad token, and beyond the end.
  __device__ std::int32_t At(std::int32_t column) const {
    const std::int64_t token = column < width ? tokens.Integer(blockIdx.x, column) : -1;
    return token >= 0 && token < vocabulary ? static_cast<std::int32_t>(token) : -1;
  }

  template <class Visit>
  __device__ void ForEach(const Visit& visit) const {
    for (auto column = static_cast<std::int32_t>(threadIdx.x); column < width;
         column += blockDim.x) {
      if (const std::int32_t token = At(column); token >= 0) visit(column, token);
    }
  }

  __device__ void Mark(const base::LogitEdits& edits, const FaultSink& faults) const {
    for (auto column = static_cast<std::int32_t>(threadIdx.x); column < width;
         column += blockDim.x) {
      const std::int64_t token = tokens.Integer(blockIdx.x, column);
      if (token >= 0 && token < vocabulary) {
        atomicOr(&edits.bits[token / 32], 1U << token % 32);
      } else if (token != -1) {
        RecordFault(faults, core::Fault::Kind::kIndexOutOfRange, token, vocabulary);
      }
    }
  }

  const base::StridedRows& tokens;
  std::int32_t width;
  std::int32_t vocabulary;
};

__device__ void NumberSlots(const base::LogitEdits& edits, std::int32_t groups) {
  std::uint32_t slots = 0;
  for (std::int32_t first = 0; first < groups; first += blockDim.x) {
    const auto group = static_cast<std::int32_t>(first + threadIdx.x);
    const Prefix<std::uint32_t> prefix = BlockPrefixSum(group < groups ? edits.CountIn(group) : 0);
    if (group < groups) edits.starts[group] = slots + prefix.before;
    slots += prefix.total;
    __syncthreads();
  }
}

// Float sums depend on their order. So the entries that name one token take turns: in each round,
// the first that is left claims the token's counter, and clears it again.
__device__ void AddBiases(const base::LogitEdits& edits, const TokenList& list,
                          const base::StridedRows& biases) {
  for (std::int32_t first = 0; first < list.width; first += blockDim.x) {
    const auto column = static_cast<std::int32_t>(first + threadIdx.x);
    const std::int32_t token = list.At(column);
    const float bias = token >= 0 ? biases.Real(blockIdx.x, column) : 0;
    const std::uint32_t slot = token >= 0 ? edits.SlotOf(token) : 0;
    const std::uint32_t ticket = blockDim.x - threadIdx.x;
    for (bool is_left = bias != 0;;) {
      if (is_left) atomicMax(&edits.counts[slot], ticket);
      const bool is_any_left = BlockPrefixSum(is_left ? 1 : 0).total > 0;
      if (is_left && atomicCAS(&edits.counts[slot], ticket, 0U) == ticket) {
        edits.values[slot] = AddBias(edits.values[slot], bias);
        is_left = false;
      }
      __syncthreads();
      if (!is_any_left) break;
    }
  }
}

__global__ void __launch_bounds__(kMaxEditThreads)
    SampleEdit(const TRIOPS_GRID_CONSTANT Arguments arguments) {
  GridDependencySync();
  const base::SamplingProblem& problem = arguments.problem;
  const base::SamplingRequest request = arguments.data.RequestOf(blockIdx.x);
  const TokenList biased{arguments.data.bias_tokens, problem.bias_width, problem.vocabulary};
  const TokenList history{arguments.data.history, problem.history_width, problem.vocabulary};
  const base::LogitEdits edits = arguments.scratch.Edits(blockIdx.x);
  const auto groups = static_cast<unsigned>(arguments.scratch.groups);
  const auto slots = static_cast<unsigned>(arguments.scratch.slots);

  // Mark.
  for (unsigned i = threadIdx.x; i < groups * base::kWordsPerGroup; i += blockDim.x)
    edits.bits[i] = 0;
  for (unsigned i = threadIdx.x; i < slots; i += blockDim.x) edits.counts[i] = 0;
  __syncthreads();
  biased.Mark(edits, arguments.faults);
  history.Mark(edits, arguments.faults);
  __syncthreads();
  NumberSlots(edits, arguments.scratch.groups);

  // Copy, and add the biases.
  const RowReader reader(arguments, blockIdx.x);
  const auto copy = [&](std::int32_t /*column*/, std::int32_t token) {
    edits.values[edits.SlotOf(token)] = reader.RawAt(token);
  };
  biased.ForEach(copy);
  history.ForEach(copy);
  AddBiases(edits, biased, arguments.data.bias);

  // Count. The first entry that takes a token's count then applies its penalties.
  history.ForEach([&](std::int32_t column, std::int32_t token) {
    if (column >= request.prompt_length) atomicAdd(&edits.counts[edits.SlotOf(token)], 1U);
  });
  __syncthreads();
  history.ForEach([&](std::int32_t /*column*/, std::int32_t token) {
    constexpr std::uint32_t kTaken = ~0U;
    const std::uint32_t slot = edits.SlotOf(token);
    const std::uint32_t count = atomicExch(&edits.counts[slot], kTaken);
    if (count != kTaken) edits.values[slot] = request.penalties.Apply(edits.values[slot], count);
  });
}

}  // namespace

void LaunchEdit(const core::Context& context, const Arguments& arguments) {
  const base::SamplingProblem& problem = arguments.problem;
  const auto items = static_cast<unsigned>(
      std::max({problem.bias_width, problem.history_width, problem.groups()}));
  Launch(context, SampleEdit,
         {problem.rows, std::bit_ceil(std::clamp(items, kMinSearchThreads, kMaxEditThreads))},
         arguments);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
