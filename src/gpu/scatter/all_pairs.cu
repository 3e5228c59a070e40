// All-pairs scatter, for any operation on short segments, in one launch without a workspace.
//
// There is a thread for each fragment (fragment.cuh) of each position. Those of one position share
// the comparisons of its index with all others of the segment. Of the positions that share a
// destination, only the last goes on: it reduces their source elements in order, and writes the
// result. The work is quadratic in the length of a segment, so longer ones come here only in small
// calls with a sparse index.

#include "gpu/scatter/fragment.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter {
namespace {

constexpr int kIndicesInFlight = 4;

template <class F>
__global__ void __launch_bounds__(kStreamingThreads)
    ScatterAllPairs(const ThreadRange range, const TRIOPS_GRID_CONSTANT Segments segments,
                    const TRIOPS_GRID_CONSTANT FragmentLayout fragments,
                    const math::Divider<std::uint64_t> per_segment, const Indices indices,
                    const Pointers pointers, const typename F::Reducer reducer) {
  const auto length = static_cast<int>(segments.length);
  // An idle thread stays for the shuffles.
  const bool is_idle = range.SyncAndTestIdle();
  const auto [entry, fragment] = fragments.count.Divide(is_idle ? 0 : range.ThreadId());
  const auto [segment, remainder] = per_segment.Divide(entry);
  const auto own = static_cast<int>(remainder);
  const auto start = segments.starts(segment);
  const auto index_at = [&](int position) {
    return indices.Load(start[kIndex] + position * segments.index_step);
  };
  const std::uint64_t own_index = index_at(own);

  // Find the first and the last position that have this destination. The lanes that share the work
  // are as many as the highest power of two that divides the number of fragments and the warp.
  const unsigned both = static_cast<unsigned>(fragments.count.divisor()) | WarpSize();
  const auto sharers = static_cast<int>(both & (0 - both));
  int first = own;
  int last = own;
#pragma unroll 1
  for (int next = static_cast<int>(threadIdx.x) & (sharers - 1); next < length;
       next += kIndicesInFlight * sharers) {
    const auto position = [&](int u) { return std::min(next + u * sharers, length - 1); };
    std::uint64_t loaded[kIndicesInFlight];
#pragma unroll
    for (int u = 0; u < kIndicesInFlight; ++u) loaded[u] = index_at(position(u));
#pragma unroll
    for (int u = 0; u < kIndicesInFlight; ++u) {
      if (indices.Wrapped(loaded[u]) != indices.Wrapped(own_index)) continue;
      first = std::min(+first, position(u));
      last = std::max(+last, position(u));
    }
  }
  if (Ballot(first != last) != 0) {
#pragma unroll 1
    for (int distance = 1; distance < sharers; distance *= 2) {
      first = std::min(+first, ShuffleXor(first, distance));
      last = std::max(+last, ShuffleXor(last, distance));
    }
  }
  if (is_idle || last != own) return;
  BadIndex bad;
  std::int64_t dest = 0;
  if (!indices.Resolve(own_index, dest, bad)) return indices.Report(bad);
  if (reducer.replaces()) first = last;

  // Reduce the matching positions between them.
  const auto matches = [&](int position) { return indices.Wrapped(index_at(position)) == dest; };
  const auto at = fragments.At(fragment);
  char* const out = pointers.out + start[kOut] + at[kOut] + dest * segments.dest_step;
  F accumulator(reducer, fragments, at);
  typename F::Stored self{};
  if (reducer.reads_self()) self = accumulator.Load(out);
  const char* const source = pointers.source + start[kSource] + at[kSource];
  const int count = accumulator.template Accumulate<typename F::Stored>(
      last - first + 1, [&](int i) { return matches(first + i); },
      [&](int i) { return source + (first + i) * segments.source_step; });
  accumulator.Store(out, accumulator.Finish(self, count));
}

}  // namespace

Method PlanAllPairs(const ScatterLayout& layout) {
  return {[layout, segments = Segments(layout, layout.segments), plan = FragmentPlan(layout),
           per_segment = math::Divider<std::uint64_t>(layout.positions.size)](
              const core::Context& context, const ScatterLayout::Data& data) {
    plan.Visit(data, [&]<class F>(std::type_identity<F>, const FragmentLayout& fragments,
                                  const auto& reducer) {
      LaunchThreads(context, ScatterAllPairs<F>,
                    NumIndices(layout) * static_cast<std::int64_t>(fragments.count.divisor()),
                    segments, fragments, per_segment, IndicesOf(context, layout, data),
                    Pointers(data), reducer);
    });
  }};
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter
