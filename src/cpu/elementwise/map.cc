#include "cpu/elementwise/map.h"

#include <algorithm>
#include <bit>

#include "cpu/elementwise/tuning.h"
#include "cpu/elementwise/worker.h"
#include "cpu/runtime/parallel.h"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::cpu {

using core::Axis;
using core::kMaxOperands;

namespace {

// Runs a small map of contiguous operands that need no conversion, and returns whether it was one.
// Setting up tiles and a `Worker` would take about as long as its loop.
bool RunDirectly(const core::Layout& layout, const Map::Kernel& kernel,
                 const core::Operands& operands) {
  const auto [count, strides] = layout.inner();
  if (layout.rank() > 1 || count > map_tuning::kMaxDirectElements) return false;
  core::Offsets sizes;
  std::int64_t widest = 1;
  for (std::size_t k = 0; k < kernel.operand_count; ++k) {
    const DataType type = kernel.types[k];
    const bool converts =
        operands[k].dtype != type || (type != DataType::kBool && kernel.via.value_or(type) != type);
    if (strides[k] != 1 || operands[k].data == nullptr || converts) return false;
    sizes[k] = static_cast<std::int64_t>(ElementSize(type));
    widest = std::max(widest, sizes[k]);
  }
  const std::int64_t chunk =
      Worker::kChunkBytes >> std::countr_zero(static_cast<std::uint64_t>(widest));
  // Some loops need more stack than a caller may have, which this provides.
  ParallelFor(1, 1, [&, count = count](std::int64_t /*begin*/, std::int64_t /*end*/) {
    Arrays arrays{};
    for (std::int64_t done = 0; done < count; done += chunk) {
      for (std::size_t k = 0; k < kernel.operand_count; ++k)
        arrays[k] = static_cast<char*>(operands[k].data) + done * sizes[k];
      kernel.loop(kernel.functor, arrays, std::min(chunk, count - done));
    }
  });
  return true;
}

}  // namespace

Map::Map(const core::Layout& layout) : layout_(layout) {
  const auto& axes = layout.axes();
  for (std::size_t k = 1; k < kMaxOperands && !is_transposed_; ++k) {
    is_transposed_ = layout.TransposedAxis(k).has_value();
    row_axis_ = layout.TransposedAxis(k).value_or(1);
  }
  if (layout.rank() > 2 && axes[0].size * axes[row_axis_].size < map_tuning::kMinTileElements) {
    const auto shorter = [](const Axis& a, const Axis& b) { return a.size < b.size; };
    row_axis_ = static_cast<std::size_t>(std::max_element(axes.begin() + 1, axes.end(), shorter) -
                                         axes.begin());
  }
}

void Map::Execute(const Kernel& kernel, const core::Operands& operands) const {
  if (layout_.count() == 0 || RunDirectly(layout_, kernel, operands)) return;
  const core::Layout::Axes& axes = layout_.axes();
  const Axis& columns = axes[0];
  const Axis rows = layout_.rank() > 1 ? axes[row_axis_] : Axis{};
  const Worker::Job job(kernel, operands, columns, rows, layout_.count());
  const int shift = std::countr_zero(static_cast<std::uint64_t>(job.widest));
  const std::int64_t weight = kernel.is_expensive ? map_tuning::kExpensiveWeight : 1;
  const std::int64_t direct = map_tuning::kInPlaceTileBytes / weight;
  const std::int64_t capacity = (is_transposed_        ? Worker::kBufferBytes
                                 : job.TakesManyRows() ? direct
                                                       : map_tuning::kPackedTileBytes) >>
                                shift;
  std::int64_t tile_columns = columns.size;
  std::int64_t tile_rows = rows.size;
  if (columns.size > capacity && job.TakesLongRows()) {
    tile_columns = std::min(columns.size, direct >> shift);
    tile_rows = 1;
  } else if (columns.size * rows.size > capacity) {
    const std::int64_t least_rows =
        is_transposed_ ? std::min(rows.size, map_tuning::kTransposedRunBytes >> shift) : 1;
    tile_columns = std::min(columns.size, capacity / least_rows);
    tile_rows = std::min(rows.size, capacity / tile_columns);
  }

  // Number the tiles in the order of the output's memory. Each thread takes a range of them, and
  // steps through their coordinates like an odometer.
  std::array<std::int64_t, Tensor::kMaxRank> counts;
  std::array<std::int64_t, Tensor::kMaxRank> steps;
  std::int64_t tiles = 1;
  for (std::size_t d = 0; d < axes.size(); ++d) {
    steps[d] = d == 0 ? tile_columns : d == row_axis_ ? tile_rows : 1;
    counts[d] = steps[d] == axes[d].size ? 1 : math::CeilDiv(axes[d].size, steps[d]);
    tiles *= counts[d];
  }

  ParallelFor(tiles, 2 * weight * tile_columns * tile_rows * job.widest,
              [&](std::int64_t begin, std::int64_t end) {
                Worker worker(job);
                std::array<std::int64_t, Tensor::kMaxRank> starts;
                starts[row_axis_] = 0;
                std::int64_t rest = begin;
                for (std::size_t d = 0; d < axes.size(); ++d) {
                  starts[d] = rest == 0 ? 0 : rest % counts[d] * steps[d];
                  if (rest != 0) rest /= counts[d];
                }
                for (std::int64_t tile = begin; tile < end; ++tile) {
                  core::Offsets at{};
                  for (std::size_t d = 0; d < axes.size(); ++d) {
                    for (std::size_t k = 0; k < kMaxOperands; ++k)
                      at[k] += starts[d] * axes[d].strides[k];
                  }
                  worker.Process(at, std::min(tile_columns, columns.size - starts[0]),
                                 std::min(tile_rows, rows.size - starts[row_axis_]));
                  for (std::size_t d = 0;
                       d < axes.size() && (starts[d] += steps[d]) >= axes[d].size; ++d)
                    starts[d] = 0;
                }
              });
}

}  // namespace infini::ops::inline triops_abi::cpu
