// A reduction by segments, through a segment tree that bounds the work of any one thread.
//
// A leaf of the tree is an aligned run of rows, and a higher node is 32 nodes of the level below.
// One launch for each level reduces the nodes that lie within a single segment, and skips the
// others. The last launch reduces each segment from the largest nodes that it contains and the rows
// at its ends. So a short segment is read directly, a long one by the whole GPU, and every row
// once.
//
// A group of up to 32 lanes takes one node or segment, in one tile of its columns. The lanes are a
// grid: those along a row read adjacent packs, and those down a column take every so many rows and
// are joined by shuffles. The layout alone decides that second number, which orders a sum.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "gpu/primitives/indices.cuh"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/record.cuh"
#include "gpu/ragged/ragged.h"
#include "gpu/ragged/warp_search.cuh"
#include "math/convert.h"
#include "math/segment_reducers.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using Range = base::Segments::Range;

constexpr int kWarpShift = std::countr_zero(kLogicalWarp);
constexpr int kRadixShift = 5;
// How many rows a lane has in flight.
constexpr int kRowUnroll = 4;
// These are logarithms of rows for each lane. A segment gets more lanes while each has 8 rows of an
// average one. A leaf has 64 rows for each of those lanes, and 16 for each lane that reduces it.
constexpr int kAverageStepsShift = 3;
constexpr int kSegmentStepsShift = 6;
constexpr int kLeafStepsShift = 4;

constexpr int PackSize(std::size_t element_size) { return element_size == 8 ? 2 : 4; }

int CeilLog2(std::int64_t n) {
  return n <= 1 ? 0 : static_cast<int>(std::bit_width(static_cast<std::uint64_t>(n - 1)));
}

// Level 0 is the rows. The nodes of the other levels are stored one level after the other, and
// within a level by batch.
struct Tree {
  constexpr int ShiftAbove(int level) const { return level == 0 ? leaf_shift : kRadixShift; }

  int leaf_shift;
  int levels;
  void* totals;          // A row for each node.
  std::int64_t* owners;  // The segment that contains each node, or -1.
  std::int64_t* sizes;   // The rows of each node, without padding.
};

struct Level {
  constexpr Level Above(const Tree& tree, int level, std::int64_t batches) const {
    return {level == 0 ? 0 : first + batches * count, count >> tree.ShiftAbove(level)};
  }

  std::int64_t first;  // Among all nodes.
  std::int64_t count;  // In each batch.
};

// One launch.
struct Pass {
  int level;  // That of the nodes that it reduces, or 0 for the segments.
  Level below, own;
  int column_shift, row_shift;  // The logarithms of a group's lanes along and down.
  math::Divider<std::uint64_t> tiles, items;
  std::int64_t groups;
};

template <class T, int kSize>
struct alignas(kSize * sizeof(T)) Columns {
  T values[kSize];
};

// The items of one level that a segment reads itself. Those in the gap make up whole nodes of the
// level above.
struct Remainder {
  // Replaces `range` with those nodes, which are none unless `climbs`.
  __device__ Remainder(Range& range, int shift, bool climbs) : begin(range.begin) {
    Range above{(range.begin + (std::int64_t{1} << shift) - 1) >> shift, range.end >> shift};
    if (!climbs || above.begin >= above.end) above = {0, 0};
    gap = (above.end - above.begin) << shift;
    count = static_cast<int>(range.end - range.begin - gap);
    head = gap == 0 ? count : static_cast<int>((above.begin << shift) - begin);
    range = above;
  }

  __device__ std::int64_t operator[](int i) const { return begin + i + (i < head ? 0 : +gap); }

  std::int64_t begin, gap;
  int count, head;
};

// What one lane has of its group's node or segment.
template <class T, class Reducer, int kSize>
struct Partial {
  using Real = decltype(math::Widen(T{}));
  using Total = typename Reducer::Total;
  using Loaded = Columns<T, kSize>;

