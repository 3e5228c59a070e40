// Reverses and rotates dimensions. Each thread writes one range of the output, as rectangles of the
// two innermost axes within which neither wraps around.

#include "cpu/copy/roller.h"

#include <algorithm>
#include <cstdlib>

#include "cpu/primitives/block.h"
#include "cpu/primitives/memory.h"
#include "cpu/primitives/short_rows.h"
#include "cpu/runtime/parallel.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

// A rectangle may be copied in several passes, so it should stay in the L1 cache.
constexpr std::int64_t kRectangleBytes = 16 << 10;
// A streamed one is smaller, so that its loads overlap the stores of the one before. On a Xeon, the
// larger size takes 15% longer.
constexpr std::int64_t kStreamedBytes = 2 << 10;

// The rows of `to` are `pitch` elements apart.
void CopyRectangle(char* to, std::int64_t pitch, const char* from, const Block& block,
                   std::int64_t size) {
  const std::int64_t bytes = block.columns * size;
  if (block.column_stride != 1 || bytes > kCacheLine)
    return PackBlock(to, pitch, from, block, static_cast<std::size_t>(size));
  CopyRows(to, pitch * size, from, block.row_stride * size, bytes, block.rows);
}

// With `streams`, each rectangle is put together in a buffer, and written with non-temporal stores.
void RollRange(const base::RollLayout& layout, const char* input, char* out, std::int64_t position,
               std::int64_t end, bool streams) {
  const auto size = static_cast<std::int64_t>(layout.element_size);
  const base::RollLayout::Axis x = layout.axes[0];
  const base::RollLayout::Axis y =
      layout.axes.size() > 1 ? layout.axes[1] : base::RollLayout::Axis{};
  const std::int64_t capacity = (streams ? kStreamedBytes : kRectangleBytes) / size;
  const std::int64_t max_rows = std::max<std::int64_t>(capacity / x.size, 1);
  const std::int64_t max_columns = streams ? capacity : x.size;
  alignas(kCacheLine) char staged[kStreamedBytes];
  // The output's coordinates, which are incremented with carries.
  InlineVector<std::int64_t, Tensor::kMaxRank> at(std::max<std::size_t>(layout.axes.size(), 2));
  std::int64_t rest = position;
  for (std::size_t d = 0; d < layout.axes.size(); rest /= layout.axes[d++].size)
    at[d] = rest % layout.axes[d].size;

  while (position < end) {
    std::int64_t start = layout.origin;
    for (std::size_t d = 1; d < layout.axes.size(); ++d) start += layout.axes[d].Offset(at[d]);
    const std::int64_t columns = std::min({x.size - at[0], end - position, max_columns});
    std::int64_t rows = 1;
    if (columns == x.size) {
      rows = std::min(max_rows, y.size - std::max(at[1], y.Source(at[1])));
      if (rows * columns > end - position) rows = (end - position) / columns;
    }
    char* const to = streams ? staged : out + position * size;
    for (std::int64_t done = 0; done < columns;) {
      const std::int64_t source = x.Source(at[0] + done);
      const Block block{std::min(columns - done, x.size - source), rows, x.stride, y.stride};
      CopyRectangle(to + done * size, x.size, input + (start + source * x.stride) * size, block,
                    size);
      done += block.columns;
    }
    if (streams) StreamBytes(out + position * size, staged, rows * columns * size);
    position += rows * columns;
    at[0] += columns;
    if (at[0] < x.size) continue;
    at[0] = 0;
    at[1] += rows;
    for (std::size_t d = 1; d + 1 < layout.axes.size() && at[d] == layout.axes[d].size; ++d) {
      at[d] = 0;
      ++at[d + 1];
    }
  }
  if (streams) FinishStreaming();
}

}  // namespace

void Roller::Run(const core::Context& /*context*/, const void* input, void* out) const {
  const auto size = static_cast<std::int64_t>(layout_.element_size);
  const bool streams = PaysToStream(layout_.count * size) && std::abs(layout_.axes[0].stride) == 1;
  ParallelFor(layout_.count, 2 * size, [&](std::int64_t begin, std::int64_t end) {
    RollRange(layout_, static_cast<const char*>(input), static_cast<char*>(out), begin, end,
              streams);
  });
}

}  // namespace infini::ops::inline triops_abi::cpu
