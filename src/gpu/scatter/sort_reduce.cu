// Any write by index. A stable sort of each line's indices makes a run of those that meet, and the
// thread that owns a cell of a target then reads its run. Where the targets are dense a table gives
// each its run, so that the same pass copies `input`; otherwise the first entry of a run serves it.
//
// No thread reads a long run alone. Every aligned group of 64 entries that lies within one run is
// summed beforehand, and so are groups of those groups. A run is then a few nodes from each level
// of that tree, which also makes the sum as accurate as a pairwise one.

#include <cstdlib>
#include <optional>

#include "gpu/scatter/fragment.cuh"
#include "gpu/sort/methods.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr int kFanBits = 6;
constexpr std::int64_t kFan = 1 << kFanBits;

// The top level has at most this many nodes.
constexpr std::int64_t kMaxLoose = 128;

// Unsigned integers whose width is known at run time.
struct Numbers {
  __device__ Numbers operator+(std::uint64_t i) const {
    return {static_cast<char*>(data) + i * size, size};
  }
  __device__ std::int64_t operator[](std::int64_t i) const {
    return size == 2 ? static_cast<const std::uint16_t*>(data)[i] : OfFourOrEight(i);
  }
  __device__ std::int64_t OfFourOrEight(std::int64_t i) const {
    return size == 4 ? static_cast<const std::uint32_t*>(data)[i]
                     : static_cast<const std::int64_t*>(data)[i];
  }

  void* data;
  std::size_t size;
};

struct alignas(8) Span {
  std::uint32_t begin;
  std::uint32_t end;
};

// The sorted lines of one call.
struct Sorted {
  Numbers keys;
  Numbers positions;
  Span* runs;            // One for each target, or null.
  std::int64_t bad_key;  // One past the last target.
  std::int64_t origin;   // The bytes from the target with key 0 to the start of its line.
  char* nodes;           // The tree's levels from 1 up, each by line, node and cell.
  int levels;
};

// What the threads of a launch are given to: the cells of `per_line` items on each line.
struct Items {
  math::Divider<std::uint64_t> per_line;
  math::Divider<std::uint64_t> count;
  bool are_innermost;  // Whether neighbouring threads take neighbouring items, and not cells.
  int level;           // Of the nodes that they are; at 0 they are targets or entries.
};

// A key is the number of a target. Where the targets lie along several axes, it is the offset from
// the lowest of them.
struct ByNumber {
  __device__ std::int64_t operator()(std::int64_t target) const { return target; }
};

struct ByOffset {
  __device__ std::int64_t operator()(std::int64_t target) const {
    return offsets(target)[0] - lowest;
  }

  OffsetCalculator<Index64, 1> offsets;
  std::int64_t lowest;
};

// A thread of the next two kernels takes this many entries.
constexpr int kEntries = 8;

std::int64_t ThreadsFor(std::int64_t entries) {
  return math::CeilDiv(entries, kEntries * kStreamingThreads) * kStreamingThreads;
}

// Beyond the end, it is the last one again.
__device__ std::uint64_t EntryOf(const ThreadRange& range, int u, std::uint64_t entries) {
  return std::min((range.Own() - threadIdx.x) * kEntries + u * kStreamingThreads + threadIdx.x,
                  entries - 1);
}

// The line of an entry, and its position there. Most often there is one line.
__device__ auto Locate(const math::Divider<std::uint64_t>& per_line, std::uint64_t entry,
                       std::uint64_t entries) {
  return entries == per_line.divisor() ? math::Divider<std::uint64_t>::Result{0, entry}
                                       : per_line.Divide(entry);
}

