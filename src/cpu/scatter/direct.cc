// Stores or adds each element straight into `out`. A thread has whole lines, and takes their
// positions in order. It copies a line of `input` just before, so that the writes find it in the
// cache.

#include <algorithm>
#include <cstdlib>
#include <type_traits>

#include "cpu/primitives/memory.h"
#include "cpu/primitives/walk.h"
#include "cpu/runtime/parallel.h"
#include "cpu/scatter/method.h"
#include "math/divider.h"
#include "math/merge.h"

namespace infini::ops::inline triops_abi::cpu::scatter {
namespace {

// Interleaved lines go to threads in groups that fill a cache line.
constexpr std::int64_t kGroup = 16;
constexpr std::int64_t kMaxAtOnce = 256;           // Lines in a `Nest`.
constexpr std::int64_t kMaxAtOnceBytes = 1 << 20;  // Of their targets, if they are interleaved.
constexpr std::int64_t kShortestLoop = 16;         // That repays its prefetches.
constexpr std::int64_t kTiny = 4;
constexpr std::int64_t kStepsAhead = 256;
constexpr std::int64_t kShortestCopyBytes = 128;
constexpr std::int64_t kLongestCopyBytes = 1 << 20;

// Two loops, either of which may be the one along a line.
struct Nest {
  core::Offsets at;
  core::Axis inner, outer;
  core::Offsets ahead;     // What to prefetch of the index and the source,
  core::Offsets per_line;  // and the steps of `inner` from one request to the next, or 0 for none.
  std::int64_t targets, target_stride;
  bool is_dense;  // The inner loop is along a line, with strides of 1 and no negative index.
  bool copies;    // Each step of `outer` begins a line, which is contiguous.
};

template <class T>
void CopyLine(T* to, const T* from, std::int64_t count) {
  constexpr std::int64_t kAhead = kPrefetchBytes / sizeof(T);
  if (count < kAhead) {
    Prefetch(from, kAhead, count);
    Prefetch(to, kAhead, count);
  }
  std::copy_n(from, count, to);
}

template <class T, class Index, bool kAdds>
void MergeNest(const Nest& given, const ScatterLayout::Data& data) {
  constexpr std::int64_t kStep = 8;
  // Narrow integers would overflow as `int`.
  using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  const Wide alpha = kAdds ? data.alpha.Visit([](auto x) { return math::Convert<Wide>(x); }) : 0;
  const auto merge = [=](T& self, T x) { self = kAdds ? static_cast<T>(self + alpha * x) : x; };
  const Nest nest = given;
  const auto [count, step] = nest.inner;
  T* const first_out = static_cast<T*>(data.out) + nest.at[kOut];
  const T* const first_input = static_cast<const T*>(data.input) + nest.at[kOut];
  const Index* const first_index = static_cast<const Index*>(data.index) + nest.at[kIndex];
  const T* const first_source = static_cast<const T*>(data.source) + nest.at[kSource];
  const auto for_each_step = [&](const auto& run) {
    for (std::int64_t j = 0; j < nest.outer.size; ++j) {
      const core::Offsets& pitch = nest.outer.strides;
      T* const out = first_out + j * pitch[kOut];
      if (nest.copies) CopyLine(out, first_input + j * pitch[kOut], nest.targets);
      run(out, first_index + j * pitch[kIndex], first_source + j * pitch[kSource]);
    }
  };
  const auto merge_each = [&, step = step](T* out, const Index* index, const T* source, Span span) {
    if (step[kIndex] == 0) {
      out += Wrapped(*index, nest.targets) * nest.target_stride;
      for (std::int64_t i = span.begin; i < span.end; ++i)
        merge(out[i * step[kOut]], source[i * step[kSource]]);
      return;
    }
    for (std::int64_t i = span.begin; i < span.end; ++i) {
      const std::int64_t target = Wrapped(index[i * step[kIndex]], nest.targets);
      merge(out[i * step[kOut] + target * nest.target_stride], source[i * step[kSource]]);
    }
  };
  if (nest.is_dense) {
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
  if (count < kShortestLoop) {
    return for_each_step([&, count = count](T* out, const Index* index, const T* source) {
      merge_each(out, index, source, {0, count});
    });
  }
  for_each_step([&, count = count, step = step](T* out, const Index* index, const T* source) {
    for (std::int64_t i = 0; i < count; i += 4 * kStep) {
      const std::int64_t end = std::min(i + 4 * kStep, count);
      const auto fetch = [&](const auto* data, std::size_t k) {
        for (std::int64_t at = i; at < end && nest.per_line[k] != 0; at += nest.per_line[k])
          Prefetch(data, at * step[k] + nest.ahead[k]);
      };
      fetch(index, kIndex);
      fetch(source, kSource);
      merge_each(out, index, source, {i, end});
    }
  });
}

using NestLoop = void (*)(const Nest&, const ScatterLayout::Data&);

template <class Index>
NestLoop LoopFor(const ScatterLayout& layout) {
  NestLoop loop = nullptr;
  math::VisitMerged(layout.dtype, layout.merge, [&]<class T>(T) {
    if constexpr (!math::Half<T>) loop = MergeNest<T, Index, true>;
    if constexpr (std::is_integral_v<T>) {
      if (layout.merge == Merge::kReplace) loop = MergeNest<T, Index, false>;
    }
  });
  return loop;
}

class Direct final : public Writer {
 public:
  explicit Direct(const ScatterLayout& layout)
      : layout_(layout),
        lines_(AllLines(layout)),
        interleaved_(AreInterleaved(lines_, layout)),
        goes_across_(GoesAcross()),
        loop_(layout.index_type == DataType::kInt64 ? LoopFor<std::int64_t>(layout)
                                                    : LoopFor<std::int32_t>(layout)) {
    if (interleaved_ && lines_.inner().strides[kIndex] == 0) {
      at_once_ = lines_.inner().size;  // Each index names a row, which is written in one go.
    } else if (interleaved_) {
      at_once_ = std::clamp(kMaxAtOnceBytes / LineBytes() / kGroup * kGroup, kGroup, kMaxAtOnce);
    }
    if (interleaved_ && !goes_across_) stretch_ = kMaxAtOnce;
    nest_.inner = goes_across_ ? lines_.inner() : layout.along;
    nest_.outer = goes_across_ ? layout.along : lines_.inner();
    nest_.targets = layout.axis.count();
    nest_.target_stride = layout.axis.inner().strides[kOut];
    const bool is_contiguous = !interleaved_ && !goes_across_ && nest_.target_stride == 1;
    nest_.is_dense = is_contiguous && !layout.wraps && layout.along.strides[kIndex] == 1 &&
                     layout.along.strides[kSource] == 1;
    nest_.copies =
        is_contiguous && layout.covers && LineBytes() >= kShortestCopyBytes &&
        LineBytes() <= kLongestCopyBytes &&
        2 * lines_.count() >= ThreadsFor(static_cast<double>(lines_.count() * LineBytes()));
    PlanPrefetches(kIndex, layout.index_type);
    PlanPrefetches(kSource, layout.dtype);
  }

  bool Copies() const override { return nest_.copies; }

  bool Run(const core::Context& /*context*/, const ScatterLayout::Data& data) const override {
    const bool copies = data.input != data.out;
    const std::int64_t group = interleaved_ ? kGroup : 1;
    const std::int64_t cost = std::min(layout_.along.size, kBytesPerThread) * kCacheLine / 4 +
                              (copies ? 2 * LineBytes() : 0);
    const core::Axis& along = layout_.along;
    const auto run_groups = [&](std::int64_t begin, std::int64_t end) {
      Nest nest = nest_;
      nest.copies = copies;
      ForEachRun(lines_, begin * group, std::min(end * group, lines_.count()), [&](cpu::Run run) {
        for (std::int64_t line = 0; line < run.length; line += at_once_) {
          (goes_across_ ? nest.inner : nest.outer).size = std::min(run.length - line, at_once_);
          for (std::int64_t first = 0; first < along.size; first += stretch_) {
            (goes_across_ ? nest.outer : nest.inner).size = std::min(along.size - first, stretch_);
            for (const std::size_t k : {kOut, kIndex, kSource})
              nest.at[k] = run.at[k] + line * lines_.inner().strides[k] + first * along.strides[k];
            loop_(nest, data);
          }
        }
      });
    };
    ParallelFor(math::CeilDiv(lines_.count(), group), group * cost, run_groups);
    return true;
  }

 private:
  std::int64_t LineBytes() const {
    return layout_.axis.count() * static_cast<std::int64_t>(ElementSize(layout_.dtype));
  }

  // Whether the inner loop takes one position of many lines.
  bool GoesAcross() const {
    const core::Axis& across = lines_.inner();
    if (interleaved_) return across.size >= std::min(kTiny, layout_.along.size);
    if (across.size < kShortestLoop || LineBytes() > 4 * kCacheLine) return false;
    const std::int64_t length = layout_.along.size;
    if (layout_.along.strides[kSource] > 1)
      return across.strides[kSource] == 1 || length < 2 * kTiny;
    if (layout_.axis.count() >= kTiny) return length < kTiny;
    // Along a line, each sum into so few targets would wait for the one before.
    return length < (across.strides[kIndex] == 0 ? 4 : 1) * kShortestLoop;
  }

  void PlanPrefetches(std::size_t k, DataType dtype) {
    const std::int64_t step = nest_.inner.strides[k];
    const std::int64_t pitch = nest_.outer.strides[k];
    const std::int64_t length = layout_.along.size;
    const bool is_long = !goes_across_ && length >= kStepsAhead;
    nest_.ahead[k] = is_long ? kStepsAhead * step
                             : pitch * (goes_across_ ? 8 : math::CeilDiv(kStepsAhead, length));
    const std::int64_t in_line = kCacheLine / static_cast<std::int64_t>(ElementSize(dtype));
    // Then all steps of `outer` meet the same cache lines, in order.
    const bool is_met_again =
        !is_long && std::abs(pitch) < in_line && std::abs(step) <= 2 * in_line;
    nest_.per_line[k] = step == 0 || is_met_again ? 0 : math::CeilDiv(in_line, std::abs(step));
  }

  ScatterLayout layout_;
  core::Layout lines_;
  bool interleaved_, goes_across_;
  NestLoop loop_;
  std::int64_t at_once_ = kMaxAtOnce;
  // Of the positions in a `Nest`. A few interleaved lines take turns, as they share cache lines.
  std::int64_t stretch_ = layout_.along.size;
  Nest nest_{};
};

}  // namespace

std::unique_ptr<Writer> MakeDirect(const ScatterLayout& layout, core::Workspace& /*workspace*/) {
  return std::make_unique<Direct>(layout);
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter
