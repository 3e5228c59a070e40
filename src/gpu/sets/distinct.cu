// The distinct elements, by a counting sort where their keys lie in a narrow range.
// 1. `PrepareTable` takes the bounds of the keys, chooses between the table and a radix sort, and
//    clears an entry for each key in the range.
// 2. The histogram engine counts the keys, and a `HeadRanker` ranks the entries that are not 0.
// 3. `WriteTableGroups` writes those keys and counts, and replaces each count by its rank.
// 4. `LookUpGroups` reads each element's group from the table.
//
// Otherwise the elements are sorted and run-length encoded. The choice is made on the device, and
// the kernels of the other method return at once. A call that waits does not launch a needless
// sort, and integers of one or two bytes always fit a table, so they plan none.

#include <functional>

#include "core/dispatch/small_call.h"
#include "gpu/mask/true_list.cuh"
#include "gpu/runtime/device_info.h"
#include "gpu/runtime/host_count.h"
#include "gpu/sets/chunk.cuh"
#include "gpu/sets/groupers.h"
#include "gpu/sort/algorithms.h"
#include "ops/sort/sort_op.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace sets {
namespace {

constexpr int kLookUpUnroll = 4;

// `host_entries` may be null.
__global__ void __launch_bounds__(kThreads)
    PrepareTable(const ChunkBounds chunks, const std::int64_t count, const std::int64_t max_entries,
                 KeyWindow* window, std::uint64_t* to_sort, std::int64_t* host_entries, void* table,
                 const std::size_t entry_bytes) {
  GridDependencySync();
  const math::KeyBounds bounds = MergeBounds(chunks);
  const std::uint64_t entries = bounds.TableSize(static_cast<std::uint64_t>(max_entries));
  const std::uint64_t thread = std::uint64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (thread == 0) {
    *window = {bounds.lowest, entries};
    *to_sort = entries == 0 ? static_cast<std::uint64_t>(count) : 0;
    if (host_entries != nullptr) *host_entries = static_cast<std::int64_t>(entries);
  }
  for (std::uint64_t pack = thread; pack * kPackBytes < entries * entry_bytes;
       pack += gridDim.x * kThreads)
    StoreVector(static_cast<uint4*>(table) + pack, uint4{0, 0, 0, 0});
}

template <class Word>
__global__ void __launch_bounds__(kThreads)
    WriteTableGroups(TableEntry<Word>* table, const KeyWindow* window, const Heads heads,
                     const math::Order<Word> order, const base::GroupOutputs out) {
  constexpr unsigned kUnroll = 4;
  GridDependencySync();
  const KeyWindow keys = *window;
  if (std::uint64_t{blockIdx.x} * kTileFlags >= keys.bins) return;
  const TrueList list(heads, INT64_MAX);
  for (unsigned first = threadIdx.x; first < list.size(); first += kUnroll * kThreads) {
    TableEntry<Word> counts[kUnroll] = {};
#pragma unroll
    for (unsigned u = 0; u < kUnroll; ++u) {
      const unsigned i = first + u * kThreads;
      if (out.counts != nullptr && i < list.size())
        counts[u] = table[list.Position<std::uint64_t>(i)];
    }
#pragma unroll
    for (unsigned u = 0; u < kUnroll; ++u) {
      const unsigned i = first + u * kThreads;
      if (i >= list.size()) continue;
      const auto entry = list.Position<std::uint64_t>(i);
      const std::int64_t group = list.Rank(i);
      if (out.inverse != nullptr || out.firsts != nullptr)
        table[entry] = static_cast<TableEntry<Word>>(group);
      if (group >= out.capacity) continue;
      if (out.values != nullptr) {
        static_cast<Word*>(out.values)[group * out.values_stride] =
            order.Bits(static_cast<Word>(keys.lowest + entry));
      }
      if (out.counts != nullptr)
        out.counts[group * out.counts_stride] = static_cast<std::int64_t>(counts[u]);
      if (out.firsts != nullptr) out.firsts[group] = INT64_MAX;
    }
  }
}

// For the `count` elements from `begin` on.
template <class Word>
__global__ void __launch_bounds__(kThreads)
    LookUpGroups(const Word* input, const std::int64_t begin, const std::int64_t count,
                 const WideOrder<Word> order, const TableEntry<Word>* table,
                 const KeyWindow* window, const base::GroupOutputs out) {
  GridDependencySync();
  const KeyWindow keys = *window;
  if (keys.bins == 0) return;
  ForEachTile<kLookUpUnroll>(count, [&](std::int64_t first) {
    Word elements[kLookUpUnroll];
    std::uint32_t groups[kLookUpUnroll];
#pragma unroll
    for (int u = 0; u < kLookUpUnroll; ++u)
      elements[u] = LoadStreaming(input + begin + std::min(first + u * kThreads, count - 1));
#pragma unroll
    for (int u = 0; u < kLookUpUnroll; ++u)
      groups[u] = static_cast<std::uint32_t>(table[order.Key(elements[u]) - keys.lowest]);
#pragma unroll
    for (int u = 0; u < kLookUpUnroll; ++u) {
      if (first + u * kThreads >= count) continue;
      const std::int64_t i = begin + first + u * kThreads;
      if (out.inverse != nullptr) StoreStreaming(out.inverse + i, std::int64_t{groups[u]});
      if (out.firsts == nullptr || groups[u] >= out.capacity) continue;
      // These two tests keep the elements of one group from queueing at its atomic.
      if (i > 0 && input[i - 1] == elements[u]) continue;
      if (out.firsts[groups[u]] < i) continue;
      atomicMin(reinterpret_cast<Atomic64*>(out.firsts + groups[u]), static_cast<Atomic64>(i));
    }
  });
}

bool IsLong(std::int64_t count) {
  return count > kMaxBitonicLength && !core::IsSmallCall(count, kTableWeight);
}

// Whether the sort can be left to the device to skip, and can leave out the positions.
bool UsesOnesweep(std::int64_t count) { return IsLong(count) && OnesweepCountsFit32Bits(count); }

// A table cannot keep NaNs apart, or the bits of -0.0 or of a bool, but it holds any narrow
// integers.
bool AlwaysUsesTable(DataType dtype, std::int64_t count) {
  return IsInteger(dtype) && ElementSize(dtype) <= 2 && IsLong(count);
}

bool MayUseTable(DataType dtype, std::int64_t count) {
  // The keys of wide floats are almost never close together.
  return !(IsFloatingPoint(dtype) && ElementSize(dtype) > 2) && UsesOnesweep(count);
}

}  // namespace
}  // namespace sets

