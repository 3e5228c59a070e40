#include "cpu/map/map.h"

#include <algorithm>
#include <utility>

#include "cpu/map/stage.h"
#include "cpu/parallel.h"
#include "math/divider.h"
#include "math/functors.h"

namespace infini::ops::cpu {
namespace {

using core::Axis;
using core::kMaxOperands;

// Of the widest operand. A flat tile stays in the first-level cache. A transposed one is as large
// as the stack can spare, for long runs in both directions.
constexpr std::int64_t kFlatTileBytes = 8 << 10;
constexpr std::int64_t kTransposedTileBytes = 32 << 10;
constexpr std::int64_t kTransposedRunBytes = 256;
// Rows at least this long go to the loop one by one, which saves packing those that are contiguous.
constexpr std::int64_t kLongRow = 64;
// Streamed stores go out in pieces, so that they overlap with the loads.
constexpr std::int64_t kStreamedPieceBytes = 1 << 10;

std::int64_t SizeOf(DataType dtype) { return static_cast<std::int64_t>(ElementSize(dtype)); }

// Where the loop finds an operand's rows.
struct Rows {
  char* first;
  std::int64_t pitch;  // In bytes.
};

// One thread's buffers, and its work on a tile.
class Worker {
 public:
  Worker(const Map::Kernel& kernel, const core::Operands& operands, const Axis& columns,
         const Axis& rows, bool streams)
      : kernel_(kernel), operands_(operands), columns_(columns), rows_(rows), streams_(streams) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    if (streams_) FinishStreaming();
  }

  void Process(const core::Offsets& at, std::int64_t columns, std::int64_t rows) {
    by_row_ = columns >= kLongRow;
    const auto block = [&](std::size_t k) {
      return Block{columns, rows, columns_.strides[k], rows_.strides[k]};
    };
    std::array<Rows, kMaxOperands> places{};
    for (std::size_t k = 1; k < kernel_.operand_count; ++k)
      places[k] = Load(k, Address(k, at[k]), block(k));
    char* const out = Address(0, at[0]);
    const bool in_place = IsUsable(0, block(0));
    places[0] = in_place ? InPlace(0, out, block(0)) : Buffered(0, columns);

    const bool flat = !by_row_ || IsFlat(places, columns);
    for (std::int64_t r = 0; r < (flat ? 1 : rows); ++r) {
      Arrays arrays{};
      for (std::size_t k = 0; k < kernel_.operand_count; ++k)
        arrays[k] = places[k].first + r * places[k].pitch;
      const std::int64_t count = flat ? rows * columns : columns;
      if (!flat) PrefetchRow(at, r, columns);
      if (streams_ && in_place) {
        Stream(arrays, count);
      } else {
        kernel_.loop(kernel_.functor, arrays, count);
      }
    }
    if (!in_place) Store(out, block(0));
  }

 private:
  struct alignas(kCacheLine) Buffer {
    char bytes[kTransposedTileBytes];
  };

  // What an input's buffer holds, so that a broadcast tile is staged only once.
  struct Staged {
    const char* from = nullptr;
    Block block{};
  };

  char* Address(std::size_t k, std::int64_t offset) const {
    const core::Operand& operand = operands_[k];
    void* const data =
        operand.data != nullptr ? operand.data : const_cast<std::uint64_t*>(&operand.bits);
    return static_cast<char*>(data) + offset * SizeOf(operand.dtype);
  }

  bool IsUsable(std::size_t k, const Block& block) const {
    return operands_[k].dtype == kernel_.types[k] &&
           (by_row_ ? block.column_stride == 1 : block.IsDense());
  }

  bool IsFlat(const std::array<Rows, kMaxOperands>& places, std::int64_t columns) const {
    for (std::size_t k = 0; k < kernel_.operand_count; ++k) {
      if (places[k].pitch != columns * SizeOf(kernel_.types[k])) return false;
    }
    return true;
  }

  Rows InPlace(std::size_t k, char* data, const Block& block) const {
    return {data, (block.rows == 1 ? block.columns : block.row_stride) * SizeOf(kernel_.types[k])};
  }

  Rows Buffered(std::size_t k, std::int64_t columns) {
    return {buffers_[k].bytes, columns * SizeOf(kernel_.types[k])};
  }

  static void Convert(void* to, DataType to_type, void* from, DataType from_type,
                      const Block& block) {
    static constexpr math::Identity kIdentity;
    Converter(to_type, from_type)(&kIdentity, {to, from}, block.columns * block.rows);
  }

  Rows Load(std::size_t k, char* from, const Block& block) {
    if (IsUsable(k, block)) return InPlace(k, from, block);
    const Rows buffer = Buffered(k, block.columns);
    Staged& staged = staged_[k];
    const bool is_uniform = block.column_stride == 0 && (block.rows == 1 || block.row_stride == 0);
    const bool holds_enough =
        is_uniform && staged.block.columns * staged.block.rows >= block.columns * block.rows &&
        (staged.block.rows == 1 || block.row_stride == 0);
    if (staged.from == from && (staged.block == block || holds_enough)) return buffer;
    staged = {from, block};

    const DataType dtype = operands_[k].dtype;
    if (dtype == kernel_.types[k]) {
      PackBlock(buffer.first, from, block, ElementSize(dtype));
    } else {
      if (!block.IsDense()) PackBlock(spare_.bytes, from, block, ElementSize(dtype));
      Convert(buffer.first, kernel_.types[k], block.IsDense() ? from : spare_.bytes, dtype, block);
    }
    return buffer;
  }

  void Store(char* to, const Block& block) {
    const DataType dtype = operands_[0].dtype;
    char* results = buffers_[0].bytes;
    if (dtype != kernel_.types[0]) {
      Convert(block.IsDense() ? to : spare_.bytes, dtype, results, kernel_.types[0], block);
      if (block.IsDense()) return;
      results = spare_.bytes;
    }
    UnpackBlock(to, results, block, ElementSize(dtype));
  }

  // The processor does not see ahead from one short row to another.
  void PrefetchRow(const core::Offsets& at, std::int64_t row, std::int64_t columns) const {
    constexpr std::int64_t kRowsAhead = 4;
    for (std::size_t k = streams_ ? 1 : 0; k < kernel_.operand_count; ++k) {
      const std::int64_t size = SizeOf(operands_[k].dtype);
      if (columns_.strides[k] != 1 || rows_.strides[k] <= columns) continue;
      Prefetch(Address(k, at[k]), (row + kRowsAhead) * rows_.strides[k] * size, columns * size);
    }
  }

  void Stream(Arrays arrays, std::int64_t count) {
    const std::int64_t size = SizeOf(kernel_.types[0]);
    char* out = static_cast<char*>(std::exchange(arrays[0], spare_.bytes));
    while (count > 0) {
      const std::int64_t piece =
          std::min(count, (kStreamedPieceBytes + BytesToNextLine(out)) / size);
      kernel_.loop(kernel_.functor, arrays, piece);
      StreamBytes(out, spare_.bytes, piece * size);
      for (std::size_t k = 1; k < kernel_.operand_count; ++k)
        arrays[k] = static_cast<char*>(arrays[k]) + piece * SizeOf(kernel_.types[k]);
      out += piece * size;
      count -= piece;
    }
  }

  const Map::Kernel& kernel_;
  const core::Operands& operands_;
  const Axis columns_;
  const Axis rows_;
  const bool streams_;
  bool by_row_ = false;
  std::array<Staged, kMaxOperands> staged_;
  std::array<Buffer, kMaxOperands> buffers_;
  Buffer spare_;
};

}  // namespace

Map::Map(const core::Layout& layout) : layout_(layout) {
  const auto& axes = layout.axes();
  for (std::size_t k = 1; k < kMaxOperands && !is_transposed_; ++k) {
    is_transposed_ = layout.TransposedAxis(k).has_value();
    row_axis_ = layout.TransposedAxis(k).value_or(1);
  }
  // Tiny tiles would be all overhead: take the longest axis for the rows.
  if (layout.rank() > 2 && axes[0].size * axes[row_axis_].size < kLongRow) {
    const auto shorter = [](const Axis& a, const Axis& b) { return a.size < b.size; };
    row_axis_ = static_cast<std::size_t>(std::max_element(axes.begin() + 1, axes.end(), shorter) -
                                         axes.begin());
  }
}

void Map::Execute(const Kernel& kernel, const core::Operands& operands) const {
  if (layout_.count() == 0) return;
  std::int64_t widest = 1;
  bool streams = layout_.count() * SizeOf(operands[0].dtype) >= kStreamedBytes;
  for (std::size_t k = 0; k < kernel.operand_count; ++k) {
    widest = std::max({widest, SizeOf(kernel.types[k]), SizeOf(operands[k].dtype)});
    if (k > 0 && operands[k].data == operands[0].data) streams = false;  // The line is read anyway.
  }
  const core::Layout::Axes& axes = layout_.axes();
  const Axis& columns = axes[0];
  const Axis rows = layout_.rank() > 1 ? axes[row_axis_] : Axis{};
  const std::int64_t capacity = (is_transposed_ ? kTransposedTileBytes : kFlatTileBytes) / widest;
  const std::int64_t least_rows =
      is_transposed_ ? std::min(rows.size, kTransposedRunBytes / widest) : 1;
  const std::int64_t tile_columns = std::min(columns.size, capacity / least_rows);
  const std::int64_t tile_rows = std::min(rows.size, capacity / tile_columns);

  // The tiles go in the order of the output's memory.
  std::array<std::int64_t, Tensor::kMaxRank> counts;
  std::array<std::int64_t, Tensor::kMaxRank> steps;
  std::int64_t tiles = 1;
  for (std::size_t d = 0; d < axes.size(); ++d) {
    steps[d] = d == 0 ? tile_columns : d == row_axis_ ? tile_rows : 1;
    counts[d] = steps[d] == axes[d].size ? 1 : math::CeilDiv(axes[d].size, steps[d]);
    tiles *= counts[d];
  }

  ParallelFor(
      tiles, 2 * tile_columns * tile_rows * widest, [&](std::int64_t begin, std::int64_t end) {
        Worker worker(kernel, operands, columns, rows, streams);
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
            for (std::size_t k = 0; k < kMaxOperands; ++k) at[k] += starts[d] * axes[d].strides[k];
          }
          worker.Process(at, std::min(tile_columns, columns.size - starts[0]),
                         std::min(tile_rows, rows.size - starts[row_axis_]));
          for (std::size_t d = 0; d < axes.size() && (starts[d] += steps[d]) >= axes[d].size; ++d)
            starts[d] = 0;
        }
      });
}

}  // namespace infini::ops::cpu
