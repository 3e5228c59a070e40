// Applies the bias and the penalties to the tokens that they name, and writes the results as a
// bitmap and a packed array (`base::LogitEdits`). A block takes a row, and a thread an entry of a
// list. It runs only if a call has `bias_tokens` or `history`.
// 1. Mark the tokens in the bitmap, whose prefix sums then give each a slot.
// 2. Add the biases in the order of their list.
// 3. Count each token's occurrences after the prompt, and apply its penalties once.

#include "gpu/primitives/block_scan.cuh"
#include "gpu/primitives/record.cuh"
#include "gpu/sampling/row_reader.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {
namespace {

// This block's row of `bias_tokens` or `history`.
struct TokenList {
  // -1 beyond the end, as for padding.
  __device__ std::int64_t At(std::int32_t column) const {
    return column < width ? tokens.Integer(blockIdx.x, column) : -1;
  }
  __device__ bool IsToken(std::int64_t entry) const { return entry >= 0 && entry < vocabulary; }

  // Calls `visit(column, entry)`. The next entry is loaded meanwhile.
  template <class Visit>
  __device__ __forceinline__ void ForEachEntry(const Visit& visit) const {
    auto column = static_cast<std::int32_t>(threadIdx.x);
#pragma unroll 1
    for (std::int64_t next = At(column); column < width; column += blockDim.x) {
      const std::int64_t entry = next;
      next = At(static_cast<std::int32_t>(column + blockDim.x));
      visit(column, entry);
    }
  }

  template <class Visit>
  __device__ __forceinline__ void ForEachToken(const Visit& visit) const {
    ForEachEntry([&](std::int32_t column, std::int64_t entry) {
      if (IsToken(entry)) visit(column, static_cast<std::int32_t>(entry));
    });
  }

  const base::StridedRows& tokens;
  std::int32_t width;
  std::int32_t vocabulary;
};

// The arrays that take atomics are kept in shared memory, as far as they fit.
struct SharedArrays {
  static SharedArrays For(const base::SamplingScratch& scratch) {
    const auto bitmap = static_cast<unsigned>(scratch.groups) * (base::kWordsPerGroup + 1);
    const auto counts = static_cast<unsigned>(scratch.slots);
    const unsigned taken = bitmap <= kEditSharedWords ? bitmap : 0;
    return {taken, taken + counts <= kEditSharedWords ? counts : 0};
  }

  __device__ base::LogitEdits Replace(base::LogitEdits edits, std::int32_t groups) const {
    auto* const words = static_cast<std::uint32_t*>(DynamicSharedMemory());
    if (bitmap_words > 0) {
      edits.bits = words;
      edits.starts = words + groups * base::kWordsPerGroup;
    }
    if (count_words > 0) edits.counts = words + bitmap_words;
    return edits;
  }

  unsigned bitmap_words;
  unsigned count_words;
};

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
__device__ void AddBiases(const base::LogitEdits& edits, const TokenList& list,
                          const base::StridedRows& biases) {
  for (std::int32_t first = 0; first < list.width; first += blockDim.x) {
    const auto column = static_cast<std::int32_t>(first + threadIdx.x);
    const std::int64_t token = list.At(column);
    const float bias = list.IsToken(token) ? biases.Real(blockIdx.x, column) : 0;
    const std::uint32_t slot = bias != 0 ? edits.SlotOf(static_cast<std::int32_t>(token)) : 0;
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
    SampleEdit(const TRIOPS_GRID_CONSTANT Arguments arguments, const SharedArrays shared) {
  GridDependencySync();
  const base::SamplingProblem& problem = arguments.problem;
  const TokenList biased{arguments.data.bias_tokens, problem.bias_width, problem.vocabulary};
  const TokenList history{arguments.data.history, problem.history_width, problem.vocabulary};
  const std::int32_t groups = arguments.scratch.groups;
  const base::LogitEdits edits = shared.Replace(arguments.scratch.Edits(blockIdx.x), groups);
  const RowReader reader(arguments, blockIdx.x, /*is_raw=*/true);

  // Mark.
#pragma unroll 1
  for (auto i = static_cast<std::int32_t>(threadIdx.x); i < groups; i += blockDim.x)
    reinterpret_cast<uint4*>(edits.bits)[i] = {};
#pragma unroll 1
  for (auto i = static_cast<std::int32_t>(threadIdx.x); i < arguments.scratch.slots;
       i += blockDim.x)
    edits.counts[i] = 0;
  __syncthreads();
  const auto mark = [&](std::int32_t /*column*/, std::int64_t entry) {
    if (history.IsToken(entry)) {
      const auto token = static_cast<std::int32_t>(entry);
      atomicOr(&edits.bits[token / 32], 1U << token % 32);
      reader.PrefetchAt(token);
    } else if (entry != -1) {
      RecordFault(arguments.faults, core::Fault::Kind::kIndexOutOfRange, entry, problem.vocabulary);
    }
  };
  biased.ForEachEntry(mark);
  history.ForEachEntry(mark);
  const base::SamplingRequest request = arguments.data.RequestOf(blockIdx.x);
  __syncthreads();
  NumberSlots(edits, groups, arguments.scratch.Edits(blockIdx.x));

  // Add the biases.
  const bool has_bias = problem.bias_width > 0;
  if (has_bias) {
    const auto copy = [&](std::int32_t /*column*/, std::int32_t token) {
      edits.values[edits.SlotOf(token)] = reader.RawAt(token);
    };
    biased.ForEachToken(copy);
    history.ForEachToken(copy);
    AddBiases(edits, biased, arguments.data.bias);
  }

  // Count. The first entry that takes a token's count then applies its penalties.
  history.ForEachToken([&](std::int32_t column, std::int32_t token) {
    if (column >= request.prompt_length) atomicAdd(&edits.counts[edits.SlotOf(token)], 1U);
  });
  __syncthreads();
  history.ForEachToken([&](std::int32_t /*column*/, std::int32_t token) {
    constexpr std::uint32_t kTaken = ~0U;
    const float raw = reader.RawAt(token);
    const std::uint32_t slot = edits.SlotOf(token);
    const std::uint32_t count = atomicExch(&edits.counts[slot], kTaken);
    if (count == kTaken) return;
    edits.values[slot] = request.penalties.Apply(has_bias ? +edits.values[slot] : +raw, count);
  });
}

}  // namespace

void LaunchEdit(const core::Context& context, const Arguments& arguments, unsigned threads) {
  const SharedArrays shared = SharedArrays::For(arguments.scratch);
  const Grid grid{arguments.problem.rows, threads,
                  (shared.bitmap_words + shared.count_words) * sizeof(std::uint32_t)};
  Launch(context, SampleEdit, grid, arguments, shared);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