// It also clears the table of runs.
template <class Rule>
__global__ void __launch_bounds__(kStreamingThreads)
    MakeKeys(const ThreadRange range, const TRIOPS_GRID_CONSTANT Lines lines,
             const math::Divider<std::uint64_t> per_line, const Indices indices, const Numbers keys,
             const Sorted sorted, const TRIOPS_GRID_CONSTANT Rule key_of) {
  GridDependencySync();
  const std::uint64_t entries = lines.count * lines.length;
  std::uint64_t loaded[kEntries];
#pragma unroll
  for (int u = 0; u < kEntries; ++u) {
    const auto [line, position] = Locate(per_line, EntryOf(range, u, entries), entries);
    loaded[u] = indices.Load((lines.count == 1 ? 0 : lines.starts(line)[ScatterLayout::kIndex]) +
                             static_cast<std::int64_t>(position) * lines.index_step);
  }
  const std::uint64_t targets = sorted.runs != nullptr ? lines.count * sorted.bad_key : 0;
#pragma unroll 1
  for (std::uint64_t target = range.Own(); target < targets; target += range.end)
    sorted.runs[target] = {};
  BadIndex bad;
#pragma unroll
  for (int u = 0; u < kEntries; ++u) {
    std::int64_t target = 0;
    const std::int64_t key =
        indices.Resolve(loaded[u], target, bad) ? key_of(target) : +sorted.bad_key;
    math::VisitWord(keys.size, [&]<class Word>(Word) {
      static_cast<Word*>(keys.data)[EntryOf(range, u, entries)] = static_cast<Word>(key);
    });
  }
  indices.Report(bad);
}

// Where the key changes, one run ends and another begins.
template <class Key>
__global__ void __launch_bounds__(kStreamingThreads)
    ListRuns(const ThreadRange range, const std::uint64_t entries,
             const math::Divider<std::uint64_t> per_line, const Sorted sorted) {
  GridDependencySync();
  const auto* const keys = static_cast<const Key*>(sorted.keys.data);
  Key own[kEntries];
  Key next[kEntries];
#pragma unroll
  for (int u = 0; u < kEntries; ++u) {
    own[u] = keys[EntryOf(range, u, entries)];
    next[u] = keys[std::min(EntryOf(range, u, entries) + 1, entries - 1)];
  }
  const auto bad_key = static_cast<Key>(sorted.bad_key);
#pragma unroll
  for (int u = 0; u < kEntries; ++u) {
    const auto [line, position] = Locate(per_line, EntryOf(range, u, entries), entries);
    const auto end = static_cast<std::uint32_t>(position + 1);
    const bool is_last = end == per_line.divisor();
    if (own[u] == next[u] && !is_last) continue;
    Span* const runs = sorted.runs + line * bad_key;
    if (own[u] != bad_key) runs[own[u]].end = end;
    if (next[u] != bad_key && !is_last) runs[next[u]].begin = end;
  }
}

// The entries of a line that an item stands for. There are none if it has nothing to merge.
struct Run {
  std::int64_t key;
  std::int64_t begin;
  std::int64_t end;
};

__device__ Run FindRun(const Sorted& sorted, int level, std::int64_t line, std::int64_t length,
                       std::int64_t item) {
  if (level == 0 && sorted.runs != nullptr) {
    const Span run = sorted.runs[line * sorted.bad_key + item];
    return {item, run.begin, run.end};
  }
  const auto key_at = [&](std::int64_t position) { return sorted.keys[line * length + position]; };
  const std::int64_t begin = item << (level * kFanBits);
  std::int64_t end = (item + 1) << (level * kFanBits);
  const std::int64_t key = key_at(begin);
  const bool is_wanted =
      level > 0 ? key_at(end - 1) == key : begin == 0 || key_at(begin - 1) != key;
  if (!is_wanted || key == sorted.bad_key) return {};
  // Gallops to the end of the run.
  for (std::int64_t step = level > 0 ? 0 : 1; step > 0;) {
    const bool is_within = end + step <= length && key_at(end + step - 1) == key;
    end += is_within ? +step : 0;
    step = is_within ? 2 * step : step / 2;
  }
  return {key, begin, end};
}

// Calls `take(first, count)` for what lies before and after the whole groups of a run, or of its
// nodes on some level, and leaves those groups in `run`. On the top level it takes all.
template <class Take>
__device__ __forceinline__ void TakeFringes(Run& run, bool is_top, const Take& take) {
  const std::int64_t up = (run.begin + kFan - 1) >> kFanBits;
  const std::int64_t down = run.end >> kFanBits;
  const bool has_groups = !is_top && up < down;
  std::int64_t first = run.begin;
  auto count = static_cast<int>((has_groups ? up * kFan : +run.end) - first);
  auto later = static_cast<int>(has_groups ? run.end % kFan : 0);
  run.begin = up;
  run.end = has_groups ? +down : 0;
#pragma unroll 1
  do {
    take(first, count);
    first = run.end * kFan;
    count = later;
    later = 0;
  } while (count > 0);
}

