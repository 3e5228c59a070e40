// Applies the bias and the penalties to the tokens that they name, and writes the results as a
// bitmap and a packed array (`base::LogitEdits`). A block takes a row, and a thread an entry of a
// list. It runs if a call has `bias_tokens` or `history`, and the workspace has room for the
// result.
// 1. Mark the tokens in the bitmap, whose prefix sums then give each a slot.
// 2. Add the biases in the order of their list.
// 3. Count each token's occurrences after the prompt, and apply its penalties once.

#include "gpu/primitives/block_scan.cuh"
#include "gpu/primitives/record.cuh"
#include "gpu/sampling/row_reader.cuh"
#include "gpu/sampling/token_list.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {
namespace {

// Calls `visit(column, token)` for the entries that are tokens.
template <class Visit>
__device__ __forceinline__ void ForEachToken(const TokenList& list, std::int32_t vocabulary,
                                             const Visit& visit) {
  list.ForEach<kEditedPerThread>(threadIdx.x, blockDim.x,
                                 [&](std::int32_t column, std::int64_t entry) {
                                   if (entry >= 0 && entry < vocabulary)
                                     visit(column, static_cast<std::int32_t>(entry));
                                 });
}

// Also copies the bitmap to `out`.
__device__ void NumberSlots(const base::LogitEdits& edits, std::int32_t groups,
                            const base::LogitEdits& out) {
  std::uint32_t slots = 0;
#pragma unroll 1
  for (std::int32_t first = 0; first < groups; first += blockDim.x) {
    const auto group = static_cast<std::int32_t>(first + threadIdx.x);
    const Prefix<std::uint32_t> prefix = BlockPrefixSum(group < groups ? edits.CountIn(group) : 0);
    if (group < groups) {
      out.starts[group] = edits.starts[group] = slots + prefix.before;
      reinterpret_cast<uint4*>(out.bits)[group] = reinterpret_cast<const uint4*>(edits.bits)[group];
    }
    slots += prefix.total;
    __syncthreads();
  }
}

// Float sums depend on their order. So the entries that name one token take turns: in each round,
// the first that is left claims the token's counter, and clears it again.
__device__ void AddBiases(const base::LogitEdits& edits, std::uint32_t* counts,
                          const TokenList& list, const Arguments& arguments) {
  list.ForEach<1>(threadIdx.x, blockDim.x, [&](std::int32_t column, std::int64_t entry) {
    const bool is_token = entry >= 0 && entry < arguments.problem.vocabulary;
    const float bias = is_token ? arguments.data.bias.Real(blockIdx.x, column) : 0;
    const std::uint32_t slot = bias != 0 ? edits.SlotOf(static_cast<std::int32_t>(entry)) : 0;
    const std::uint32_t ticket = blockDim.x - threadIdx.x;
    for (bool is_left = bias != 0;;) {
      if (is_left) atomicMax(&counts[slot], ticket);
      const bool is_any_left = BlockPrefixSum(is_left ? 1 : 0).total > 0;
      if (is_left && atomicCAS(&counts[slot], ticket, 0U) == ticket) {
        edits.values[slot] = AddBias(edits.values[slot], bias);
        is_left = false;
      }
      __syncthreads();
      if (!is_any_left) break;
    }
  });
}

__global__ void __launch_bounds__(kMaxEditThreads)
    SampleEdit(const TRIOPS_GRID_CONSTANT Arguments arguments) {
  GridDependencySync();
  const base::SamplingProblem& problem = arguments.problem;
  const std::int32_t vocabulary = problem.vocabulary;
  const TokenList biased(arguments.data.bias_tokens, blockIdx.x, problem.bias_width);
  const TokenList history(arguments.data.history, blockIdx.x, problem.history_width);
  const std::int32_t groups = arguments.scratch.groups;
  // The arrays that take atomics are in shared memory.
  const base::LogitEdits out = arguments.Edits(blockIdx.x);
  auto* const words = static_cast<std::uint32_t*>(DynamicSharedMemory());
  const base::LogitEdits edits{words, words + groups * base::kWordsPerGroup, out.values};
  std::uint32_t* const counts = edits.starts + groups;
  const RowReader reader(arguments, blockIdx.x, /*is_raw=*/true);

  // Mark.
#pragma unroll 1
  for (auto i = static_cast<std::int32_t>(threadIdx.x); i < groups; i += blockDim.x)
    reinterpret_cast<uint4*>(edits.bits)[i] = {};
#pragma unroll 1
  for (auto i = static_cast<std::int32_t>(threadIdx.x); i < SlotsFor(problem); i += blockDim.x)
    counts[i] = 0;
  __syncthreads();
  std::int64_t bad = 0;
  const auto mark = [&](std::int32_t /*column*/, std::int64_t entry) {
    if (entry >= 0 && entry < vocabulary) {
      const auto token = static_cast<std::int32_t>(entry);
      atomicOr(&edits.bits[token / 32], 1U << token % 32);
      reader.PrefetchAt(token);
    } else if (entry != -1) {
      bad = entry;
    }
  };
  biased.ForEach<kEditedPerThread>(threadIdx.x, blockDim.x, mark);
  history.ForEach<kEditedPerThread>(threadIdx.x, blockDim.x, mark);
  if (bad != 0) RecordFault(arguments.faults, core::Fault::Kind::kIndexOutOfRange, bad, vocabulary);
  const base::SamplingRequest request = arguments.data.RequestOf(blockIdx.x);
  __syncthreads();
  NumberSlots(edits, groups, out);

  // Add the biases.
  const bool has_bias = problem.bias_width > 0;
  if (has_bias) {
    const auto copy = [&](std::int32_t /*column*/, std::int32_t token) {
      edits.values[edits.SlotOf(token)] = reader.RawAt(token);
    };
    ForEachToken(biased, vocabulary, copy);
    ForEachToken(history, vocabulary, copy);
    AddBiases(edits, counts, biased, arguments);
  }

  // Count. The first entry that takes a token's count then applies its penalties.
  ForEachToken(history, vocabulary, [&](std::int32_t column, std::int32_t token) {
    if (column >= request.prompt_length) atomicAdd(&counts[edits.SlotOf(token)], 1U);
  });
  __syncthreads();
  ForEachToken(history, vocabulary, [&](std::int32_t /*column*/, std::int32_t token) {
    constexpr std::uint32_t kTaken = ~0U;
    const float raw = reader.RawAt(token);
    const std::uint32_t slot = edits.SlotOf(token);
    const std::uint32_t count = atomicExch(&counts[slot], kTaken);
    if (count == kTaken) return;
    edits.values[slot] = request.penalties.Apply(has_bias ? +edits.values[slot] : +raw, count);
  });
}

}  // namespace

void LaunchEdit(const core::Context& context, const Arguments& arguments, unsigned threads) {
  Launch(context, SampleEdit, {arguments.problem.rows, threads, EditSharedBytes(arguments.problem)},
         arguments);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
