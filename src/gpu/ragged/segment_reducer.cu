// A reduction by segments, through a segment tree that bounds the work of any one thread.
//
// A leaf of the tree is an aligned run of rows, and a higher node is 32 nodes of the level below.
// The first launch finds the nodes that lie within a single segment, and one launch for each level
// reduces those. The last reduces each segment from the largest nodes that it contains and the rows
// at its ends. So a short segment is read directly, a long one by the whole GPU, and every row
// once.
//
// A group of up to 32 lanes takes one node or segment, in one tile of its columns. The lanes are a
// grid: those along a row read adjacent packs or elements, and those down a column take every so
// many rows and are joined by shuffles. The layout alone decides that second number, which orders a
// sum.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/record.cuh"
#include "gpu/ragged/few_bags.h"
#include "gpu/ragged/ragged.h"
#include "gpu/ragged/segment_partial.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using Range = base::Segments::Range;

constexpr int kWarpShift = std::countr_zero(kLogicalWarp);
constexpr int kRadixShift = 5;
// A block holds its registers until its longest segment is done, so it is small.
constexpr unsigned kSegmentThreads = 64;

// These are logarithms of rows for each lane. A segment gets more lanes while each has 8 rows of an
// average one. A leaf has 32 rows for each of those lanes, and 16 for each lane that reduces it.
constexpr int kAverageStepsShift = 3;
constexpr int kSegmentStepsShift = 5;
constexpr int kLeafStepsShift = 4;
// A segment is short if one round of loads reads it.
constexpr std::int64_t kMaxStridedAverageRows = 4;

// Level 0 is the rows. The nodes of the other levels are stored one level after the other, and
// within a level by batch.
struct Tree {
  constexpr int ShiftAbove(int level) const { return level == 0 ? leaf_shift : kRadixShift; }

  int leaf_shift;
  int levels;
  void* totals;         // A row for each node.
  bool* is_whole;       // Whether each node lies within one segment.
  std::int64_t* sizes;  // The rows of each node, without padding.
};

struct Level {
  constexpr Level Above(const Tree& tree, int level, std::int64_t batches) const {
    return {level == 0 ? 0 : first + batches * count, count >> tree.ShiftAbove(level)};
  }

  std::int64_t first;  // Among all nodes.
  std::int64_t count;  // In each batch.
};

// With a thread for each node.
__global__ void __launch_bounds__(kThreads)
    FindWholeNodes(const base::Segments segments, const Tree tree, const std::int64_t batches,
                   const std::int64_t nodes) {
  GridDependencySync();
  ForEachTile<1>(nodes, [&](std::int64_t node) {
    Level level{0, segments.length >> tree.leaf_shift};
    int shift = tree.leaf_shift;
    for (; node >= level.first + batches * level.count; shift += kRadixShift)
      level = level.Above(tree, 1, batches);
    const std::int64_t batch = batches == 1 ? 0 : (node - level.first) / level.count;
    const std::int64_t i = node - level.first - batch * level.count;
    tree.is_whole[node] = segments.Containing(batch, {i << shift, (i + 1) << shift}) >= 0;
  });
}

// One launch.
struct Pass {
  bool is_of_segments;  // Or else of the nodes of one level.
  Level below, own;
  int column_shift, row_shift;  // The logarithms of a group's lanes along and down.
  math::Divider<std::uint64_t> tiles, items;
  std::int64_t first_group, groups;
};

// What a launch reads: rows, with or without indices, or nodes alone.
enum class Source { kRows, kIndexedRows, kNodes };

// Calls `add(begin, count)` for the two ends of `range` that lie outside whole nodes of the level
// above, and returns those nodes. There are none unless `climbs`.
template <class Add>
__device__ __forceinline__ Range AddEnds(Range range, int shift, bool climbs, const Add& add) {
  Range above{(range.begin + (std::int64_t{1} << shift) - 1) >> shift, range.end >> shift};
  if (!climbs || above.begin >= above.end) above = {0, 0};
  int count = static_cast<int>((above.end == 0 ? +range.end : above.begin << shift) - range.begin);
#pragma unroll 1
  for (int pieces = above.end == 0 ? 1 : 2; pieces > 0; --pieces) {
    add(range.begin, count);
    range.begin = above.end << shift;
    count = static_cast<int>(range.end - range.begin);
  }
  return above;
}

// A lane has `kUnroll` rows in flight.
template <class T, class Reducer, class Own, Source kSource,
          int kUnroll = Own::kSize == 1 && kSource == Source::kRows ? 8 : 4>
