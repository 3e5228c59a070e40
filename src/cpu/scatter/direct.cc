// Stores or adds each element straight into `out`. A thread has whole lines, and takes their
// positions in order. It copies a line of `input` just before, so that the writes find it in the
// cache.

#include <algorithm>
#include <cstdlib>
#include <type_traits>

#include "cpu/memory.h"
#include "cpu/parallel.h"
#include "cpu/scatter/method.h"
#include "cpu/walk.h"
#include "math/divider.h"
#include "math/merge.h"

namespace infini::ops::cpu::scatter {
namespace {

// Interleaved lines go to threads in groups that fill a cache line.
constexpr std::int64_t kGroup = 16;
constexpr std::int64_t kMostAtOnce = 256;           // Lines in a `Nest`.
constexpr std::int64_t kMostAtOnceBytes = 1 << 20;  // Of their targets, if they are interleaved.
constexpr std::int64_t kShortestLine = 8;
constexpr std::int64_t kShortestCopyBytes = 128;
constexpr std::int64_t kLongestCopyBytes = 1 << 20;

// Two loops, either of which may be the one along a line.
struct Nest {
  core::Offsets at;
  core::Axis inner, outer;
  core::Offsets ahead;     // What to prefetch of the index and the source,
  core::Offsets per_line;  // and the steps of `inner` from one request to the next.
  std::int64_t targets, target_stride;
  bool is_dense;  // The inner loop is along a line, with strides of 1 and no negative index.
  bool is_short;  // All steps of `outer` meet the same cache lines.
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

template <class T, class Index, class Merge>
void MergeNest(const Nest nest, const ScatterLayout::Data& data, const Merge merge) {
  constexpr std::int64_t kStep = 8;
  const auto [count, step] = nest.inner;
  for (std::int64_t j = 0; j < nest.outer.size; ++j) {
    const auto at = [&](std::size_t k) { return nest.at[k] + j * nest.outer.strides[k]; };
    T* const out = static_cast<T*>(data.out) + at(kOut);
    const Index* const index = static_cast<const Index*>(data.index) + at(kIndex);
    const T* const source = static_cast<const T*>(data.source) + at(kSource);
    if (nest.copies) CopyLine(out, static_cast<const T*>(data.input) + at(kOut), nest.targets);
    std::int64_t i = 0;
    for (; nest.is_dense && i + kStep <= count; i += kStep) {
      Prefetch(index, i + nest.ahead[kIndex]);
      Prefetch(source, i + nest.ahead[kSource]);
      for (std::int64_t k = 0; k < kStep; ++k) merge(out[index[i + k]], source[i + k]);
    }
    while (i < count) {
      const std::int64_t end = std::min(i + 4 * kStep, count);
      const auto fetch = [&, step = step](const auto* data, std::size_t k) {
        for (std::int64_t at = i; at < end && (j == 0 || !nest.is_short); at += nest.per_line[k])
          Prefetch(data, at * step[k] + nest.ahead[k]);
      };
      fetch(index, kIndex);
      fetch(source, kSource);
      for (; i < end; ++i) {
        const std::int64_t target = Wrapped(index[i * step[kIndex]], nest.targets);
        merge(out[i * step[kOut] + target * nest.target_stride], source[i * step[kSource]]);
      }
    }
  }
}

class Direct final : public Writer {
 public:
  explicit Direct(const ScatterLayout& layout)
      : layout_(layout), lines_(AllLines(layout)), interleaved_(AreInterleaved(lines_, layout)) {
    // Lines that are too short for a loop of their own are taken side by side as well.
    nest_.is_short = !interleaved_ && layout.along.size < kShortestLine &&
                     lines_.inner().size >= kGroup && LineBytes() < kShortestCopyBytes;
    interleaved_ |= nest_.is_short;
    at_once_ = !interleaved_ ? kMostAtOnce
                             : std::clamp(kMostAtOnceBytes / LineBytes() / kGroup * kGroup, kGroup,
                                          kMostAtOnce);
    nest_.inner = interleaved_ ? lines_.inner() : layout.along;
    nest_.outer = interleaved_ ? layout.along : lines_.inner();
    nest_.targets = layout.axis.count();
    nest_.target_stride = layout.axis.inner().strides[kOut];
    nest_.is_dense = !interleaved_ && !layout.wraps && nest_.target_stride == 1 &&
                     layout.along.strides[kIndex] == 1 && layout.along.strides[kSource] == 1;
    for (const std::size_t k : {kIndex, kSource}) {
      const std::int64_t step = nest_.inner.strides[k];
      nest_.ahead[k] = interleaved_ && !nest_.is_short ? 8 * layout.along.strides[k] : 256 * step;
      const auto size =
          static_cast<std::int64_t>(ElementSize(k == kIndex ? layout.index_type : layout.dtype));
      nest_.per_line[k] =
          step == 0 ? kMostAtOnce : math::CeilDiv(kCacheLine / size, std::abs(step));
    }
    nest_.copies =
        layout.covers && !interleaved_ && nest_.target_stride == 1 &&
        LineBytes() >= kShortestCopyBytes && LineBytes() <= kLongestCopyBytes &&
        2 * lines_.count() >= ThreadsFor(static_cast<double>(lines_.count() * LineBytes()));
  }

  bool Copies() const override { return nest_.copies; }

  bool Run(const core::Context& /*context*/, const ScatterLayout::Data& data) const override {
    const bool copies = data.input != data.out;
    const std::int64_t group = interleaved_ ? kGroup : 1;
    const std::int64_t cost = std::min(layout_.along.size, kBytesPerThread) * kCacheLine / 4 +
                              (copies ? 2 * LineBytes() : 0);
    const auto run_groups = [&](std::int64_t begin, std::int64_t end) {
      Nest nest = nest_;
      nest.copies = copies;
      ForEachRun(lines_, begin * group, std::min(end * group, lines_.count()), [&](cpu::Run run) {
        nest.at = run.at;
        for (; run.length > 0; run.length -= at_once_) {
          (interleaved_ ? nest.inner : nest.outer).size = std::min(run.length, at_once_);
          Write(nest, data);
          for (const std::size_t k : {kOut, kIndex, kSource})
            nest.at[k] += at_once_ * lines_.inner().strides[k];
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

  void Write(const Nest& nest, const ScatterLayout::Data& data) const {
    math::VisitMerged(layout_.dtype, layout_.merge, [&]<class T>(T) {
      const auto run = [&](const auto& merge) {
        if (layout_.index_type == DataType::kInt64)
          return MergeNest<T, std::int64_t>(nest, data, merge);
        MergeNest<T, std::int32_t>(nest, data, merge);
      };
      if constexpr (std::is_integral_v<T>) {
        if (layout_.merge == Merge::kReplace) return run([](T& self, T x) { self = x; });
      }
      if constexpr (!math::Half<T>) {
        // Narrow integers would overflow as `int`.
        using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
        const auto alpha = data.alpha.Visit([](auto x) { return math::Convert<Wide>(x); });
        run([alpha](T& self, T x) { self = static_cast<T>(self + alpha * x); });
      }
    });
  }

  ScatterLayout layout_;
  core::Layout lines_;
  bool interleaved_;
  std::int64_t at_once_;
  Nest nest_{};
};

}  // namespace

std::unique_ptr<Writer> MakeDirect(const ScatterLayout& layout, core::Workspace& /*workspace*/) {
  return std::make_unique<Direct>(layout);
}

}  // namespace infini::ops::cpu::scatter
