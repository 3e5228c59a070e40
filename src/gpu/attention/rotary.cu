// Rotary position embedding, in place. A thread rotates `kPairs` neighbouring pairs of one head of
// the query or the key, which are two packs if the layouts allow it, and otherwise two elements. It
// loads those before it follows its token's position to the cosines and sines, which the token's
// other heads have mostly brought into the cache.

#include <array>
#include <cmath>
#include <cstdint>

#include "gpu/attention/alignment.h"
#include "gpu/attention/attention.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"
#include "gpu/primitives/record.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::attention::RotaryData;
using base::attention::RotaryLayout;
using base::attention::VisitElement;
using Divider = math::Divider<std::uint64_t>;

struct RotaryGrid {
  std::int64_t count;
  Divider by_threads_per_head, by_heads, by_tokens;
};

template <int kSize, class T>
__device__ std::array<float, kSize> LoadFloats(const T* from) {
  if constexpr (kSize == 1) {
    return {math::Widen<Halves>(*from)};
  } else {
    const auto pack = *reinterpret_cast<const Pack<T, kSize>*>(from);
    std::array<float, kSize> floats;
#pragma unroll
    for (int i = 0; i < kSize; ++i) floats[i] = math::Widen<Halves>(pack[i]);
    return floats;
  }
}

template <int kSize, class T>
__device__ void StoreFloats(T* to, const float* floats) {
  const auto element = [&](int i) { return math::Convert<T, Halves>(floats[i]); };
  if constexpr (kSize == 1) {
    *to = element(0);
  } else {
    Pack<T, kSize>::From(element).Store(to);
  }
}

template <class T, int kPairs>
__global__ void __launch_bounds__(kThreads)
    RotateHeads(const RotaryLayout layout, const RotaryData data, const RotaryGrid grid,
                const FaultSink faults) {
  GridDependencySync();
  ForEachTile<1>(grid.count, [&](std::int64_t i) {
    const auto in_head = grid.by_threads_per_head.Divide(i);
    const auto in_token = grid.by_heads.Divide(in_head.quotient);
    const auto in_batch = grid.by_tokens.Divide(in_token.quotient);
    const std::int64_t pair = in_head.remainder * kPairs, head = in_token.remainder;
    const std::int64_t item = in_batch.quotient, token = in_batch.remainder;
    const auto fetched =
        data.positions.Fetch(item * layout.position_batch_stride + token * layout.position_stride);

    const bool is_key = head >= layout.query.heads;
    const std::int64_t stride =
        is_key ? +layout.key.strides.element : +layout.query.strides.element;
    T* const start = is_key
                         ? static_cast<T*>(data.key) +
                               layout.key.strides.At(item, token, head - layout.query.heads)
                         : static_cast<T*>(data.query) + layout.query.strides.At(item, token, head);
    T* const first = start + (layout.offset + (layout.is_neox ? pair : 2 * pair)) * stride;
    T* const second = first + (layout.is_neox ? +layout.pairs : kPairs) * stride;
    const auto low = LoadFloats<kPairs>(first), high = LoadFloats<kPairs>(second);
    const std::int64_t position = data.positions.Value(fetched);
    if (position < 0 || position >= layout.table_rows)
      return RecordFault(faults, core::Fault::Kind::kIndexOutOfRange, position, layout.table_rows);

    const auto angles = VisitElement(layout.table_dtype, [&]<class Stored>(Stored) {
      const Stored* const cos = static_cast<const Stored*>(data.table) +
                                position * layout.table_row_stride + pair * layout.table_stride;
      return std::array<std::array<float, kPairs>, 2>{
          LoadFloats<kPairs>(cos), LoadFloats<kPairs>(cos + layout.pairs * layout.table_stride)};
    });
    float x[2 * kPairs];
#pragma unroll
    for (int e = 0; e < 2 * kPairs; ++e) x[e] = e < kPairs ? low[e] : high[e - kPairs];
    // Pair p is x[step p] and the element `distance` after it.
    const auto rotate = [&](int step, int distance) {
#pragma unroll
      for (int p = 0; p < kPairs; ++p) {
        const float cos = angles[0][p], sin = layout.inverse ? -angles[1][p] : +angles[1][p];
        const float a = x[step * p], b = x[step * p + distance];
        x[step * p] = fmaf(a, cos, -(b * sin));
        x[step * p + distance] = fmaf(b, cos, a * sin);
      }
    };
    layout.is_neox ? rotate(1, kPairs) : rotate(2, 1);
    StoreFloats<kPairs>(first, x);
    StoreFloats<kPairs>(second, x + kPairs);
  });
}

bool IsPacked(const RotaryLayout& layout, const RotaryData& data, std::int64_t pack) {
  const auto is_packed = [&](const void* memory, const RotaryLayout::Operand& operand) {
    return operand.heads == 0 || attention::IsPacked(memory, layout.dtype, operand.strides, pack);
  };
  return layout.pairs % pack == 0 && layout.offset % pack == 0 &&
         is_packed(data.query, layout.query) && is_packed(data.key, layout.key) &&
         attention::IsPacked(data.table, layout.table_dtype,
                             {{layout.table_row_stride, 0, layout.table_stride}, 0},
                             std::min(pack, attention::PackOf(layout.table_dtype)));
}

}  // namespace

void Rotary::Run(const core::Context& context, const RotaryData& data) const {
  VisitElement(layout_.dtype, [&]<class T>(T) {
    constexpr int kPack = kPackBytes / sizeof(T);
    const bool is_packed = IsPacked(layout_, data, kPack);
    const std::int64_t per_head = is_packed ? layout_.pairs / kPack : layout_.pairs;
    const RotaryGrid grid{layout_.batch * layout_.tokens * layout_.heads() * per_head,
                          Divider(per_head), Divider(layout_.heads()), Divider(layout_.tokens)};
    Launch(context, is_packed ? RotateHeads<T, kPack> : RotateHeads<T, 1>,
           WithPdl(TileGrid(grid.count, 1)), layout_, data, grid, SinkFor(context));
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
