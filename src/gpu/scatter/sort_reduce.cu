// Scatter by sort and segmented reduction. It takes any operation and layout, and is chosen for
// wide rows, and whenever no other method fits.
//
// 1. The indices become keys, and each segment is sorted stably. An entry is a key with its
//    position, and the entries of one destination form a run.
// 2. With a dense index, a table gets the run of each destination.
// 3. Each aligned group of 64 entries within one run is reduced to a node, and so are aligned
//    groups of 64 nodes, one launch for each level. So no thread reads a long run alone, and a sum
//    is about as accurate as a pairwise one. Small calls have groups of 16.
// 4. A thread for each fragment (fragment.cuh) of each destination reduces its run, as a few
//    entries and nodes from each level, or copies `input` if it has none. Without the table there
//    is a thread for each entry, and only those at the start of a run work.

#include <cstdlib>
#include <optional>

#include "gpu/scatter/fragment.cuh"
#include "gpu/scatter/sorted_indices.cuh"
#include "gpu/sort/algorithms.h"
#include "gpu/sort/sorter.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter {
namespace {

// What one launch of `ScatterReduceRuns` computes. An item is a node of `level`, or at level 0 a
// destination or an entry. It has a thread for each fragment.
struct Items {
  math::Divider<std::uint64_t> per_segment;
  math::Divider<std::uint64_t> count;
  bool are_innermost;  // Whether neighbouring threads take neighbouring items, not fragments.
  int level;
};

// The entries of a segment that an item reduces. The range is empty if it has nothing to do.
struct Run {
  std::int64_t key;
  std::int64_t begin;
  std::int64_t end;
};

__device__ Run FindRun(const SortedIndices& sorted, int level, std::int64_t segment,
                       std::int64_t length, std::int64_t item) {
  if (level == 0 && sorted.runs != nullptr) {
    const RunBounds run = sorted.runs[segment * sorted.bad_key + item];
    return {item, run.begin, run.end};
  }
  const auto key_at = [&](std::int64_t position) {
    return sorted.keys[segment * length + position];
  };
  const std::int64_t begin = item << (level * sorted.fan_in_bits);
  std::int64_t end = (item + 1) << (level * sorted.fan_in_bits);
  const std::int64_t key = key_at(begin);
  // A node is needed if all its entries have one key, and an entry if it begins a run.
  const bool is_wanted =
      level > 0 ? key_at(end - 1) == key : begin == 0 || key_at(begin - 1) != key;
  if (!is_wanted || key == sorted.bad_key) return {};
  // An entry finds the end of its run by exponential search.
  for (std::int64_t step = level > 0 ? 0 : 1; step > 0;) {
    const bool is_within = end + step <= length && key_at(end + step - 1) == key;
    end += is_within ? +step : 0;
    step = is_within ? 2 * step : step / 2;
  }
  return {key, begin, end};
}

// `run` is a range of one level. This calls `visit(first, count)` for its parts before and after
// its aligned groups of 2^bits, and leaves those groups in `run`, as a range of the next level. On
// the top level it visits the whole range.
template <class Visit>
__device__ __forceinline__ void VisitUnalignedEnds(Run& run, int bits, bool is_top,
                                                   const Visit& visit) {
  const std::int64_t up = (run.begin + (1 << bits) - 1) >> bits;
  const std::int64_t down = run.end >> bits;
  const bool has_groups = !is_top && up < down;
  std::int64_t first = run.begin;
  auto count = static_cast<int>((has_groups ? up << bits : +run.end) - first);
  auto later = static_cast<int>(has_groups ? run.end - (down << bits) : 0);
  run.begin = up;
  run.end = has_groups ? +down : 0;
#pragma unroll 1
  do {
    visit(first, count);
    first = run.end << bits;
    count = later;
    later = 0;
  } while (count > 0);
}

// The kernel's loads depend on one another, so it needs occupancy more than it needs registers.
template <class F>
constexpr int kMinBlocksPerSm = (sizeof(typename F::Totals) <= 32 ? 2 : 1) * (kResidentBlocks - 1);

// Phases 3 and 4.
template <class F>
__global__ void __launch_bounds__(kStreamingThreads, kMinBlocksPerSm<F>)
    ScatterReduceRuns(const ThreadRange range, const TRIOPS_GRID_CONSTANT Segments segments,
                      const TRIOPS_GRID_CONSTANT FragmentLayout fragments, const Items items,
                      const SortedIndices sorted, const Pointers pointers,
                      const typename F::Reducer reducer) {
  using Totals = typename F::Totals;
  if (range.SyncAndTestIdle() || IsStopped(sorted.proceed)) return;
  const auto [outer, inner] = items.are_innermost ? items.count.Divide(range.ThreadId())
                                                  : fragments.count.Divide(range.ThreadId());
  const std::uint64_t fragment = items.are_innermost ? +outer : +inner;
  const auto [segment, item] = items.per_segment.Divide(items.are_innermost ? +inner : +outer);
  const auto start = segments.starts(segment);
  const auto at = fragments.At(fragment);
  std::int64_t out = start[kOut] + at[kOut] - sorted.origin;
  // Out of place there is a table of runs, so `item` is the destination. The load of `input` then
  // need not wait for the run.
  const bool is_final = items.level == 0;
  const bool copies = is_final && pointers.is_out_of_place();
  F accumulator(reducer, fragments, at);
  typename F::Stored self{};
  if (copies && pointers.input != nullptr)
    self = accumulator.Load(pointers.input + out +
                            static_cast<std::int64_t>(item) * segments.dest_step);
  Run run = FindRun(sorted, items.level, segment, segments.length, item);
  const std::int64_t count = run.end - run.begin;
  out += run.key * segments.dest_step;
  if (count == 0) return copies ? accumulator.Store(pointers.out + out, self) : void();
  if (is_final && !copies && reducer.reads_self()) self = accumulator.Load(pointers.out + out);
  if (reducer.replaces()) run.begin = run.end - 1;

  // Reduce the entries at both ends of the run, and then the nodes of each level in between.
  const int top = is_final ? +sorted.levels : items.level - 1;
  const char* const source = pointers.source + start[kSource] + at[kSource];
  VisitUnalignedEnds(run, sorted.fan_in_bits, top == 0, [&](std::int64_t first, int entries) {
    const IntArray positions = sorted.positions + (segment * segments.length + first);
    accumulator.template Accumulate<typename F::Stored>(
        entries, [](int) { return true; },
        [&](int i) { return source + positions.OfFourOrEight(i) * segments.source_step; });
  });
  const auto node_bytes = static_cast<std::int64_t>(fragments.count.divisor() * sizeof(Totals));
  char* nodes = sorted.nodes + fragment * sizeof(Totals);
  for (int level = 1; run.begin < run.end; ++level) {
    const std::int64_t segment_bytes =
        (segments.length >> (level * sorted.fan_in_bits)) * node_bytes;
    VisitUnalignedEnds(run, sorted.fan_in_bits, level == top, [&](std::int64_t first, int groups) {
      const char* const node = nodes + segment * segment_bytes + first * node_bytes;
      accumulator.template Accumulate<Totals>(
          groups, [](int) { return true; }, [&](int i) { return node + i * node_bytes; });
    });
    nodes += segments.count * segment_bytes;
  }
  if (is_final) return accumulator.Store(pointers.out + out, accumulator.Finish(self, count));
  *reinterpret_cast<Totals*>(nodes + (segment * items.per_segment.divisor() + item) * node_bytes) =
      accumulator.totals();
}

class SortReduce {
 public:
  SortReduce(const ScatterLayout& layout, Proceed proceed, core::Workspace& workspace)
      : layout_(layout),
        proceed_(proceed),
        segments_(layout, layout.segments),
        fragments_(layout),
        per_segment_(layout.positions.size),
        key_count_(layout.destinations.count()) {
    if (layout.destinations.rank() > 1) UseOffsetKeys();
    const DataType key_type = key_count_ <= UINT16_MAX       ? DataType::kUInt16
                              : core::Fits32Bits(key_count_) ? DataType::kUInt32
                                                             : DataType::kUInt64;
    const DataType position_type =
        core::Fits32Bits(segments_.length) ? DataType::kInt32 : DataType::kInt64;
    key_size_ = ElementSize(key_type);
    position_size_ = ElementSize(position_type);
    const std::int64_t entries = NumIndices(layout);
    keys_ = workspace.Reserve<char>(entries * static_cast<std::int64_t>(key_size_));
    positions_ = workspace.Reserve<char>(entries * static_cast<std::int64_t>(position_size_));
    has_run_table_ = !offset_keys_ && IsDense(layout) && position_size_ == 4 && key_size_ <= 4;
    if (has_run_table_) runs_ = workspace.Reserve<RunBounds>(NumDestinations(layout));
    // Levels are added until the top one is no longer than the two ends of a run can be.
    std::int64_t nodes = 0;
    while (layout.merge != Merge::kReplace && NodesOf(levels_) > 2 << fan_in_bits_)
      nodes += NodesOf(++levels_);
    const std::int64_t total_size =
        VisitReducer(layout, 1, []<class R>(const R&) { return sizeof(typename R::Total); });
    const std::int64_t node_bytes = fragments_.padded_slice_size() * total_size;
    const Tensor rows(
        nullptr,
        {static_cast<std::size_t>(segments_.count), static_cast<std::size_t>(segments_.length)},
        key_type);
    const base::SortProblem sort{base::RowLayout::Of(rows, 1, {&rows, &rows}), key_type,
                                 position_type};
    workspace.Share(
        [&] {
          unsorted_ = workspace.Reserve<char>(entries * static_cast<std::int64_t>(key_size_));
          if (proceed.flag) {
            sort_ = PlanOnesweep(sort, workspace, proceed.flag);
          } else {
            sort_ = [sorter = Sorter(sort, workspace)](const core::Context& context,
                                                       const base::SortProblem::Data& data) {
              sorter.Run(context, data);
            };
          }
        },
        [&] { nodes_ = workspace.Reserve<char>(nodes * segments_.count * node_bytes); });
  }

