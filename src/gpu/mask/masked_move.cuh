#pragma once

#include <cstdint>

#include "gpu/mask/ranks.h"
#include "gpu/primitives/move.cuh"
#include "gpu/primitives/offset_calculator.h"
#include "ops/mask/masked_layout.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Routes between a masked tensor and the packed sequence of its selected elements: into the
// sequence for `masked_select`, and out of it for `masked_scatter`.
template <class W, bool kScatters>
struct MaskRouter {
  using Count = typename W::Count;
  static constexpr bool kFills = false;

  struct Trouble {};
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

  __device__ Route Resolve(const Probed& probed, Trouble& /*none*/) const {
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

  __device__ void Report(Trouble /*none*/) const {}

  OffsetCalculator<W, 2> elements;
  OffsetCalculator<W, 1> sequence;
  math::Divider<Count> span;
  Count packed_count;
  Ranks ranks{};
  Elements<char> input{};
  Elements<char> packed{};
  Elements<char> out{};
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
