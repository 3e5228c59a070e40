// `masked_select`, from the ranks of ranks.cu. With a flag for each element, a block lists the true
// flags of one tile (true_list.cuh), and its threads then stride over the list: each gathers 8
// elements before it stores them, and the stores are coalesced. Where a flag covers several
// elements, such as a row, masked_move.cuh copies them in wide units instead.

#include <cstdint>
#include <optional>
#include <variant>

#include "gpu/mask/compactor.h"
#include "gpu/mask/masked_move.cuh"
#include "gpu/mask/true_list.cuh"
#include "gpu/primitives/offset_calculator.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

template <class W, class Word>
__global__ void __launch_bounds__(kThreads)
    MaskedSelectTiles(const Ranks ranks, const TRIOPS_GRID_CONSTANT OffsetCalculator<W, 1> elements,
                      const Word* input, Word* out, const std::int64_t out_stride,
                      const std::int64_t capacity) {
  constexpr int kUnroll = 8;
  const TrueList list(ranks, capacity);
  for (unsigned first = threadIdx.x; first < list.size(); first += kUnroll * kThreads) {
    Word values[kUnroll];
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      const unsigned i = first + u * kThreads;
      if (i < list.size()) values[u] = input[elements(list.Position<typename W::Count>(i))[0]];
    }
    Word* const to = out + list.Rank(first) * out_stride;
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (first + u * kThreads < list.size()) to[u * kThreads * out_stride] = values[u];
    }
  }
}

}  // namespace

struct Compactor::Select::Impl {
  Impl(const base::MaskedLayout& layout, const Tensor& out)
      : tiles(MaskTiles(layout.flags.numel())) {
    if (layout.span > 1) {
      move.emplace(layout, out);
    } else {
      VisitIndexWidth(Index32::Fits(layout.elements),
                      [&]<class W>(W) { elements = OffsetCalculator<W, 1>(layout.elements); });
    }
  }

  std::int64_t tiles;
  std::optional<MaskedMove<false>> move;
  std::variant<OffsetCalculator<Index32, 1>, OffsetCalculator<Index64, 1>> elements;
};

Compactor::Select::Select(const base::MaskedLayout& layout, const Tensor& out)
    : impl_(std::make_shared<Impl>(layout, out)) {}

void Compactor::Select::Run(const core::Context& context, const Ranks& ranks, const Tensor& input,
                            const Tensor& out) const {
  if (out.numel() == 0) return;
  if (impl_->move) return impl_->move->Run(context, ranks, input, out, nullptr);
  const Grid grid{impl_->tiles};
  std::visit(
      [&]<class W>(const OffsetCalculator<W, 1>& elements) {
        math::VisitWord(input.element_size(), [&]<class Word>(Word) {
          Launch(context, MaskedSelectTiles<W, Word>, grid, ranks, elements,
                 static_cast<const Word*>(input.data()), static_cast<Word*>(out.data()),
                 out.strides()[0], static_cast<std::int64_t>(out.shape()[0]));
        });
      },
      impl_->elements);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