// Its loads wait for one another, so it needs many threads more than it needs registers.
template <class C>
constexpr int kMergingBlocks = (sizeof(typename C::Totals) <= 32 ? 2 : 1) * (kResidentBlocks - 1);

template <class C>
__global__ void __launch_bounds__(kStreamingThreads, kMergingBlocks<C>)
    MergeRuns(const ThreadRange range, const TRIOPS_GRID_CONSTANT Lines lines,
              const TRIOPS_GRID_CONSTANT Cells cells, const Items items, const Sorted sorted,
              const Memory memory, const typename C::Merger merger) {
  using Totals = typename C::Totals;
  if (range.JoinsIdle()) return;
  const auto [outer, inner] =
      items.are_innermost ? items.count.Divide(range.Own()) : cells.count.Divide(range.Own());
  const std::uint64_t cell = items.are_innermost ? +outer : +inner;
  const auto [line, item] = items.per_line.Divide(items.are_innermost ? +inner : +outer);
  const auto start = lines.starts(line);
  const auto at = cells.At(cell);
  std::int64_t out = start[ScatterLayout::kOut] + at[ScatterLayout::kOut] - sorted.origin;
  // Only targets are copied, and that load need not wait for the run.
  const bool is_final = items.level == 0;
  const bool copies = is_final && memory.copies();
  C merged(merger, cells, cell);
  typename C::Stored self{};
  if (copies)
    self = merged.Load(memory.input + out + static_cast<std::int64_t>(item) * lines.target_step);
  Run run = FindRun(sorted, items.level, line, lines.length, item);
  const std::int64_t count = run.end - run.begin;
  out += run.key * lines.target_step;
  if (count == 0) return copies ? merged.Store(memory.out + out, self) : void();
  if (is_final && !copies && merger.reads_self()) self = merged.Load(memory.out + out);
  if (merger.replaces()) run.begin = run.end - 1;

  const int top = is_final ? +sorted.levels : items.level - 1;
  const char* const source =
      memory.source + start[ScatterLayout::kSource] + at[ScatterLayout::kSource];
  TakeFringes(run, top == 0, [&](std::int64_t first, int entries) {
    const Numbers positions = sorted.positions + (line * lines.length + first);
    merged.template Take<typename C::Stored>(
        entries, [](int) { return true; },
        [&](int i) { return source + positions.OfFourOrEight(i) * lines.source_step; });
  });
  const auto node_bytes = static_cast<std::int64_t>(cells.count.divisor() * sizeof(Totals));
  char* nodes = sorted.nodes + cell * sizeof(Totals);
  for (int level = 1; run.begin < run.end; ++level) {
    const std::int64_t line_bytes = (lines.length >> (level * kFanBits)) * node_bytes;
    TakeFringes(run, level == top, [&](std::int64_t first, int groups) {
      const char* const node = nodes + line * line_bytes + first * node_bytes;
      merged.template Take<Totals>(
          groups, [](int) { return true; }, [&](int i) { return node + i * node_bytes; });
    });
    nodes += lines.count * line_bytes;
  }
  if (is_final) return merged.Store(memory.out + out, merged.Finish(self, count));
  *reinterpret_cast<Totals*>(nodes + (line * items.per_line.divisor() + item) * node_bytes) =
      merged.totals();
}

class SortedWriter {
 public:
  SortedWriter(const ScatterLayout& layout, core::Workspace& workspace)
      : layout_(layout),
        lines_(layout, layout.lines),
        cells_(layout),
        per_line_(layout.along.size),
        key_count_(layout.axis.count()) {
    if (layout.axis.rank() > 1) KeyByOffset();
    const DataType key_type = key_count_ <= UINT16_MAX       ? DataType::kUInt16
                              : core::Fits32Bits(key_count_) ? DataType::kUInt32
                                                             : DataType::kUInt64;
    const DataType position_type =
        core::Fits32Bits(lines_.length) ? DataType::kInt32 : DataType::kInt64;
    key_size_ = ElementSize(key_type);
    position_size_ = ElementSize(position_type);
    const std::int64_t entries = EntriesOf(layout);
    unsorted_ = workspace.Reserve<char>(entries * static_cast<std::int64_t>(key_size_));
    keys_ = workspace.Reserve<char>(entries * static_cast<std::int64_t>(key_size_));
    positions_ = workspace.Reserve<char>(entries * static_cast<std::int64_t>(position_size_));
    const Tensor rows(
        nullptr, {static_cast<std::size_t>(lines_.count), static_cast<std::size_t>(lines_.length)},
        key_type);
    sort_ = SortRows({base::RowLayout::Of(rows, 1, {&rows, &rows}), key_type, position_type},
                     workspace);

    lists_runs_ = !rule_ && IsDense(layout) && position_size_ == 4 && key_size_ <= 4;
    if (lists_runs_) runs_ = workspace.Reserve<Span>(TargetsOf(layout));
    std::int64_t nodes = 0;
    while (layout.merge != Merge::kReplace && NodesOf(levels_) > kMaxLoose)
      nodes += NodesOf(++levels_);
    const std::int64_t total_size =
        VisitMerger(layout, 1, []<class M>(const M&) { return sizeof(typename M::Total); });
    nodes_ = workspace.Reserve<char>(nodes * lines_.count * cells_.room() * total_size);
  }