  bool has_run_table() const { return has_run_table_; }

  void operator()(const core::Context& context, const ScatterLayout::Data& data) const {
    const SortedIndices sorted{{keys_.In(context), key_size_},
                               {positions_.In(context), position_size_},
                               has_run_table_ ? runs_.In(context) : nullptr,
                               key_count_,
                               origin_,
                               nodes_.In(context),
                               levels_,
                               fan_in_bits_,
                               proceed_.In(context)};
    const IntArray unsorted{unsorted_.In(context), key_size_};
    const Indices indices = IndicesOf(context, layout_, data);
    const std::int64_t entries = NumIndices(layout_);
    const auto make_keys = [&]<class KeyOf>(const KeyOf& key_of) {
      LaunchThreads(context, ScatterMakeSortKeys<KeyOf>, ThreadsFor(entries), segments_,
                    per_segment_, indices, unsorted, sorted, key_of);
    };
    offset_keys_ ? make_keys(*offset_keys_) : make_keys(KeyByNumber{});
    sort_(context, {unsorted.data, sorted.keys.data, sorted.positions.data});
    if (has_run_table_)
      LaunchThreads(
          context,
          key_size_ == 2 ? &ScatterFindRuns<std::uint16_t> : &ScatterFindRuns<std::uint32_t>,
          ThreadsFor(entries), entries, per_segment_, sorted);
    const bool dests_are_innermost = std::abs(layout_.destinations.inner().strides[0]) <
                                     std::abs(layout_.slice.inner().strides[kOut]);
    fragments_.Visit(data, [&]<class F>(std::type_identity<F>, const FragmentLayout& fragments,
                                        const auto& reducer) {
      const auto reduce_level = [&](int level, std::int64_t per_segment) {
        const std::int64_t count = segments_.count * per_segment;
        const Items items{math::Divider<std::uint64_t>(per_segment),
                          math::Divider<std::uint64_t>(count), dests_are_innermost, level};
        LaunchThreads(context, ScatterReduceRuns<F>,
                      count * static_cast<std::int64_t>(fragments.count.divisor()), segments_,
                      fragments, items, sorted, Pointers(data), reducer);
      };
      for (int level = 1; level <= levels_; ++level) reduce_level(level, NodesOf(level));
      reduce_level(0, has_run_table_ ? key_count_ : segments_.length);
    });
  }

