// Lines of a few indices, in one launch and without a workspace. Each thread compares its index
// with all of its line, and the last of those that agree merges them.

#include "gpu/scatter/fragment.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

template <class C>
__global__ void __launch_bounds__(kStreamingThreads)
    MergeFew(const ThreadRange range, const TRIOPS_GRID_CONSTANT Lines lines,
             const TRIOPS_GRID_CONSTANT Cells cells, const math::Divider<std::uint64_t> per_line,
             const Indices indices, const Memory memory, const typename C::Merger merger) {
  const auto length = static_cast<int>(lines.length);
  if (range.JoinsIdle()) return;
  const auto [entry, cell] = cells.count.Divide(range.Own());
  const auto [line, remainder] = per_line.Divide(entry);
  const auto own = static_cast<int>(remainder);
  const auto start = lines.starts(line);
  const auto index_at = [&](int position) {
    return indices.Load(start[ScatterLayout::kIndex] + position * lines.index_step);
  };
  BadIndex bad;
  std::int64_t target = 0;
  if (!indices.Resolve(index_at(own), target, bad)) return indices.Report(bad);
  const auto agrees = [&](int position) { return indices.Wrapped(index_at(position)) == target; };
  int first = own;
  int last = own;
#pragma unroll 4
  for (int position = 0; position < length; ++position) {
    const bool is_same = agrees(position);
    first = is_same && position < first ? position : +first;
    last = is_same ? position : +last;
  }
  if (last != own) return;
  if (merger.replaces()) first = last;

  const auto at = cells.At(cell);
  char* const out = memory.out + start[ScatterLayout::kOut] + at[ScatterLayout::kOut] +
                    target * lines.target_step;
  C merged(merger, cells, cell);
  typename C::Stored self{};
  if (merger.reads_self()) self = merged.Load(out);
  const char* const source =
      memory.source + start[ScatterLayout::kSource] + at[ScatterLayout::kSource];
  const int count = merged.template Take<typename C::Stored>(
      last - first + 1, [&](int i) { return agrees(first + i); },
      [&](int i) { return source + (first + i) * lines.source_step; });
  merged.Store(out, merged.Finish(self, count));
}

}  // namespace

Writer WriteFew(const ScatterLayout& layout) {
  return {[layout, lines = Lines(layout, layout.lines), plan = CellPlan(layout),
           per_line = math::Divider<std::uint64_t>(layout.along.size)](
              const core::Context& context, const ScatterLayout::Data& data) {
    plan.Visit(data, [&]<class C>(std::type_identity<C>, const Cells& cells, const auto& merger) {
      LaunchEach(context, MergeFew<C>,
                 EntriesOf(layout) * static_cast<std::int64_t>(cells.count.divisor()), lines, cells,
                 per_line, IndicesOf(context, layout, data), Memory(data), merger);
    });
  }};
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