  bool lists_runs() const { return lists_runs_; }

  void operator()(const core::Context& context, const ScatterLayout::Data& data) const {
    const Sorted sorted{{keys_.In(context), key_size_},
                        {positions_.In(context), position_size_},
                        lists_runs_ ? runs_.In(context) : nullptr,
                        key_count_,
                        origin_,
                        nodes_.In(context),
                        levels_};
    const Numbers unsorted{unsorted_.In(context), key_size_};
    const Indices indices = IndicesOf(context, layout_, data);
    const std::int64_t entries = EntriesOf(layout_);
    const auto make_keys = [&]<class Rule>(const Rule& rule) {
      LaunchEach(context, MakeKeys<Rule>, ThreadsFor(entries), lines_, per_line_, indices, unsorted,
                 sorted, rule);
    };
    rule_ ? make_keys(*rule_) : make_keys(ByNumber{});
    sort_(context, {unsorted.data, sorted.keys.data, sorted.positions.data});
    if (lists_runs_)
      LaunchEach(context, key_size_ == 2 ? &ListRuns<std::uint16_t> : &ListRuns<std::uint32_t>,
                 ThreadsFor(entries), entries, per_line_, sorted);
    const bool is_across = std::abs(layout_.axis.inner().strides[0]) <
                           std::abs(layout_.slice.inner().strides[ScatterLayout::kOut]);
    cells_.Visit(data, [&]<class C>(std::type_identity<C>, const Cells& cells, const auto& merger) {
      const auto merge = [&](int level, std::int64_t per_line) {
        const std::int64_t count = lines_.count * per_line;
        const Items items{math::Divider<std::uint64_t>(per_line),
                          math::Divider<std::uint64_t>(count), is_across, level};
        LaunchEach(context, MergeRuns<C>, count * static_cast<std::int64_t>(cells.count.divisor()),
                   lines_, cells, items, sorted, Memory(data), merger);
      };
      for (int level = 1; level <= levels_; ++level) merge(level, NodesOf(level));
      merge(0, lists_runs_ ? key_count_ : lines_.length);
    });
  }

 private:
  std::int64_t NodesOf(int level) const { return lines_.length >> (level * kFanBits); }

  void KeyByOffset() {
    std::int64_t lowest = 0;
    for (const core::Axis& axis : layout_.axis.axes())
      lowest += std::min<std::int64_t>(axis.strides[0], 0) * (axis.size - 1);
    rule_ = {OffsetCalculator<Index64, 1>(layout_.axis), lowest};
    key_count_ = layout_.axis.Span() + 1;
    lines_.target_step = static_cast<std::int64_t>(ElementSize(layout_.dtype));
    origin_ = -lowest * lines_.target_step;
  }

  ScatterLayout layout_;
  Lines lines_;
  CellPlan cells_;
  math::Divider<std::uint64_t> per_line_;
  std::optional<ByOffset> rule_;
  std::int64_t key_count_;
  std::int64_t origin_ = 0;
  std::size_t key_size_;
  std::size_t position_size_;
  bool lists_runs_;
  int levels_ = 0;
  Method sort_;
  core::Workspace::Part<char> unsorted_, keys_, positions_, nodes_;
  core::Workspace::Part<Span> runs_;
};

}  // namespace

Writer WriteSorted(const ScatterLayout& layout, core::Workspace& workspace) {
  const SortedWriter writer(layout, workspace);
  return {writer, writer.lists_runs()};
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
