#include "cpu/scan/scanner.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <type_traits>

#include "cpu/runtime/parallel.h"
#include "cpu/scan/log_scan.h"
#include "cpu/scan/stager.h"
#include "cpu/scan/tile_scan.h"
#include "cpu/scan/tuning.h"
#include "math/divider.h"
#include "math/scan_ops.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

using base::ScanLayout;
using math::CeilDiv;
using Box = ScanPartition::Box;

constexpr std::size_t kInput = ScanLayout::kInput;
constexpr std::size_t kOut = ScanLayout::kOut;
constexpr std::int64_t kTile = Stager::kMaxElements;

// One call, computed in `T`.
template <class Op, class T>
class ScanCall {
 public:
  ScanCall(const ScanPartition& partition, const Tensor& input, const Tensor& out)
      : partition_(partition),
        input_(input),
        out_(out),
        streams_(input.data() != out.data() &&
                 PaysToStream(static_cast<std::int64_t>(out.numel() * out.element_size()))) {}

  void Run() {
    // With enough strips, the threads need no chunks. Floats take them anyway, so that the number
    // of threads does not change the rounding.
    const bool has_enough = partition_.strips > kStripsPerThread * (ThreadCount() - 1);
    if (partition_.chunk_length != 0 && (std::is_floating_point_v<T> || !has_enough)) {
      const std::int64_t chunks = CeilDiv(partition_.layout.along.size, partition_.chunk_length);
      return ParallelFor(partition_.strips * chunks, kChunkBytes,
                         [&](std::int64_t /*begin*/, std::int64_t /*end*/) { ScanChunks(chunks); });
    }
    const auto scan_strips = [&](std::int64_t begin, std::int64_t end) {
      Stager stager(input_, out_, math::kDataTypeOf<T>, streams_);
      Carries carries;
      for (std::int64_t strip = begin; strip < end; ++strip)
        ScanBox(stager, partition_.Strip(strip), Pass::kWhole, carries);
    };
    ParallelFor(partition_.strips, partition_.strip_bytes, scan_strips);
  }

 private:
  using Carries = cpu::Carries<Op, T>;
  static_assert(kTile <= Carries::kMaxColumns);
  enum class Pass { kWhole, kTotal, kResume };

  // Chunks are handed out in order, so a thread only waits for one that is being worked on.
  void ScanChunks(std::int64_t chunks) {
    Stager stager(input_, out_, math::kDataTypeOf<T>, streams_);
    Carries carries;
    for (std::int64_t chunk; (chunk = next_chunk_.fetch_add(1)) < partition_.strips * chunks;) {
      Box box = partition_.Strip(chunk / chunks);
      const std::int64_t first = chunk % chunks * partition_.chunk_length;
      box.length = std::min(partition_.chunk_length, box.length - first);
      for (const std::size_t k : {kInput, kOut})
        box.at[k] += first * partition_.layout.along.strides[k];
      ScanBox(stager, box, Pass::kTotal, carries);

      SpinUntil(kSpinsBeforeYielding,
                [&] { return turn_.load(std::memory_order_acquire) == chunk; });
      if (first == 0) chain_carries_.Reset(box.columns);
      for (std::int64_t c = 0; c < box.columns; ++c) {
        const auto before = chain_carries_.Get(c);
        chain_carries_.Set(c, Op{}(before, carries.Get(c)));
        carries.ResumeAfter(c, before);
      }
      turn_.store(chunk + 1, std::memory_order_release);
      ScanBox(stager, box, Pass::kResume, carries);
    }
  }

  void ScanBox(Stager& stager, const Box& box, Pass pass, Carries& carries) const {
    const ScanLayout& layout = partition_.layout;
    const auto loop = pass == Pass::kTotal   ? loops_.total
                      : pass == Pass::kWhole ? loops_.scan
                                             : loops_.resume;
    // The offset of the next tile, to prefetch. It may lie beyond the box, or even the tensor.
    const std::int64_t ahead = partition_.tile_length < layout.along.size
                                   ? partition_.tile_length * layout.along.strides[kInput]
                                   : partition_.tile_rows * layout.rows.strides[kInput];
    for (std::int64_t row = 0; row < box.rows; row += partition_.tile_rows) {
      if (pass != Pass::kResume) carries.Reset(box.columns);
      for (std::int64_t first = 0; first < box.length; first += partition_.tile_length) {
        Box tile{box.at, std::min(partition_.tile_rows, box.rows - row),
                 std::min(partition_.tile_length, box.length - first), box.columns};
        for (const std::size_t k : {kInput, kOut})
          tile.at[k] += row * layout.rows.strides[k] + first * layout.along.strides[k];
        const Block from = partition_.BlockOf(tile, kInput);
        const Block to = partition_.BlockOf(tile, kOut);
        if (pass != Pass::kResume) stager.PrefetchInput(tile.at[kInput] + ahead, from);
        const Stager::View in = stager.Load(tile.at[kInput], from);
        const Stager::View out = stager.Results(tile.at[kOut], to);
        loop({tile.rows, tile.length, tile.columns, static_cast<const T*>(in.data), in.pitch,
              static_cast<T*>(out.data), out.pitch},
             carries);
        if (pass != Pass::kTotal) stager.Store(tile.at[kOut], to);
      }
    }
  }

  const ScanPartition& partition_;
  core::Operand input_, out_;
  bool streams_;
  ScanLoops<Op, T> loops_;

  alignas(kCacheLine) std::atomic<std::int64_t> next_chunk_ = 0;
  alignas(kCacheLine) std::atomic<std::int64_t> turn_ = 0;
  // The totals of the earlier chunks. Only the thread whose turn it is may touch them.
  alignas(kCacheLine) Carries chain_carries_;
};

}  // namespace

ScanPartition::ScanPartition(const Tensor& input, std::int64_t dim, const Tensor& out)
    : layout(ScanLayout::Of(input, dim, out)) {
  if (out.numel() == 0) return;
  const core::Axis& along = layout.along;
  const auto is_across = [&](std::size_t k) {
    return std::abs(layout.columns.strides[k]) < std::abs(along.strides[k]);
  };
  // If the input and the output are transposed against each other, a tile needs whole cache lines
  // of both.
  const std::int64_t widest =
      is_across(kInput) == is_across(kOut)
          ? kTile
          : kTile / std::min<std::int64_t>(along.size, kTransposedTileLength);
  columns = std::min(layout.columns.size, widest);
  tile_length = std::min(along.size, kTile / columns);
  const auto follows = [&](std::size_t k) {
    return layout.rows.strides[k] == along.size * along.strides[k];
  };
  if (layout.columns.size == 1 || (follows(kInput) && follows(kOut)))
    tile_rows = std::max<std::int64_t>(kTile / (columns * along.size), 1);
  rows = tile_rows * std::max<std::int64_t>(kStripElements / (tile_rows * along.size * columns), 1);
  column_groups = CeilDiv(layout.columns.size, columns);
  row_groups = CeilDiv(layout.rows.size, rows);
  strips = column_groups * row_groups * layout.batch.count();

  const auto size = static_cast<std::int64_t>(std::max(input.element_size(), out.element_size()));
  strip_bytes = std::min(rows, layout.rows.size) * along.size * columns * size;
  if (strips < kManyStrips && rows == 1 && strip_bytes >= 2 * kChunkBytes)
    chunk_length = kChunkBytes / (tile_length * columns * size) * tile_length;
}

Box ScanPartition::Strip(std::int64_t number) const {
  const std::int64_t column = number % column_groups * columns;
  const std::int64_t row = number / column_groups % row_groups * rows;
  Box box{layout.batch.OffsetsAt(number / column_groups / row_groups),
          std::min(rows, layout.rows.size - row), layout.along.size,
          std::min(columns, layout.columns.size - column)};
  for (const std::size_t k : {kInput, kOut})
    box.at[k] += row * layout.rows.strides[k] + column * layout.columns.strides[k];
  return box;
}

Block ScanPartition::BlockOf(const Box& tile, std::size_t k) const {
  const std::int64_t step = layout.along.strides[k];
  if (layout.columns.size == 1) return {tile.length, tile.rows, step, layout.rows.strides[k]};
  if (tile.columns == 1) return {tile.length, tile.rows, step, tile.length * step};
  return {tile.columns, tile.rows * tile.length, layout.columns.strides[k], step};
}

Scanner::Scanner(const char* /*op*/, base::ScanKind kind, const Tensor& input, std::int64_t dim,
                 const Tensor& out, core::Workspace& /*workspace*/)
    : kind_(kind), partition_(input, dim, out) {}

void Scanner::Run(const core::Context& /*context*/, const Tensor& input, const Tensor& out) const {
  const auto run = [&]<class T>(T) {
    switch (kind_) {
      case base::ScanKind::kSum:
        return ScanCall<math::Sum, T>(partition_, input, out).Run();
      case base::ScanKind::kProduct:
        return ScanCall<math::Product, T>(partition_, input, out).Run();
      case base::ScanKind::kLogSumExp:
        if constexpr (std::is_floating_point_v<T>)
          ScanCall<math::LogSumExp, T>(partition_, input, out).Run();
    }
  };
  // The loops take 4 or 8 bytes, and `Stager` converts narrower dtypes.
  const bool is_wide = out.element_size() == 8;
  if (IsFloatingPoint(out.dtype())) return is_wide ? run(double{}) : run(float{});
  return is_wide ? run(std::uint64_t{}) : run(std::uint32_t{});
}

}  // namespace infini::ops::inline triops_abi::cpu
