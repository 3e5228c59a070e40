#include "cpu/normalize/row_tiles.h"

#include "math/divider.h"
#include "ops/normalize/engine.h"

namespace infini::ops::inline triops_abi::cpu {

using math::CeilDiv;

RowTiles::RowTiles(const base::RowLayout& layout, const Options& options,
                   core::Workspace& workspace)
    : layout_(layout),
      segment_(std::min(layout.length, options.segment_bytes / options.real_size)),
      segments_(CeilDiv(layout.length, segment_)) {
  const std::int64_t run = layout.starts.inner().size;
  is_columnar_ =
      options.may_be_columnar && run >= row_tuning::kMinColumnarRows &&
      (layout.IsColumnar(base::kRowInput) || layout.length < row_tuning::kMinUntransposedLength);
  const std::int64_t row_bytes = segment_ * options.real_size;
  const std::int64_t line = kCacheLine / options.real_size;
  tile_rows_ = is_columnar_
                   ? std::max(row_tuning::kColumnarTileBytes / row_bytes / line * line, line)
                   : std::max<std::int64_t>(row_tuning::kTileBytes / row_bytes, 1);
  tile_rows_ = std::min({tile_rows_, row_tuning::kMaxTileRows, run});
  groups_per_run_ = CeilDiv(run, tile_rows_);
  groups_ = layout.count() / run * groups_per_run_;

  threads_ = ThreadsFor(row_tuning::kBytesPerElement * static_cast<double>(layout.count()) *
                        static_cast<double>(layout.length));
  threads_ = static_cast<int>(std::min<std::int64_t>(threads_, groups_ * segments_));
  teams_ = static_cast<int>(std::min<std::int64_t>(threads_, groups_));
  if (segments_ > 1) {
    partials_ = workspace.Reserve<char>(teams_ * segments_ * tile_rows_ *
                                        static_cast<std::int64_t>(options.partial_size));
  }
}

RowTile RowTiles::TileAt(std::int64_t group, std::int64_t segment) const {
  const core::Axis& run = layout_.starts.inner();
  const std::int64_t first = group % groups_per_run_ * tile_rows_;
  const std::int64_t begin = segment * segment_;
  RowTile tile{std::min(tile_rows_, run.size - first),
               std::min(segment_, layout_.length - begin),
               begin,
               is_columnar_,
               layout_.starts.OffsetsAt(group / groups_per_run_ * run.size + first),
               layout_.steps,
               run.strides};
  for (std::size_t k = 0; k < core::kMaxOperands; ++k) tile.at[k] += begin * tile.steps[k];
  return tile;
}

}  // namespace infini::ops::inline triops_abi::cpu
