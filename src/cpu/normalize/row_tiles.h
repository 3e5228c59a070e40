#pragma once

// Cuts rows into tiles that stay in the cache, and shares them out. A tile is one segment of
// several neighbouring rows. Rows of one segment are reduced and written tile by tile. For longer
// ones, a team of threads reduces the segments, merges their statistics, and then writes them.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "cpu/normalize/tuning.h"
#include "cpu/primitives/block.h"
#include "cpu/runtime/team.h"
#include "ops/row_layout.h"

namespace infini::ops::inline triops_abi::cpu {

struct RowTile {
  std::int64_t rows;
  std::int64_t length;
  std::int64_t begin;  // Where in its rows it starts.
  // Whether the loops take it transposed, with a row in each lane of their vectors.
  bool is_columnar;
  core::Offsets at;           // Each operand's offset of the first element,
  core::Offsets steps;        // its stride along a row,
  core::Offsets row_strides;  // and that between rows.

  // An operand's part, with the axis of the vectors innermost.
  Block BlockOf(std::size_t operand) const {
    if (is_columnar) return {rows, length, row_strides[operand], steps[operand]};
    return {length, rows, steps[operand], row_strides[operand]};
  }
};

class RowTiles {
 public:
  struct Options {
    std::int64_t real_size;  // Of the compute type.
    std::int64_t segment_bytes;
    std::size_t partial_size;  // Of the statistics of a row's segment.
    bool may_be_columnar;
  };

  RowTiles(const base::RowLayout& layout, const Options& options, core::Workspace& workspace);

  // Each thread makes a `Worker` of `arguments`. That has the types `Partial` and `Merge`, and
  //
  //   Whole(tile)                       reduces and writes rows of one segment;
  //   Reduce(tile, partials)            gives a segment's statistics for each row;
  //   Write(tile, partials, totals)     writes it, given those and the rows' merged ones.
  template <class Worker>
  void Run(const core::Context& context, const auto&... arguments) const {
    const auto run = [&](const ThreadPosition& position, Span groups) {
      Worker worker(arguments...);
      for (std::int64_t group = groups.begin; group < groups.end; ++group) {
        if (segments_ == 1) {
          worker.Whole(TileAt(group, 0));
        } else {
          auto* const partials = reinterpret_cast<typename Worker::Partial*>(partials_.In(context));
          RunSegments(worker, position.team, group,
                      partials + position.index * segments_ * tile_rows_);
        }
      }
    };
    RunTeams({0, groups_}, teams_, threads_, std::cref(run));
  }

 private:
  RowTile TileAt(std::int64_t group, std::int64_t segment) const;

  template <class Worker, class Partial>
  void RunSegments(Worker& worker, const Team& team, std::int64_t group, Partial* partials) const {
    const Span own = team.Share(segments_);
    for (std::int64_t segment = own.begin; segment < own.end; ++segment)
      worker.Reduce(TileAt(group, segment), partials + segment * tile_rows_);
    team.Wait();
    Partial totals[row_tuning::kMaxTileRows];
    for (std::int64_t r = 0, rows = TileAt(group, 0).rows; r < rows; ++r)
      totals[r] = MergePairwise<typename Worker::Merge>(partials + r, {0, segments_});
    // The segments that were read last are still in the cache.
    for (std::int64_t segment = own.end; segment-- > own.begin;)
      worker.Write(TileAt(group, segment), partials + segment * tile_rows_, totals);
    team.Wait();
  }

  template <class Merge, class Partial>
  Partial MergePairwise(const Partial* partials, Span segments) const {
    if (segments.size() == 1) return partials[segments.begin * tile_rows_];
    return Merge{}(MergePairwise<Merge>(partials, segments.Part(0, 2)),
                   MergePairwise<Merge>(partials, segments.Part(1, 2)));
  }

  base::RowLayout layout_;
  bool is_columnar_;
  std::int64_t segment_;
  std::int64_t segments_;
  std::int64_t tile_rows_;
  // A group is the rows of a tile. They lie along the innermost axis of `layout_.starts`.
  std::int64_t groups_per_run_;
  std::int64_t groups_;
  int threads_;
  int teams_;
  core::Workspace::Part<char> partials_;
};

}  // namespace infini::ops::inline triops_abi::cpu
