#pragma once

// `masked_select` and `masked_scatter` for any layout, as routers for the kernels of move.cuh. A
// thread takes a unit of up to 16 bytes of the masked tensor, or several units of one long run. It
// finds the rank of the unit's flag, and from that its address in the packed sequence of the
// selected elements.

#include <cstdint>
#include <numeric>
#include <variant>

#include "gpu/mask/compactor.h"
#include "gpu/primitives/move.cuh"
#include "gpu/primitives/offset_calculator.h"
#include "ops/mask/masked_layout.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Routes into the packed sequence for `masked_select`, and out of it if `kScatters`.
template <class W, bool kScatters>
struct MaskRouter {
  using Count = typename W::Count;
  static constexpr bool kFills = false;

  struct BadData {};
  struct Probed {
    Count position;
    Count before_tile;
    std::uint32_t word;
    std::uint16_t before_word;
  };

  __device__ Probed Probe(Count position) const {
    const Count flag = span.Divide(position).quotient;
    return {position, static_cast<Count>(ranks.before_tile[flag / kTileFlags]),
            ranks.words[flag / kWordFlags], ranks.before_word[flag / kWordFlags]};
  }

  __device__ Route Resolve(const Probed& probed, BadData& /*none*/) const {
    const auto [flag, column] = span.Divide(probed.position);
    const std::uint32_t bit = 1U << (flag % kWordFlags);
    const Count rank = probed.before_tile + probed.before_word + __popc(probed.word & (bit - 1));
    const Count packed_index = rank * span.divisor() + column;
    const bool is_true = (probed.word & bit) != 0;
    const bool is_packed = is_true && packed_index < packed_count;
    char* const in_sequence = is_packed ? packed + sequence(packed_index)[0] : nullptr;
    const auto at = elements(probed.position);
    char* const in_input = input + at[base::MaskedLayout::kInput];
    if constexpr (kScatters) {
      char* const in_out = out + at[base::MaskedLayout::kOut];
      if (is_true) return {in_sequence, in_out};
      return in_input == in_out ? Route{} : Route{in_input, in_out};
    } else {
      return {is_packed ? in_input : nullptr, in_sequence};
    }
  }

  __device__ void Report(BadData /*none*/) const {}

  OffsetCalculator<W, 2> elements;
  OffsetCalculator<W, 1> sequence;
  math::Divider<Count> span;
  Count packed_count;
  Ranks ranks{};
  Elements<char> input{};
  Elements<char> packed{};
  Elements<char> out{};
};

// Plans and launches the moves between a masked tensor and `packed`.
template <bool kScatters>
class MaskedMove {
 public:
  MaskedMove(const base::MaskedLayout& layout, const Tensor& packed)
      : MaskedMove(layout, core::Layout::InOrder(packed), packed.element_size()) {}

  MaskedMove(const base::MaskedLayout& layout, const core::Layout& sequence,
             std::size_t element_size)
      : count_(layout.elements.count()),
        // No run may straddle a row of the sequence, or its end.
        runs_(sequence.inner().strides[0] == 1 ? std::gcd(layout.RunLength(), sequence.inner().size)
                                               : 1,
              element_size) {
    runs_.Step(layout.elements, base::MaskedLayout::kInput);
    runs_.Step(layout.elements, base::MaskedLayout::kOut);
    runs_.Step(sequence, 0);
    VisitIndexWidth(Index32::Fits(layout.elements) && Index32::Fits(sequence), [&]<class W>(W) {
      using Count = typename W::Count;
      router_ = MaskRouter<W, kScatters>{
          OffsetCalculator<W, 2>(layout.elements), OffsetCalculator<W, 1>(sequence),
          math::Divider<Count>(layout.span), static_cast<Count>(sequence.count())};
    });
  }

  void Run(const core::Context& context, const Ranks& ranks, const Tensor& input,
           const Tensor& packed, void* out) const {
    const auto at = [&](void* data) {
      return Elements<char>{static_cast<char*>(data), static_cast<int>(input.element_size())};
    };
    std::visit(
        [&](auto router) {
          router.ranks = ranks;
          router.input = at(input.data());
          router.packed = at(packed.data());
          router.out = at(out);
          Move(context, router, count_, runs_.At(input.data()).At(packed.data()).At(out));
        },
        router_);
  }

 private:
  std::int64_t count_;
  Runs runs_;
  std::variant<MaskRouter<Index32, kScatters>, MaskRouter<Index64, kScatters>> router_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