  // `table` points at the lane's columns of row 0, if it has any.
  __device__ __forceinline__ void AddRows(const base::SegmentLayout& layout,
                                          const base::SegmentLayout::Data& data, const T* table,
                                          const Remainder& rows, BadIndex& bad) {
    for (int first = lane; first < rows.count; first += kRowUnroll * lanes) {
      std::int64_t row[kRowUnroll];
      Real weight[kRowUnroll];
      bool is_wanted[kRowUnroll];
#pragma unroll
      for (int u = 0; u < kRowUnroll; ++u) {
        // Beyond the end, a lane looks at its first row again.
        is_wanted[u] = first + u * lanes < rows.count;
        row[u] = rows[is_wanted[u] ? first + u * lanes : first];
        weight[u] = 1;
      }
      if (data.weights != nullptr) {
#pragma unroll
        for (int u = 0; u < kRowUnroll; ++u)
          weight[u] = static_cast<const Real*>(data.weights)[row[u]];
      }
      bool is_bad = false;
      if (data.indices) {
        data.indices.Replace(row);
#pragma unroll
        for (int u = 0; u < kRowUnroll; ++u) {
          if (static_cast<std::uint64_t>(row[u]) >= static_cast<std::uint64_t>(layout.table_rows)) {
            bad = {true, row[u]};
            is_bad = true;
            is_wanted[u] = false;
          }
          is_wanted[u] = is_wanted[u] && row[u] != layout.padding;
          size += is_wanted[u] ? 1 : 0;
        }
      }
      Loaded loaded[kRowUnroll];
#pragma unroll
      for (int u = 0; u < kRowUnroll; ++u) {
        if (is_wanted[u] && has_columns)
          loaded[u] = *reinterpret_cast<const Loaded*>(table + row[u] * layout.row_stride);
      }
#pragma unroll
      for (int u = 0; u < kRowUnroll; ++u) {
        if (is_wanted[u] && has_columns) Add(loaded[u], weight[u], rows[first + u * lanes]);
      }
      if (is_bad) {
        Loaded poison;
        for (T& value : poison.values)
          value = math::FromBits<T>(math::PoisonBits(math::kDataTypeOf<T>));
        Add(poison, 1, rows[first]);
        ++size;
      }
    }
  }

  // `first` is the batch's first node on their level.
  __device__ __forceinline__ void AddNodes(const base::SegmentLayout& layout, const Tree& tree,
                                           std::int64_t first, std::int64_t column,
                                           const Remainder& nodes) {
#pragma unroll 2
    for (int i = lane; i < nodes.count; i += lanes) {
      const std::int64_t node = first + nodes[i];
      if (layout.padding >= 0) size += tree.sizes[node];
      if (!has_columns) continue;
      const Total* const from =
          static_cast<const Total*>(tree.totals) + node * layout.width + column;
#pragma unroll
      for (int c = 0; c < kSize; ++c) totals[c] = reducer.Combine(totals[c], from[c]);
    }
  }

  // Gives each lane the total of those above and below it, which are `stride` lanes apart.
  __device__ __forceinline__ void Join(unsigned stride, bool joins_sizes) {
    for (unsigned distance = stride; distance < stride * lanes; distance *= 2) {
      const auto shuffle = [distance](std::uint32_t word) { return ShuffleXor(word, distance); };
#pragma unroll
      for (Total& total : totals) total = reducer.Combine(total, ShuffleWords(total, shuffle));
      if (joins_sizes) size += ShuffleWords(size, shuffle);
    }
  }

  // Writes the lane's columns of a segment's result, of which `at` is the first.
  __device__ __forceinline__ void Finish(const base::SegmentLayout& layout,
                                         const base::SegmentLayout::Data& data,
                                         std::int64_t at) const {
    const Real divisor = layout.merge == Merge::kMean ? static_cast<Real>(size) : 1;
    const Total initial =
        data.has_initial ? reducer.Read(static_cast<Real>(data.initial), 1, 0) : reducer.Identity();
    Loaded result;
#pragma unroll
    for (int c = 0; c < kSize; ++c) {
      result.values[c] = math::Convert<T, Halves>(
          size == 0 ? static_cast<Real>(data.empty)
                    : reducer.Result(reducer.Combine(initial, totals[c]), divisor));
      if constexpr (math::FindsPositions<Reducer>) {
        // With bad offsets, a segment may have read nodes that were never written.
        const std::int64_t position = totals[c].position;
        const bool is_found = size > 0 && position >= 0 && position < layout.length;
        data.maxima.Set(at + c, is_found ? data.indices[position] : +data.no_index);
      }
    }
    *reinterpret_cast<Loaded*>(static_cast<T*>(data.out) + at) = result;
  }

  __device__ __forceinline__ void Add(const Loaded& loaded, Real weight, std::int64_t position) {
#pragma unroll
    for (int c = 0; c < kSize; ++c) {
      totals[c] = reducer.Combine(
          totals[c], reducer.Read(math::Widen<Halves>(loaded.values[c]), weight, position));
    }
  }

  Reducer reducer;
  int lane, lanes;  // Down the column.
  bool has_columns;
  std::uint64_t size;  // It is counted only where there is padding.
  Total totals[kSize];
};