__global__ void __launch_bounds__(kThreads, kMinSegmentBlocks)
    ReduceSegmentsKernel(const base::SegmentLayout layout, const base::SegmentLayout::Data data,
                         const Reducer reducer, const Tree tree, const Pass pass,
                         const FaultSink faults) {
  const std::int64_t group = pass.first_group + ((blockIdx.x * blockDim.x + threadIdx.x) >>
                                                 (pass.column_shift + pass.row_shift));
  const bool exists = group < pass.groups;

  std::int64_t result =
      exists ? group : 0;  // The node or the segment, counted through all batches.
  std::int64_t tile = 0;
  if (pass.tiles.divisor() > 1) {
    const auto [quotient, remainder] = pass.tiles.Divide(result);
    result = static_cast<std::int64_t>(quotient);
    tile = static_cast<std::int64_t>(remainder);
  }
  const std::int64_t batch =
      layout.batches > 1 ? static_cast<std::int64_t>(pass.items.Divide(result).quotient) : 0;
  const std::int64_t item = result - batch * pass.own.count;
  const Own own(tile, pass.column_shift, layout.width);
  const int lanes = 1 << pass.row_shift;
  const int lane = static_cast<int>(threadIdx.x >> pass.column_shift) & (lanes - 1);
  const bool is_segment = kSource != Source::kNodes && pass.is_of_segments;
  GridDependencySync();

  // Phase 1: find the range of rows or nodes.
  Range range{0, 0};
  if (exists && is_segment) {
    range = CheckedRows(data.segments, batch, item, faults);
  } else if (exists && tree.is_whole[pass.own.first + result]) {
    const int shift = kSource == Source::kNodes ? kRadixShift : tree.leaf_shift;
    range = {item << shift, (item + 1) << shift};
  }
  const std::int64_t length = range.end - range.begin;
  if (!is_segment && Ballot(length > 0) == 0) return;

  // Phase 2: climb the tree. A node reads only the level below it.
  SegmentPartial<T, Reducer, Own, kUnroll> partial(reducer, lane, lanes, own);
  auto* const totals =
      static_cast<typename Reducer::Total*>(tree.totals) + (tree.levels > 0 ? +own.first : 0);
  Level nodes = pass.below;
  if constexpr (kSource != Source::kNodes) {
    const T* const table = static_cast<const T*>(data.table) +
                           (own.Has(0) && layout.table_rows > 0
                                ? batch * layout.batch_stride + own.first * layout.column_stride
                                : 0);
    range = AddEnds(range, tree.leaf_shift, is_segment && tree.levels > 0,
                    [&](std::int64_t begin, int count) {
                      if constexpr (kSource == Source::kRows) {
                        partial.AddRows(layout, table, begin, count);
                      } else {
                        partial.AddIndexedRows(layout, data, table, begin, count, faults);
                      }
                    });
    nodes = nodes.Above(tree, 0, layout.batches);
  }
  for (int level = 1; range.begin < range.end; nodes = nodes.Above(tree, level++, layout.batches)) {
    range = AddEnds(range, kRadixShift, is_segment && level < tree.levels,
                    [&](std::int64_t begin, int count) {
                      partial.AddNodes(layout, totals, layout.width, tree.sizes,
                                       nodes.first + batch * nodes.count + begin, count);
                    });
  }

  // Phase 3: join the lanes, and write.
  const std::int64_t size = partial.Join(kSource != Source::kRows && layout.padding >= 0, length);
  if (!exists || lane != 0) return;
  if (is_segment) {
    partial.WriteResult(layout, data, result, size);
  } else if (length > 0) {
    if (own.first == 0) tree.sizes[pass.own.first + result] = size;
    partial.WriteNode(totals + (pass.own.first + result) * layout.width);
  }
}

// The kernel that reads rows. Products are rare and do without packs. They never have indices, and
// maxima with their positions always do.
template <class T, class Reducer>
auto KernelForRows([[maybe_unused]] bool has_indices, [[maybe_unused]] bool has_packs,
                   [[maybe_unused]] bool is_strided) {
  constexpr bool kIsProduct =
      std::is_same_v<Reducer, math::SegmentProduct<decltype(math::Widen(T{}))>>;
  using Single = LaneColumns<1, false>;
  using Packed = LaneColumns<PackSize(sizeof(T)), false>;
  using Strided = LaneColumns<PackSize(sizeof(T)), true>;
  if constexpr (kIsProduct) {
    return ReduceSegmentsKernel<T, Reducer, Single, Source::kRows>;
  } else {
    if constexpr (!math::FindsPositions<Reducer>) {
      if (!has_indices)
        return has_packs    ? ReduceSegmentsKernel<T, Reducer, Packed, Source::kRows>
               : is_strided ? ReduceSegmentsKernel<T, Reducer, Strided, Source::kRows>
                            : ReduceSegmentsKernel<T, Reducer, Single, Source::kRows>;
    }
    return has_packs ? ReduceSegmentsKernel<T, Reducer, Packed, Source::kIndexedRows>
                     : ReduceSegmentsKernel<T, Reducer, Strided, Source::kIndexedRows>;
  }
}

}  // namespace

SegmentReducer::SegmentReducer(const base::SegmentLayout& layout, core::Workspace& workspace)
    : layout_(layout), are_few_bags_(AreFewBags(layout)) {
  if (are_few_bags_) return;
  const int pack = PackSize(ElementSize(layout.dtype));
  column_shift_ =
      std::min(CeilLog2(layout.width % pack == 0 ? layout.width / pack : layout.width), kWarpShift);
  const std::int64_t average = layout.length / std::max<std::int64_t>(layout.count, 1);
  const int most = kWarpShift - column_shift_;
  row_shift_ = std::clamp(CeilLog2(average + 1) - 1 - kAverageStepsShift, 0, most);
  leaf_shift_ = layout.LeafShift(std::max(row_shift_ + kSegmentStepsShift, most + kLeafStepsShift));

  // A level pays once the one below it has more items than a segment may read at its two ends.
  const Tree tree{leaf_shift_, 0, nullptr, nullptr, nullptr};
  Level level{0, layout.length};
  for (; level.count > std::int64_t{2} << tree.ShiftAbove(levels_); ++levels_)
    level = level.Above(tree, levels_, layout.batches);
  const std::int64_t nodes = nodes_ = level.Above(tree, levels_, layout.batches).first;
  totals_ = workspace.Reserve<char>(nodes * layout.width * math::kMaxSegmentTotalBytes);
  is_whole_ = workspace.Reserve<bool>(nodes);
  sizes_ = workspace.Reserve<std::int64_t>(nodes);
}

void SegmentReducer::Run(const core::Context& context,
                         const base::SegmentLayout::Data& data) const {
  if (layout_.batches * layout_.count == 0) return;
  if (are_few_bags_) return ReduceFewBags(context, layout_, data);
  const std::size_t element_size = ElementSize(layout_.dtype);
  const int pack = PackSize(element_size);
  const bool has_packs =
      layout_.merge != Merge::kMultiply && layout_.column_stride == 1 &&
      (layout_.width | layout_.row_stride | layout_.batch_stride) % pack == 0 &&
      (reinterpret_cast<std::uintptr_t>(data.table) | reinterpret_cast<std::uintptr_t>(data.out)) %
              (pack * element_size) ==
          0;
  // A lane takes several columns even without packs, if it has much to do before its first row
  // arrives: it loads an index, or finds a segment that is short.
  const bool is_strided =
      layout_.has_indices || (layout_.merge != Merge::kMultiply && layout_.width > 1 &&
                              layout_.length <= kMaxStridedAverageRows * layout_.count);
  const std::int64_t columns = math::CeilDiv(layout_.width, has_packs || is_strided ? pack : 1);
  const FaultSink faults = SinkFor(context);
  Tree tree{leaf_shift_, levels_, nullptr, nullptr, nullptr};
  if (levels_ > 0) {
    tree = {leaf_shift_, levels_, totals_.In(context), is_whole_.In(context), sizes_.In(context)};
    Launch(context, FindWholeNodes, WithPdl(TileGrid(nodes_, 1)), data.segments, tree,
           layout_.batches, nodes_);
  }

  VisitSegmentReducer(layout_, [&]<class T, class Reducer>(T, const Reducer& reducer) {
    // `width` counts the lanes that a whole row needs.
    const auto launch = [&](auto kernel, bool is_of_segments, Level below, Level own,
                            std::int64_t width, int row_shift) {
      const int column_shift = std::min(CeilLog2(width), kWarpShift - row_shift);
      const std::int64_t tiles = std::max<std::int64_t>(math::CeilDiv(width, 1 << column_shift), 1);
      Pass pass{is_of_segments,
                below,
                own,
                column_shift,
                row_shift,
                math::Divider<std::uint64_t>(tiles),
                math::Divider<std::uint64_t>(own.count),
                0,
                layout_.batches * own.count * tiles};
      const std::int64_t groups_per_block = kSegmentThreads >> (column_shift + row_shift);
      while (pass.first_group < pass.groups) {
        const std::int64_t blocks =
            std::min(math::CeilDiv(pass.groups - pass.first_group, groups_per_block), kMaxBlocks);
        Launch(context, kernel, WithPdl({blocks, kSegmentThreads}), layout_, data, reducer, tree,
               pass, faults);
        pass.first_group += blocks * groups_per_block;
      }
    };
    const auto reads_rows = KernelForRows<T, Reducer>(layout_.has_indices, has_packs, is_strided);
    const auto reads_nodes = ReduceSegmentsKernel<decltype(math::Widen(T{})), Reducer,
                                                  LaneColumns<1, false>, Source::kNodes>;
    const Level rows{0, layout_.length};
    Level below = rows;
    for (int level = 0; level < levels_; ++level) {
      const Level own = below.Above(tree, level, layout_.batches);
      launch(level == 0 ? reads_rows : reads_nodes, false, below, own,
             level == 0 ? columns : layout_.width, kWarpShift - column_shift_);
      below = own;
    }
    launch(reads_rows, true, rows, {0, layout_.count}, columns, row_shift_);
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