 private:
  std::int64_t NodesOf(int level) const { return segments_.length >> (level * fan_in_bits_); }

  void UseOffsetKeys() {
    std::int64_t lowest = 0;
    for (const core::Axis& axis : layout_.destinations.axes())
      lowest += std::min<std::int64_t>(axis.strides[0], 0) * (axis.size - 1);
    offset_keys_ = {OffsetCalculator<Index64, 1>(layout_.destinations), lowest};
    key_count_ = layout_.destinations.Span() + 1;
    segments_.dest_step = layout_.element_size();
    origin_ = -lowest * segments_.dest_step;
  }

  ScatterLayout layout_;
  Proceed proceed_;
  Segments segments_;
  FragmentPlan fragments_;
  math::Divider<std::uint64_t> per_segment_;
  std::optional<KeyByOffset> offset_keys_;
  std::int64_t key_count_;
  std::int64_t origin_ = 0;
  std::size_t key_size_;
  std::size_t position_size_;
  bool has_run_table_;
  int levels_ = 0;
  int fan_in_bits_ = core::IsSmallCall(layout_.count()) ? kSmallFanInBits : kFanInBits;
  SortMethod sort_;
  core::Workspace::Part<char> unsorted_, keys_, positions_, nodes_;
  core::Workspace::Part<RunBounds> runs_;
};

}  // namespace

Method PlanSortReduce(const ScatterLayout& layout, Proceed proceed, core::Workspace& workspace) {
  // Only Onesweep can be stopped, and it needs a long row.
  if (layout.segments.count() > 1 || layout.positions.size <= kMaxOneBlockLength) proceed = {};
  const SortReduce method(layout, proceed, workspace);
  return {.run = method,
          .visits_all_destinations = method.has_run_table(),
          .takes_null_input = method.has_run_table(),
          .can_be_stopped = proceed.flag.has_value()};
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter
