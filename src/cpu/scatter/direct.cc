// Direct scatter: the plain loop `out[index[i]] += source[i]`, a store, or a product of integers,
// without a workspace.
//
// A thread has whole segments, and takes the positions of each in order. The inner loop runs along
// a segment, or across segments if they are interleaved or very short. Out of place, a segment of
// `input` is copied just before its writes, which then find it in the cache. It is chosen for short
// segments, for sparse indices, and for enough segments to occupy the threads. On an EPYC, a sparse
// store takes up to 1.7 times as long after a separate copy.

#include <algorithm>
#include <cstdlib>
#include <type_traits>

#include "cpu/primitives/memory.h"
#include "cpu/primitives/walk.h"
#include "cpu/runtime/parallel.h"
#include "cpu/scatter/methods.h"
#include "math/divider.h"
#include "math/scatter_reducer.h"

namespace infini::ops::inline triops_abi::cpu::scatter {
namespace {

// Interleaved segments go to threads in groups that fill a cache line.
constexpr std::int64_t kGroup = 16;
// A `LoopNest` has up to 256 segments. The destinations of interleaved ones should stay in L2.
constexpr std::int64_t kMaxPerNest = 256;
constexpr std::int64_t kMaxNestBytes = 1 << 20;
// How far ahead to prefetch, in positions: along a segment, and when looping across segments.
constexpr std::int64_t kStepsAhead = 256;
constexpr std::int64_t kStepsAheadAcross = 8;

// Two nested loops: one over positions and one over segments, in either order.
struct LoopNest {
  core::Offsets at;  // The offsets of the first element.
  core::Axis inner, outer;
  // For the index and the source: the prefetch distance in elements, and the steps of `inner`
  // between two prefetches, or 0 for none.
  core::Offsets ahead, prefetch_every;
  std::int64_t num_dests, dest_stride;
  bool has_unit_strides;  // `inner` is over positions, all strides are 1, and no index is negative.
  bool copies;            // Each step of `outer` first copies its segment of `input`.
};

template <class T>
void CopySegment(T* to, const T* from, std::int64_t count) {
  constexpr std::int64_t kAhead = kPrefetchBytes / sizeof(T);
  if (count < kAhead) {
    Prefetch(from, kAhead, count);
    Prefetch(to, kAhead, count);
  }
  std::copy_n(from, count, to);
}

template <class T, class Index, Merge kMerge>
void ScatterNest(const LoopNest& given, const ScatterLayout::Data& data) {
  constexpr std::int64_t kStep = 8;
  constexpr bool kAdds = kMerge == Merge::kAdd;
  // Narrow integers would be promoted to `int`, whose overflow is undefined.
  using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  const Wide alpha = kAdds ? data.alpha.Visit([](auto x) { return math::Convert<Wide>(x); }) : 0;
  const auto merge = [=](T& self, T x) {
    self = static_cast<T>(kAdds                        ? self + alpha * x
                          : kMerge == Merge::kMultiply ? Wide{self} * x
                                                       : x);
  };
  // A local copy cannot alias `out`, so it stays in registers.
  const LoopNest nest = given;
  const auto [count, step] = nest.inner;
  T* const first_out = static_cast<T*>(data.out) + nest.at[kOut];
  const T* const first_input = static_cast<const T*>(data.input) + nest.at[kOut];
  const Index* const first_index = static_cast<const Index*>(data.index) + nest.at[kIndex];
  const T* const first_source = static_cast<const T*>(data.source) + nest.at[kSource];
  const auto for_each_step = [&](const auto& run) {
    for (std::int64_t j = 0; j < nest.outer.size; ++j) {
      const core::Offsets& pitch = nest.outer.strides;
      T* const out = first_out + j * pitch[kOut];
      if (nest.copies) CopySegment(out, first_input + j * pitch[kOut], nest.num_dests);
      run(out, first_index + j * pitch[kIndex], first_source + j * pitch[kSource]);
    }
  };
  const auto merge_each = [&, step = step](T* out, const Index* index, const T* source, Span span) {
    if (step[kIndex] == 0) {
      out += Wrapped(*index, nest.num_dests) * nest.dest_stride;
      for (std::int64_t i = span.begin; i < span.end; ++i)
        merge(out[i * step[kOut]], source[i * step[kSource]]);
      return;
    }
    for (std::int64_t i = span.begin; i < span.end; ++i) {
      const std::int64_t dest = Wrapped(index[i * step[kIndex]], nest.num_dests);
      merge(out[i * step[kOut] + dest * nest.dest_stride], source[i * step[kSource]]);
    }
  };
  // On an EPYC, the general loop below takes up to 1.8 times as long as these two special cases.
  if (nest.has_unit_strides) {
    return for_each_step([&, count = count](T* out, const Index* index, const T* source) {
      std::int64_t i = 0;
      for (; i + kStep <= count; i += kStep) {
        Prefetch(index, i + nest.ahead[kIndex]);
        Prefetch(source, i + nest.ahead[kSource]);
        for (std::int64_t k = 0; k < kStep; ++k) merge(out[index[i + k]], source[i + k]);
      }
      for (; i < count; ++i) merge(out[index[i]], source[i]);
    });
  }
  if (count < kMinPrefetchedLoop) {
    return for_each_step([&, count = count](T* out, const Index* index, const T* source) {
      merge_each(out, index, source, {0, count});
    });
  }
  for_each_step([&, count = count, step = step](T* out, const Index* index, const T* source) {
    for (std::int64_t i = 0; i < count; i += 4 * kStep) {
      const std::int64_t end = std::min(i + 4 * kStep, count);
      const auto fetch = [&](const auto* data, std::size_t k) {
        for (std::int64_t at = i; at < end && nest.prefetch_every[k] != 0;
             at += nest.prefetch_every[k])
          Prefetch(data, at * step[k] + nest.ahead[k]);
      };
      fetch(index, kIndex);
      fetch(source, kSource);
      merge_each(out, index, source, {i, end});
    }
  });
}

using NestLoop = void (*)(const LoopNest&, const ScatterLayout::Data&);

template <class Index>
NestLoop LoopFor(const ScatterLayout& layout) {
  NestLoop loop = nullptr;
  math::VisitScatterType(layout.dtype, layout.merge, [&]<class T>(T) {
    if constexpr (!math::Half<T>) loop = ScatterNest<T, Index, Merge::kAdd>;
    if constexpr (std::is_integral_v<T>) {
      if (layout.merge == Merge::kReplace) loop = ScatterNest<T, Index, Merge::kReplace>;
      if (layout.merge == Merge::kMultiply) loop = ScatterNest<T, Index, Merge::kMultiply>;
    }
  });
  return loop;
}

class ScatterDirect final : public Method {
 public:
  explicit ScatterDirect(const ScatterLayout& layout)
      : layout_(layout),
        segments_(layout.ElementSegments()),
        interleaved_(AreInterleaved(segments_, layout)),
        loops_across_(LoopsAcross()),
        loop_(layout.index_type == DataType::kInt64 ? LoopFor<std::int64_t>(layout)
                                                    : LoopFor<std::int32_t>(layout)) {
    if (interleaved_ && segments_.inner().strides[kIndex] == 0) {
      // Each index names a row, which is written in one go.
      segments_per_nest_ = segments_.inner().size;
    } else if (interleaved_) {
      segments_per_nest_ =
          std::clamp(kMaxNestBytes / SegmentBytes() / kGroup * kGroup, kGroup, kMaxPerNest);
    }
    if (interleaved_ && !loops_across_) positions_per_nest_ = kMaxPerNest;
    nest_.inner = loops_across_ ? segments_.inner() : layout.positions;
    nest_.outer = loops_across_ ? layout.positions : segments_.inner();
    nest_.num_dests = layout.destinations.count();
    nest_.dest_stride = layout.destinations.inner().strides[kOut];
    const bool is_contiguous = !interleaved_ && !loops_across_ && nest_.dest_stride == 1;
    nest_.has_unit_strides = is_contiguous && !layout.wraps &&
                             layout.positions.strides[kIndex] == 1 &&
                             layout.positions.strides[kSource] == 1;
    nest_.copies = is_contiguous && layout.covers_out && SegmentBytes() >= kMinFusedCopyBytes &&
                   SegmentBytes() <= kMaxFusedCopyBytes &&
                   kMaxThreadsPerCopiedSegment * segments_.count() >=
                       ThreadsFor(static_cast<double>(segments_.count() * SegmentBytes()));
    PlanPrefetches(kIndex, layout.index_type);
    PlanPrefetches(kSource, layout.dtype);
  }

  bool CopiesInput() const override { return nest_.copies; }

  bool Run(const core::Context& /*context*/, const ScatterLayout::Data& data) const override {
    const bool copies = data.input != data.out;
    const std::int64_t group = interleaved_ ? kGroup : 1;
    const std::int64_t cost = std::min(layout_.positions.size, kBytesPerThread) * kBytesPerElement +
                              (copies ? 2 * SegmentBytes() : 0);
    const auto run_groups = [&](std::int64_t begin, std::int64_t end) {
      LoopNest nest = nest_;
      nest.copies = copies;
      ForEachRun(segments_, begin * group, std::min(end * group, segments_.count()),
                 [&](const cpu::Run& run) { RunNests(nest, run, data); });
    };
    ParallelFor(math::CeilDiv(segments_.count(), group), group * cost, run_groups);
    return true;
  }

 private:
  // Cuts a run of evenly spaced segments into loop nests, and runs them.
  void RunNests(LoopNest& nest, const cpu::Run& run, const ScatterLayout::Data& data) const {
    const core::Axis& along = layout_.positions;
    core::Axis& segments = loops_across_ ? nest.inner : nest.outer;
    core::Axis& positions = loops_across_ ? nest.outer : nest.inner;
    for (std::int64_t segment = 0; segment < run.length; segment += segments_per_nest_) {
      segments.size = std::min(run.length - segment, segments_per_nest_);
      for (std::int64_t first = 0; first < along.size; first += positions_per_nest_) {
        positions.size = std::min(along.size - first, positions_per_nest_);
        for (const std::size_t k : {kOut, kIndex, kSource})
          nest.at[k] = run.at[k] + segment * segments.strides[k] + first * along.strides[k];
        loop_(nest, data);
      }
    }
  }