// The segment that contains a node, or -1. All lanes of the warp must call it.
__device__ inline std::int64_t OwnerOf(const base::Segments& segments, const Tree& tree,
                                       const Pass& pass, std::int64_t batch, Range children) {
  if (pass.level > 1) {
    const std::int64_t* const owners = tree.owners + pass.below.first + batch * pass.below.count;
    return owners[children.begin] == owners[children.end - 1] ? owners[children.begin] : -1;
  }
  const std::int64_t next = WarpPartitionPoint(segments.count + 1, [&](std::int64_t i) {
    return segments.Bound(batch, i) <= children.begin;
  });
  return next > 0 && next <= segments.count && segments.Bound(batch, next) >= children.end
             ? next - 1
             : -1;
}

template <class T, class Reducer, int kSize>
__global__ void __launch_bounds__(kStreamingThreads)
    ReduceSegmentsKernel(const base::SegmentLayout layout, const base::SegmentLayout::Data data,
                         const Reducer reducer, const Tree tree, const Pass pass,
                         const std::int64_t first_thread, const FaultSink faults) {
  GridDependencySync();
  const std::int64_t thread =
      first_thread + std::int64_t{blockIdx.x} * kStreamingThreads + threadIdx.x;
  const std::int64_t group = thread >> (pass.column_shift + pass.row_shift);
  const bool exists = group < pass.groups;
  const auto [result, tile] = pass.tiles.Divide(exists ? group : 0);
  const auto [batch_index, item_index] = pass.items.Divide(result);
  const auto batch = static_cast<std::int64_t>(batch_index);
  const auto item = static_cast<std::int64_t>(item_index);
  const unsigned column_lanes = 1U << pass.column_shift;
  const auto column =
      static_cast<std::int64_t>((tile << pass.column_shift) + (threadIdx.x & (column_lanes - 1))) *
      kSize;
  const int lanes = 1 << pass.row_shift;
  Partial<T, Reducer, kSize> partial{
      reducer, static_cast<int>(threadIdx.x >> pass.column_shift) & (lanes - 1),
      lanes,   column < layout.width,
      0,       {}};
#pragma unroll
  for (auto& total : partial.totals) total = reducer.Identity();
  const bool writes = exists && partial.lane == 0;
  const bool leads = writes && column == 0;

  // Phase 1: find the range of rows or nodes.
  const bool is_segment = pass.level == 0;
  Range range;
  if (is_segment) {
    const Range given = data.segments.Given(batch, item);
    const base::Segments::Flaw flaw = data.segments.Check(item, given);
    if (flaw.is_found && leads) RecordFault(faults, flaw.kind, flaw.value, layout.length);
    range = data.segments.Rows(given);
  } else {
    const int shift = tree.ShiftAbove(pass.level - 1);
    range = {item << shift, (item + 1) << shift};
    const std::int64_t owner = OwnerOf(data.segments, tree, pass, batch, range);
    if (leads) tree.owners[pass.own.first + static_cast<std::int64_t>(result)] = owner;
    if (owner < 0) range.end = range.begin;
  }
  if (!exists) range.end = range.begin;
  const std::int64_t length = range.end - range.begin;

  // Phase 2: climb the tree. A node reads only the level below it.
  int level = is_segment ? 0 : pass.level - 1;
  const int top = is_segment ? tree.levels : level;
  Level nodes = pass.below;
  if (level == 0) {
    BadIndex bad;
    const T* const table = static_cast<const T*>(data.table) +
                           (partial.has_columns && layout.table_rows > 0
                                ? batch * layout.batch_stride + column * layout.column_stride
                                : 0);
    partial.AddRows(layout, data, table, Remainder(range, tree.leaf_shift, top > 0), bad);
    if (bad.found)
      RecordFault(faults, core::Fault::Kind::kIndexOutOfRange, bad.value, layout.table_rows);
    nodes = nodes.Above(tree, level++, layout.batches);
  }
  for (; range.begin < range.end; nodes = nodes.Above(tree, level++, layout.batches)) {
    partial.AddNodes(layout, tree, nodes.first + batch * nodes.count, column,
                     Remainder(range, kRadixShift, level < top));
  }

  // Phase 3: join the lanes, and write.
  partial.Join(column_lanes, layout.padding >= 0);
  if (layout.padding < 0) partial.size = length;
  const auto row = static_cast<std::int64_t>(result) + (is_segment ? 0 : +pass.own.first);
  if (is_segment) {
    if (leads && data.sizes) data.sizes.Set(row, static_cast<std::int64_t>(partial.size));
    if (writes && partial.has_columns) partial.Finish(layout, data, row * layout.width + column);
  } else if (writes && length > 0) {
    if (leads) tree.sizes[row] = static_cast<std::int64_t>(partial.size);
    auto* const to = static_cast<typename Reducer::Total*>(tree.totals) + row * layout.width;
#pragma unroll
    for (int c = 0; c < kSize; ++c) {
      if (partial.has_columns) to[column + c] = partial.totals[c];
    }
  }
}

// Calls `visitor` with a zero of the element type, and the reducer.
template <class Visitor>
void VisitReducer(const base::SegmentLayout& layout, const Visitor& visitor) {
  math::VisitType(layout.dtype, [&]<class T>(T zero) {
    if constexpr (IsFloatingPoint(math::kDataTypeOf<T>)) {
      using Real = decltype(math::Widen(zero));
      if (layout.finds_maxima) return visitor(zero, math::SegmentArgmax<Real>());
      if (layout.merge == Merge::kMultiply) return visitor(zero, math::SegmentProduct<Real>());
      if (layout.merge == Merge::kMin || layout.merge == Merge::kMax)
        return visitor(zero, math::SegmentExtreme<Real>(layout.merge == Merge::kMin));
      visitor(zero, math::SegmentScaledSum<Real>());
    }
  });
}

}  // namespace

SegmentReducer::SegmentReducer(const base::SegmentLayout& layout, core::Workspace& workspace)
    : layout_(layout) {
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
  const std::int64_t nodes = level.Above(tree, levels_, layout.batches).first;
  totals_ = workspace.Reserve<char>(nodes * layout.width * math::kMaxSegmentTotalBytes);
  owners_ = workspace.Reserve<std::int64_t>(nodes);
  sizes_ = workspace.Reserve<std::int64_t>(nodes);
}

void SegmentReducer::Run(const core::Context& context,
                         const base::SegmentLayout::Data& data) const {
  if (layout_.batches * layout_.count == 0) return;
  Tree tree{leaf_shift_, levels_, nullptr, nullptr, nullptr};
  if (levels_ > 0)
    tree = {leaf_shift_, levels_, totals_.In(context), owners_.In(context), sizes_.In(context)};
  const FaultSink faults = SinkFor(context);
  const std::size_t element_size = ElementSize(layout_.dtype);
  const int pack = PackSize(element_size);
  const bool has_packs =
      layout_.column_stride == 1 &&
      (layout_.width | layout_.row_stride | layout_.batch_stride) % pack == 0 &&
      (reinterpret_cast<std::uintptr_t>(data.table) | reinterpret_cast<std::uintptr_t>(data.out)) %
              (pack * element_size) ==
          0;

  VisitReducer(layout_, [&]<class T, class Reducer>(T, const Reducer& reducer) {
    // Products are rare, and do without packs.
    constexpr int kPack = std::is_same_v<Reducer, math::SegmentProduct<decltype(math::Widen(T{}))>>
                              ? 1
                              : PackSize(sizeof(T));
    const auto kernel =
        has_packs ? ReduceSegmentsKernel<T, Reducer, kPack> : ReduceSegmentsKernel<T, Reducer, 1>;
    const std::int64_t columns = layout_.width / (has_packs ? kPack : 1);
    const auto launch = [&](int level, Level below, Level own, int column_shift, int row_shift) {
      const std::int64_t tiles =
          std::max<std::int64_t>(math::CeilDiv(columns, 1 << column_shift), 1);
      const Pass pass{level,
                      below,
                      own,
                      column_shift,
                      row_shift,
                      math::Divider<std::uint64_t>(tiles),
                      math::Divider<std::uint64_t>(own.count),
                      layout_.batches * own.count * tiles};
      const std::int64_t blocks =
          math::CeilDiv(pass.groups << (column_shift + row_shift), kStreamingThreads);
      for (std::int64_t first = 0; first < blocks; first += kMaxBlocks) {
        Launch(context, kernel, WithPdl({std::min(blocks - first, kMaxBlocks), kStreamingThreads}),
               layout_, data, reducer, tree, pass, first * kStreamingThreads, faults);
      }
    };
    const Level rows{0, layout_.length};
    Level below = rows;
    for (int level = 1; level <= levels_; ++level) {
      const Level own = below.Above(tree, level - 1, layout_.batches);
      launch(level, below, own, column_shift_, kWarpShift - column_shift_);
      below = own;
    }
    launch(0, rows, {0, layout_.count}, std::min(CeilLog2(columns), kWarpShift - row_shift_),
           row_shift_);
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
