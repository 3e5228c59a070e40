#include "gpu/scan/tiling.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "gpu/runtime/device_info.h"
#include "gpu/scan/tuning.h"
#include "gpu/tuning.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using math::CeilDiv;

constexpr std::size_t kInput = base::ScanLayout::kInput;
constexpr std::size_t kOut = base::ScanLayout::kOut;
constexpr int kBankBytes = 4;

ScanTiling::Extent ExtentOf(const core::Axis& axis) {
  return {axis.size, {axis.strides[0], axis.strides[1]}, 1};
}

// The number of columns in a chained tile, for elements of `size` bytes.
std::int64_t ChainedWidth(std::int64_t columns, int size) {
  const std::int64_t line = std::min(std::int64_t{kCacheLineBytes} / size, kMaxChainedColumns);
  if (columns % line == 0) return line;
  if (columns <= kMaxChainedColumns) return columns;
  const std::int64_t groups = CeilDiv(columns, std::min(2 * line, kMaxChainedColumns));
  const std::int64_t unit = columns * size % kPackBytes == 0 ? kPackBytes / size : 1;
  return CeilDiv(columns / unit, groups) * unit;
}

}  // namespace

ScanTiling::ScanTiling(const base::ScanLayout& layout, Bytes bytes)
    : rows(ExtentOf(layout.rows)),
      along(ExtentOf(layout.along)),
      columns(ExtentOf(layout.columns)),
      batch(layout.batch) {
  const std::int64_t elements = rows.size * along.size * columns.size * layout.batch.count();
  if (elements == 0) return;
  ChooseTileShape(bytes, elements);

  const auto groups = [](const Extent& extent) { return CeilDiv(extent.size, extent.step); };
  count = groups(columns) * groups(along) * groups(rows) * layout.batch.count();
  if (count > kMaxTiles) return;
  column_groups = math::Divider<std::uint32_t>(groups(columns));
  pieces = math::Divider<std::uint32_t>(groups(along));
  row_groups = math::Divider<std::uint32_t>(groups(rows));
  by_columns = math::Divider<std::uint32_t>(columns.step);
  by_length = math::Divider<std::uint32_t>(along.step);
  by_items = math::Divider<std::uint32_t>(items);

  // An odd pitch avoids bank conflicts when a transposed operand is copied.
  const bool pads =
      columns.step >= kMinPaddedColumns && (IsTransposed(kInput) || IsTransposed(kOut));
  pitch = columns.step | (pads ? 1 : 0);
  shared_bytes = std::size_t{rows.step} * along.step * pitch * bytes.out + kPackBytes;
  input_walk = WalkOf(kInput, bytes.out);
  out_walk = WalkOf(kOut, bytes.out);
  PlanPrefetch(bytes);

  if (!IsChained()) return;
  radix_bits = std::min<unsigned>(std::bit_width(slices) - 1, kMaxRadixBits);
  node_count = count * columns.step;
}

void ScanTiling::ChooseTileShape(Bytes bytes, std::int64_t elements) {
  // A slice has an odd number of 4-byte words in each column, which avoids bank conflicts.
  const auto odd_words = [per_word = CeilDiv(kBankBytes, bytes.out)](std::int64_t length) {
    return (CeilDiv(length, per_word) | 1) * per_word;
  };
  const std::int64_t max_items = odd_words(bytes.smem / static_cast<int>(kThreads) / bytes.out);
  const std::int64_t wanted_items =
      odd_words(std::clamp(elements / kWantedScanThreads, max_items / kMaxTileShrink, max_items));

  std::int64_t width = ChainedWidth(columns.size, bytes.out);
  const bool fits = along.size <= kThreads / width * max_items;
  // If whole segments fit, the tile takes as many columns as it can, and several for each thread if
  // they are short.
  if (fits) {
    const auto min_slices = static_cast<std::int64_t>(
        std::bit_ceil(static_cast<std::uint64_t>(CeilDiv(along.size, wanted_items))));
    const std::int64_t each = std::max<std::int64_t>(wanted_items / along.size, 1);
    width = std::min(columns.size, std::max(width, kThreads / min_slices * each));
  }
  const std::int64_t slice_count = std::max<std::int64_t>(kThreads / width, 1);
  const auto positions = [&](std::int64_t each) {
    return slice_count * each / CeilDiv(width, kThreads);
  };

  const bool is_light =
      bytes.out >= kMinCheapElementBytes && bytes.input == bytes.out && !bytes.has_costly_totals;
  const std::int64_t aim =
      is_light ? std::min(wanted_items, max_items / kLightTileShrink + 1) : wanted_items;
  const std::int64_t tile_rows = std::clamp<std::int64_t>(
      std::min(positions(aim) + along.size / 2, positions(max_items)) / along.size, 1, rows.size);
  const std::int64_t piece_count = fits ? 1 : CeilDiv(along.size, positions(wanted_items));

  columns.step = static_cast<std::uint32_t>(width);
  rows.step = static_cast<std::uint32_t>(tile_rows);
  slices = static_cast<std::uint32_t>(slice_count);
  items = static_cast<std::uint32_t>(
      odd_words(CeilDiv(tile_rows * along.size, piece_count * slice_count)));
  along.step = fits ? static_cast<std::uint32_t>(along.size) : slices * items;
}

