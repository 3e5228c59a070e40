// `masked_scatter`, from the ranks of ranks.cu. With contiguous tensors and a flag for each
// element, a block takes one tile, whose words and ranks it first loads into shared memory. The 32
// lanes of a warp take the flags of one word, so their loads from the source and from the input are
// both coalesced. All other layouts, and flags that cover several elements, take masked_move.cuh.
// On an H200, a large flat call would take 1.1 to 1.9 times as long there.

#include <algorithm>
#include <cstdint>

#include "gpu/mask/compactor.h"
#include "gpu/mask/masked_move.cuh"
#include "gpu/primitives/launch.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

template <class Word>
__global__ void __launch_bounds__(kThreads)
    MaskedScatterFlat(const Ranks ranks, const Word* input, const Word* source,
                      const std::int64_t source_size, Word* out, const std::int64_t count) {
  constexpr int kUnroll = 8;
  __shared__ uint2 words[kThreads];
  const std::int64_t word_index = std::int64_t{blockIdx.x} * kThreads + threadIdx.x;
  const std::int64_t first_rank = ranks.before_tile[blockIdx.x];
  words[threadIdx.x] = {ranks.words[word_index], ranks.before_word[word_index]};
  __syncthreads();

  const std::int64_t start = std::int64_t{blockIdx.x} * kTileFlags;
  // The unary plus copies the constant, whose address device code cannot take.
  const auto length = static_cast<unsigned>(std::min<std::int64_t>(count - start, +kTileFlags));
  const auto available =
      static_cast<int>(std::clamp<std::int64_t>(source_size - first_rank, 0, +kTileFlags));
  const std::uint32_t bit = 1U << threadIdx.x % kWordFlags;
  for (unsigned first = threadIdx.x; first < length; first += kUnroll * kThreads) {
    Word values[kUnroll] = {};
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      const unsigned i = first + u * kThreads;
      const uint2 word = words[i / kWordFlags];
      const auto rank = static_cast<int>(word.y + __popc(word.x & (bit - 1)));
      if ((word.x & bit) != 0) {
        if (rank < available) values[u] = (source + first_rank)[rank];
      } else if (i < length) {
        values[u] = (input + start)[i];
      }
    }
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (first + u * kThreads < length) (out + start)[first + u * kThreads] = values[u];
    }
  }
}

}  // namespace

struct Compactor::Scatter::Impl {
  bool is_flat;
  std::int64_t count;
  MaskedMove<true> move;
};

Compactor::Scatter::Scatter(const base::MaskedLayout& layout, const Tensor& input,
                            const Tensor& source, const Tensor& out,
                            core::Workspace& /*workspace*/) {
  const bool is_flat = layout.span == 1 && input.numel() == out.numel() && input.IsContiguous() &&
                       source.IsContiguous() && out.IsContiguous();
  impl_ = std::make_shared<Impl>(Impl{is_flat, layout.elements.count(), {layout, source}});
}

void Compactor::Scatter::Run(const core::Context& context, const Ranks& ranks, const Tensor& input,
                             const Tensor& source, const Tensor& out) const {
  if (!impl_->is_flat) return impl_->move.Run(context, ranks, input, source, out.data());
  const std::int64_t count = impl_->count;
  math::VisitWord(out.element_size(), [&]<class Word>(Word) {
    Launch(context, MaskedScatterFlat<Word>, {MaskTiles(static_cast<std::size_t>(count))}, ranks,
           static_cast<const Word*>(input.data()), static_cast<const Word*>(source.data()),
           static_cast<std::int64_t>(source.numel()), static_cast<Word*>(out.data()), count);
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
