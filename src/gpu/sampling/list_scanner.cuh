#pragma once

// Applies a row's biases and penalties to the groups that the subwarps of a block hold in
// registers. It serves lists that are too long for `SampleEdit`, as it stores nothing in the
// workspace. Instead each turn of the subwarps scans the whole lists. For the biases, and then for
// the history:
// 1. The threads take the entries of the list. Each token of the block has a word in shared memory,
//    where an entry that names it leaves its column, or is counted.
// 2. Each lane changes its tokens whose words are not 0.

#include <bit>
#include <cstddef>
#include <cstdint>

#include "gpu/sampling/row_reader.cuh"
#include "gpu/sampling/token_list.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {

// It lives in shared memory, and works at the start of the block's dynamic shared memory.
class ListScanner {
 public:
  static constexpr std::size_t kBytesPerThread = Slice::kSize * sizeof(std::uint32_t);

  __device__ ListScanner(const Arguments& arguments, std::uint32_t row,
                         const base::SamplingRequest& request, bool is_raw = false)
      : lists_{{arguments.data.bias_tokens, row, is_raw ? 0 : arguments.problem.bias_width},
               {arguments.data.history, row, is_raw ? 0 : arguments.problem.history_width}},
        // A copy of the whole, with its padding, would go through scratch memory on AMD.
        biases_{arguments.data.bias.data, arguments.data.bias.row_stride,
                arguments.data.bias.column_stride, arguments.data.bias.dtype},
        penalties_(request.penalties),
        row_(row),
        prompt_length_(static_cast<std::int32_t>(
            std::clamp<std::int64_t>(request.prompt_length, 0, lists_[kHistory].end))),
        vocabulary_(static_cast<std::uint32_t>(arguments.problem.vocabulary)) {
    // Skip the columns that no penalty applies to.
    if (penalties_.repetition != 1) return;
    const bool counts = penalties_.frequency != 0 || penalties_.presence != 0;
    lists_[kHistory].begin = counts ? +prompt_length_ : +lists_[kHistory].end;
  }

  __device__ bool IsActive() const {
    return !lists_[kBiased].IsEmpty() || !lists_[kHistory].IsEmpty();
  }

  // The subwarps hold some of `count` groups from `first` on. `subwarp_of(i)` is the one that holds
  // the ith of those, or a larger number than any subwarp has. All threads of the block call it.
  template <class SubwarpOf>
  __device__ __forceinline__ void Apply(Slice& slice, unsigned first, unsigned count,
                                        const SubwarpOf& subwarp_of) const {
    const unsigned first_token = first * kGroupSize;
    const unsigned tokens = std::min(count * kGroupSize, vocabulary_ - first_token);
    const auto word_of = [&](std::int64_t entry) -> unsigned {
      const std::uint64_t offset = static_cast<std::uint64_t>(entry) - first_token;
      if (offset >= tokens) return ~0U;
      const auto near = static_cast<unsigned>(offset);
      return subwarp_of(near / kGroupSize) * kGroupSize + near % kGroupSize;
    };
#pragma unroll 1
    for (int which = kBiased; which <= kHistory; ++which) {
      if (lists_[which].IsEmpty()) continue;
      const bool is_biased = which == kBiased;
      Scatter(lists_[which], is_biased, word_of);
      std::uint32_t* const words = OwnWords();
      unsigned named = 0;
      unsigned flags = 0;
#pragma unroll
      for (int q = 0; q < kQuads; ++q) {
        const auto quad = *reinterpret_cast<const Quad*>(words + Slice::OffsetAt(q * kQuad));
#pragma unroll
        for (int j = 0; j < kQuad; ++j) {
          if (quad[j] != 0) named |= 1U << (q * kQuad + j);
          flags |= quad[j];
        }
      }
      if (is_biased && Ballot(flags >= kFlag) != 0) {
        AddBiasesInOrder(slice, word_of);
      } else {
        for (unsigned left = named; left != 0; left &= left - 1) {
          const int i = __ffs(static_cast<int>(left)) - 1;
          std::uint32_t& word = words[Slice::OffsetAt(i)];
          const float logit = slice.LogitAt(i);
          word =
              std::bit_cast<std::uint32_t>(is_biased ? AddBias(logit, biases_.Real(row_, word - 1))
                                                     : penalties_.Apply(logit, word % kFlag));
        }
      }
#pragma unroll
      for (int i = 0; i < Slice::kSize; ++i) {
        if ((named >> i & 1) != 0)
          slice.logits[i] = std::bit_cast<float>(words[Slice::OffsetAt(i)]);
      }
    }
  }