void ScanTiling::PlanPrefetch(Bytes bytes) {
  const TileWalk& walk = input_walk;
  const std::int64_t tile_elements = std::int64_t{rows.step} * along.step * columns.step;
  const std::int64_t run = (walk.is_flat ? tile_elements : walk.inner.divisor()) * bytes.input;
  // Narrow elements that are loaded one by one take so long that prefetched lines would be evicted.
  const bool pays = walk.is_flat || walk.has_packs ||
                    (walk.inner_stride == 1 && bytes.out >= kMinCheapElementBytes);
  if (!pays || run < kMinPrefetchedRunBytes) return;
  if (count * kThreads < kMinPrefetchedWaves * DeviceInfo::Current().BusyThreads()) return;
  prefetch_distance = static_cast<std::uint32_t>(
      std::min(CeilDiv(kPrefetchDistanceBytes, tile_elements * bytes.out), count));
  prefetching_tiles = static_cast<std::uint32_t>(count) - prefetch_distance;
  cache_lines_per_run =
      math::Divider<std::uint32_t>(CeilDiv(run, kCacheLineBytes) + (walk.has_packs ? 0 : 1));
}

bool ScanTiling::IsTransposed(std::size_t operand) const {
  const std::int64_t step = std::abs(along.strides[operand]);
  return columns.step == 1 || (step != 0 && step < std::abs(columns.strides[operand]));
}

TileWalk ScanTiling::WalkOf(std::size_t operand, int size) const {
  const auto follows = [operand](const Extent& extent, std::int64_t stride) {
    return extent.step == 1 || extent.strides[operand] == stride;
  };
  TileWalk walk{};
  const bool is_one_position = along.step == 1 && rows.step == 1;
  const bool has_all_columns = columns.step == columns.size && pitch == columns.step;
  walk.is_flat = follows(columns, 1) && (is_one_position || has_all_columns) &&
                 follows(along, pitch) && follows(rows, along.size * pitch);
  walk.is_transposed = IsTransposed(operand);

  const Extent& inner = walk.is_transposed ? along : columns;
  const Extent& middle = walk.is_transposed ? columns : along;
  walk.inner = math::Divider<std::uint32_t>(inner.step);
  walk.middle = math::Divider<std::uint32_t>(middle.step);
  walk.inner_stride = inner.strides[operand];
  walk.middle_stride = middle.strides[operand];
  walk.row_stride = rows.strides[operand];
  walk.inner_pitch = walk.is_transposed ? pitch : 1;
  walk.middle_pitch = walk.is_transposed ? 1 : pitch;
  walk.row_pitch = along.step * pitch;

  std::int64_t distances = inner.size | inner.step;
  if (middle.step > 1) distances |= walk.middle_stride | walk.middle_pitch;
  if (rows.step > 1) distances |= walk.row_stride | walk.row_pitch;
  walk.has_packs =
      walk.inner_stride == 1 && walk.inner_pitch == 1 && distances % (kPackBytes / size) == 0;

  walk.loops_over_rows = rows.step > 1;
  const std::int64_t across = std::int64_t{inner.step} * (walk.loops_over_rows ? middle.step : 1);
  walk.loop_steps[0] = math::Divider<std::uint32_t>(kThreads / across);
  walk.loop_steps[1] = math::Divider<std::uint32_t>(kThreads * (kPackBytes / size) / across);
  return walk;
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