Distinct::Distinct(DataType dtype, std::int64_t count, core::Workspace& workspace)
    : dtype_(dtype), count_(count) {
  const auto width = static_cast<std::int64_t>(ElementSize(dtype));
  const bool needs_sort = !sets::AlwaysUsesTable(dtype, count);
  const bool has_table = !needs_sort || sets::MayUseTable(dtype, count);
  if (has_table) {
    window_ = workspace.Reserve<sets::KeyWindow>(1);
    to_sort_ = workspace.Reserve<std::uint64_t>(1);
  }
  const auto plan_table = [&] {
    if (!has_table) return;
    max_entries_ = width <= 2 ? std::int64_t{1} << 8 * width : sets::MaxTableEntries(count);
    clearing_blocks_ = std::min<std::int64_t>(math::CeilDiv(max_entries_, kTileFlags),
                                              2 * DeviceInfo::Current().multiprocessors);
    histogram_.emplace(dtype, count, workspace);
    const DataType table_type = sets::TableTypeFor(ElementSize(dtype));
    table_ = workspace.Reserve<char>(
        max_entries_ * static_cast<std::int64_t>(ElementSize(table_type)) + kPackBytes);
    ranker_.emplace(sets::HeadRanker::Rule::kNonzero, table_type, max_entries_, workspace);
  };
  const auto plan_sort = [&] {
    if (count < 2) return;
    const Tensor keys(nullptr, {static_cast<Tensor::Size>(count)}, dtype);
    const Tensor indices(nullptr, keys.shape(), DataType::kInt64);
    const SortProblem problem = lowering::SortProblemOf(keys, 0, &keys, &indices);
    may_omit_positions_ = sets::UsesOnesweep(count);
    if (may_omit_positions_) {
      sort_ = PlanOnesweep(problem, workspace, has_table ? std::optional(to_sort_) : std::nullopt);
    } else {
      sort_ = std::bind_front(&Sorter::Run, Sorter(problem, workspace));
    }
  };
  workspace.Share(plan_table, [&] {
    if (!needs_sort) return;
    sorted_ = workspace.Reserve<char>(count * width);
    positions_ = workspace.Reserve<std::int64_t>(count);
    workspace.Share(plan_sort,
                    [&] { encoder_.emplace(base::RunInput::kElements, dtype, count, workspace); });
  });
}

void Distinct::Run(const core::Context& context, const void* input,
                   const base::GroupSink& sink) const {
  if (histogram_ && TryTable(context, input, sink)) return;
  if (!sort_) return encoder_->Run(context, input, nullptr, sink);
  std::int64_t* const positions =
      may_omit_positions_ && !sink.needs_positions ? nullptr : positions_.In(context);
  sort_(context, {input, sorted_.In(context), positions});
  encoder_->Run(context, sorted_.In(context), positions, sink,
                histogram_ && sink.check ? to_sort_.In(context) : nullptr);
}

bool Distinct::TryTable(const core::Context& context, const void* input,
                        const base::GroupSink& sink) const {
  std::optional<HostCount> host_entries, groups;
  if (!sink.check) {
    host_entries.emplace(context);
    groups.emplace(context);
  }
  sets::KeyWindow* const window = window_.In(context);
  void* const table = table_.In(context);
  Launch(context, sets::PrepareTable, WithPdl({clearing_blocks_}),
         histogram_->BoundChunks(context, input), count_, max_entries_, window,
         to_sort_.In(context), host_entries ? host_entries->address() : nullptr, table,
         ElementSize(sets::TableTypeFor(ElementSize(dtype_))));
  histogram_->CountWindow(context, input, window, table);
  const sets::Heads heads =
      ranker_->Rank(context, table, &window->bins,
                    sink.check ? *sink.check : base::CountCheck::Store(1, groups->address()));
  const std::int64_t entries = host_entries ? host_entries->Wait() : max_entries_;
  if (entries == 0) return false;

  const base::GroupOutputs out = sink.outputs(groups ? *groups->address() : 0);
  math::VisitWord(ElementSize(dtype_), [&]<class Word>(Word) {
    auto* const typed = static_cast<sets::TableEntry<Word>*>(table);
    Launch(context, sets::WriteTableGroups<Word>, WithPdl({math::CeilDiv(entries, kTileFlags)}),
           typed, window, heads, {dtype_, false}, out);
    if (out.inverse == nullptr && out.firsts == nullptr) return;
    const auto look_up = [&](std::int64_t begin, std::int64_t end) {
      Launch(context, sets::LookUpGroups<Word>, WithPdl(TileGrid(end - begin, sets::kLookUpUnroll)),
             static_cast<const Word*>(input), begin, end - begin, {dtype_, false}, typed, window,
             out);
    };
    const std::int64_t leading =
        out.firsts != nullptr ? std::min(count_, sets::kLeadingElements) : 0;
    look_up(0, leading);
    look_up(leading, count_);
  });
  return !sink.check || !sort_;
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