 private:
  using Quad = Pack<std::uint32_t, kQuad>;

  static constexpr int kBiased = 0;
  static constexpr int kHistory = 1;
  // For the biases, a word is 1 + a column, and has this bit if several name the token. For the
  // history, it counts what follows the prompt, and has this bit if the prompt has the token.
  static constexpr std::uint32_t kFlag = 1U << 31;

  __device__ static std::uint32_t* Words() {
    return static_cast<std::uint32_t*>(DynamicSharedMemory());
  }
  __device__ static std::uint32_t* OwnWords() {
    return Words() + threadIdx.x / kSubwarpLanes * kGroupSize + SubwarpLane() * kQuad;
  }

  template <class WordOf>
  __device__ __forceinline__ void Scatter(const TokenList list, bool is_biased,
                                          const WordOf& word_of) const {
#pragma unroll
    for (int q = 0; q < kQuads; ++q)
      *reinterpret_cast<Quad*>(OwnWords() + Slice::OffsetAt(q * kQuad)) = {};
    const std::int32_t first_counted = is_biased ? INT32_MAX : +prompt_length_;
    __syncthreads();
    list.ForEach<kScannedPerThread>(
        threadIdx.x, blockDim.x, [&](std::int32_t column, std::int64_t entry) {
          const unsigned index = word_of(entry);
          if (index >= blockDim.x * Slice::kSize) return;
          std::uint32_t* const word = Words() + index;
          if (column >= first_counted) {
            atomicAdd(word, 1U);
          } else if (!is_biased || atomicExch(word, static_cast<unsigned>(column) + 1) != 0) {
            atomicOr(word, +kFlag);
          }
        });
    __syncthreads();
  }

  // Float sums depend on their order. So a physical warp with a repeated token goes through the
  // list by itself, and its lanes add the biases of its own tokens one after another.
  template <class WordOf>
  __device__ __forceinline__ void AddBiasesInOrder(const Slice& slice,
                                                   const WordOf& word_of) const {
#pragma unroll
    for (int i = 0; i < Slice::kSize; ++i)
      OwnWords()[Slice::OffsetAt(i)] = std::bit_cast<std::uint32_t>(slice.logits[i]);
    const unsigned lane = threadIdx.x % WarpSize();
    lists_[kBiased].ForEach<kScannedPerThread>(
        lane, WarpSize(), [&](std::int32_t column, std::int64_t entry) {
          const unsigned index = word_of(entry);
          const bool is_own = index / Slice::kSize / WarpSize() == threadIdx.x / WarpSize();
          const float bias = is_own ? biases_.Real(row_, column) : 0;
          for (std::uint64_t left = Ballot(bias != 0); left != 0; left &= left - 1) {
            SyncWarp();
            if ((left & (0 - left)) != std::uint64_t{1} << lane) continue;
            Words()[index] =
                std::bit_cast<std::uint32_t>(AddBias(std::bit_cast<float>(Words()[index]), bias));
          }
        });
    SyncWarp();
  }

  TokenList lists_[2];
  base::StridedRows biases_;
  Penalties penalties_;
  std::uint32_t row_;
  std::int32_t prompt_length_;
  std::uint32_t vocabulary_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
