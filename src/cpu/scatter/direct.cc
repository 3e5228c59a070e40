// Merges each element straight into `out`. A thread has whole lines, and takes their positions in
// order. It copies a line of `input` just before, so that the writes find it in the cache.

#include <algorithm>
#include <cstring>

#include "cpu/map/stage.h"
#include "cpu/parallel.h"
#include "cpu/scatter/method.h"
#include "cpu/walk.h"
#include "math/divider.h"
#include "math/merge.h"

namespace infini::ops::cpu::scatter {
namespace {

// Interleaved lines go to threads in groups that fill a cache line, and are walked so many at once.
constexpr std::int64_t kGroup = 16;
constexpr std::int64_t kMostAtOnce = 256;
constexpr std::int64_t kShortestCopyBytes = 128;
constexpr std::int64_t kLongestCopyBytes = 1 << 20;

// Two loops, either of which may be the one along a line.
struct Nest {
  core::Offsets at;
  core::Axis inner, outer;
  std::int64_t targets, target_stride;
  bool copies;  // Each step of `outer` begins a line, which is contiguous.
};

template <class T, class Index, class Merge>
void MergeNest(const Nest nest, const ScatterLayout::Data& data, const Merge merge) {
  const auto [count, step] = nest.inner;
  for (std::int64_t j = 0; j < nest.outer.size; ++j) {
    const auto at = [&](std::size_t k) { return nest.at[k] + j * nest.outer.strides[k]; };
    T* const out = static_cast<T*>(data.out) + at(kOut);
    const Index* const index = static_cast<const Index*>(data.index) + at(kIndex);
    const T* const source = static_cast<const T*>(data.source) + at(kSource);
    if (nest.copies) {
      std::memcpy(out, static_cast<const T*>(data.input) + at(kOut),
                  static_cast<std::size_t>(nest.targets) * sizeof(T));
    }
    for (std::int64_t first = 0; first < count; first += 16) {
      Prefetch(index + first * step[kIndex], kPrefetchBytes / 4, 16);
      Prefetch(source + first * step[kSource], kPrefetchBytes / 4, 16);
      const std::int64_t end = std::min(first + 16, count);
      for (std::int64_t i = first; i < end; ++i) {
        T& self = out[i * step[kOut] +
                      Wrapped(index[i * step[kIndex]], nest.targets) * nest.target_stride];
        self = merge(self, source[i * step[kSource]]);
      }
    }
  }
}

class Direct final : public Writer {
 public:
  explicit Direct(const ScatterLayout& layout)
      : layout_(layout), lines_(AllLines(layout)), interleaved_(AreInterleaved(lines_, layout)) {
    copies_ = layout.covers && !interleaved_ && layout.axis.inner().strides[kOut] == 1 &&
              LineBytes() >= kShortestCopyBytes && LineBytes() <= kLongestCopyBytes &&
              2 * lines_.count() >= ThreadsFor(static_cast<double>(lines_.count() * LineBytes()));
  }

  bool Copies() const override { return copies_; }

  void Run(const core::Context& /*context*/, const ScatterLayout::Data& data) const override {
    const bool copies = data.input != data.out;
    const std::int64_t group = interleaved_ ? kGroup : 1;
    const std::int64_t cost = std::min(layout_.along.size, kBytesPerThread) * kCacheLine / 4 +
                              (copies ? 2 * LineBytes() : 0);
    const auto run_groups = [&](std::int64_t begin, std::int64_t end) {
      ForEachRun(lines_, begin * group, std::min(end * group, lines_.count()), [&](cpu::Run run) {
        Nest nest{run.at,
                  layout_.along,
                  {run.length, lines_.inner().strides},
                  layout_.axis.count(),
                  layout_.axis.inner().strides[kOut],
                  copies};
        if (!interleaved_) return Merge(nest, data);
        std::swap(nest.inner, nest.outer);
        for (; run.length > 0; run.length -= kMostAtOnce) {
          nest.inner.size = std::min(run.length, kMostAtOnce);
          Merge(nest, data);
          for (const std::size_t k : {kOut, kIndex, kSource})
            nest.at[k] += kMostAtOnce * nest.inner.strides[k];
        }
      });
    };
    ParallelFor(math::CeilDiv(lines_.count(), group), group * cost, run_groups);
  }

 private:
  std::int64_t LineBytes() const {
    return layout_.axis.count() * static_cast<std::int64_t>(ElementSize(layout_.dtype));
  }

  void Merge(const Nest& nest, const ScatterLayout::Data& data) const {
    math::VisitMerged(layout_.dtype, layout_.merge, [&]<class T>(T) {
      if constexpr (!math::Half<T>) {
        const T alpha = data.alpha.Visit([](auto x) { return math::Convert<T>(x); });
        math::Merger<T>(layout_.dtype, layout_.merge, true, 1).Visit([&](auto fold) {
          using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
          const auto merge = [=](T self, T x) {
            return fold(self, static_cast<T>(Wide{x} * alpha));
          };
          if (layout_.index_type == DataType::kInt64)
            return MergeNest<T, std::int64_t>(nest, data, merge);
          MergeNest<T, std::int32_t>(nest, data, merge);
        });
      }
    });
  }

  ScatterLayout layout_;
  core::Layout lines_;
  bool interleaved_;
  bool copies_;
};

}  // namespace

std::unique_ptr<Writer> MakeDirect(const ScatterLayout& layout, core::Workspace& /*workspace*/) {
  return std::make_unique<Direct>(layout);
}

}  // namespace infini::ops::cpu::scatter
