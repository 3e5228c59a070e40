// Rotary position embedding. Threads share the tokens. A token's cosines and sines are converted
// to float32 once, and each of its heads is then converted, rotated and written back.

#include <algorithm>
#include <functional>

#include "cpu/attention/attention.h"
#include "cpu/primitives/independent.h"
#include "cpu/ragged/checks.h"
#include "cpu/runtime/parallel.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

constexpr std::int64_t kMaxPairs = RowConverter::kMaxCount / 2;

struct Angles {
  float cos[kMaxPairs], sin[kMaxPairs];
};

// Rotates the pairs (x[kStep * i], y[kStep * i]).
template <int kStep>
void Rotate(float* x, float* y, const Angles& angles, std::int64_t pairs) {
  TRIOPS_INDEPENDENT
  for (std::int64_t i = 0; i < pairs; ++i) {
    const float old_x = x[kStep * i], old_y = y[kStep * i];
    x[kStep * i] = old_x * angles.cos[i] - old_y * angles.sin[i];
    y[kStep * i] = old_y * angles.cos[i] + old_x * angles.sin[i];
  }
}

}  // namespace

void Rotary::RotateToken(const base::attention::RotaryData& data, std::int64_t item,
                         std::int64_t token, std::int64_t position) const {
  for (std::int64_t first = 0; first < layout_.pairs; first += kMaxPairs) {
    const std::int64_t pairs = std::min(kMaxPairs, layout_.pairs - first);
    const auto table_from = [&](std::int64_t column) -> RowConverter::Row {
      return {position * layout_.table_row_stride + column * layout_.table_stride,
              layout_.table_stride};
    };
    Angles angles;
    table_.Read(angles.cos, data.table, table_from(first), pairs);
    table_.Read(angles.sin, data.table, table_from(layout_.pairs + first), pairs);
    if (layout_.inverse) std::transform(angles.sin, angles.sin + pairs, angles.sin, std::negate());

    for (std::int64_t head = 0; head < layout_.heads(); ++head) {
      const bool is_key = head >= layout_.query.heads;
      const auto& strides = (is_key ? layout_.key : layout_.query).strides;
      void* const memory = is_key ? data.key : data.query;
      const std::int64_t start =
          strides.At(item, token, is_key ? head - layout_.query.heads : head);
      const auto from = [&](std::int64_t element) -> RowConverter::Row {
        return {start + (layout_.offset + element) * strides.element, strides.element};
      };
      float x[2 * kMaxPairs];
      if (layout_.is_neox && pairs < layout_.pairs) {  // The two halves of this piece lie apart.
        heads_.Read(x, memory, from(first), pairs);
        heads_.Read(x + pairs, memory, from(layout_.pairs + first), pairs);
        Rotate<1>(x, x + pairs, angles, pairs);
        heads_.Write(memory, from(first), x, pairs);
        heads_.Write(memory, from(layout_.pairs + first), x + pairs, pairs);
      } else {
        heads_.Read(x, memory, from(2 * first), 2 * pairs);
        layout_.is_neox ? Rotate<1>(x, x + pairs, angles, pairs)
                        : Rotate<2>(x, x + 1, angles, pairs);
        heads_.Write(memory, from(2 * first), x, 2 * pairs);
      }
    }
  }
}

void Rotary::Run(const core::Context& context, const base::attention::RotaryData& data) const {
  if (layout_.heads() == 0) return;
  const auto position_at = [&](std::int64_t i) {
    return data.positions[i / layout_.tokens * layout_.position_batch_stride +
                          i % layout_.tokens * layout_.position_stride];
  };
  const std::int64_t count = layout_.batch * layout_.tokens;
  const std::int64_t bad = FindFirst(count, [&](std::int64_t i) {
    const std::int64_t position = position_at(i);
    return position < 0 || position >= layout_.table_rows;
  });
  if (bad < count) ThrowBadIndex(context, position_at(bad), layout_.table_rows);
  if (count == 0) return;
  // Both elements of each pair are read and written.
  const std::int64_t bytes = layout_.heads() * layout_.pairs * 4 * heads_.element_size();
  ParallelFor(count, bytes, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i)
      RotateToken(data, i / layout_.tokens, i % layout_.tokens, position_at(i));
  });
}

}  // namespace infini::ops::inline triops_abi::cpu