  std::int64_t SegmentBytes() const {
    return layout_.destinations.count() * layout_.element_size();
  }

  // Whether the inner loop runs across segments, at one position.
  bool LoopsAcross() const {
    const core::Axis& across = segments_.inner();
    if (interleaved_) return across.size >= std::min(kTinyLoop, layout_.positions.size);
    if (across.size < kMinPrefetchedLoop || SegmentBytes() > kMaxAcrossSegmentBytes) return false;
    const std::int64_t length = layout_.positions.size;
    if (layout_.positions.strides[kSource] > 1)
      return across.strides[kSource] == 1 || length < 2 * kTinyLoop;
    if (layout_.destinations.count() >= kTinyLoop) return length < kTinyLoop;
    // Along a segment, each add into so few destinations would wait for the one before.
    return length <
           (across.strides[kIndex] == 0 ? kMaxAcrossSharedIndexLength : kMinPrefetchedLoop);
  }

  void PlanPrefetches(std::size_t k, DataType dtype) {
    const std::int64_t step = nest_.inner.strides[k];
    const std::int64_t pitch = nest_.outer.strides[k];
    const std::int64_t length = layout_.positions.size;
    const bool is_long = !loops_across_ && length >= kStepsAhead;
    nest_.ahead[k] =
        is_long ? kStepsAhead * step
                : pitch * (loops_across_ ? kStepsAheadAcross : math::CeilDiv(kStepsAhead, length));
    const std::int64_t per_cache_line = kCacheLine / static_cast<std::int64_t>(ElementSize(dtype));
    // If every step of `outer` meets the same cache lines, in order, they need no prefetch.
    const bool is_met_again =
        !is_long && std::abs(pitch) < per_cache_line && std::abs(step) <= 2 * per_cache_line;
    nest_.prefetch_every[k] =
        step == 0 || is_met_again ? 0 : math::CeilDiv(per_cache_line, std::abs(step));
  }

  ScatterLayout layout_;
  core::Layout segments_;
  bool interleaved_, loops_across_;
  NestLoop loop_;
  std::int64_t segments_per_nest_ = kMaxPerNest;
  // A few interleaved segments share cache lines, so they take turns after this many positions.
  std::int64_t positions_per_nest_ = layout_.positions.size;
  LoopNest nest_{};
};

}  // namespace

std::unique_ptr<Method> MakeDirect(const ScatterLayout& layout, core::Workspace& /*workspace*/) {
  return std::make_unique<ScatterDirect>(layout);
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter
