// Writes by index: sorts the positions of each line by target, and folds each run pairwise.

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/lowering/scattering.h"
#include "cpu/backend.h"
#include "cpu/engines.h"
#include "cpu/index/bounds.h"

namespace infini::ops::cpu {
namespace {

using base::ScatterLayout;

class Scatterer {
 public:
  Scatterer(ScatterLayout layout, bool /*is_deterministic*/, core::Workspace& workspace)
      : layout_(std::move(layout)), entries_(workspace.Reserve<Entry>(layout_.along.size)) {}

  void Run(const core::Context& context, const ScatterLayout::Data& data) const {
    CheckBounds(context.op, indexed_, data.index);
    if (data.input != data.out) {
      copy_.Copy(context, {data.out, layout_.dtype},
                 {const_cast<void*>(data.input), layout_.dtype});
    }
    if (layout_.count() == 0) return;
    Entry* const entries = entries_.In(context);
    for (std::int64_t l = 0; l < layout_.lines.count(); ++l) {
      const core::Offsets line = layout_.lines.OffsetsAt(l);
      VisitIndex(indexed_, data.index, [&](const auto* index) {
        for (std::int64_t p = 0; p < layout_.along.size; ++p) {
          const std::int64_t target = index[line[kIndex] + p * layout_.along.strides[kIndex]];
          entries[p] = {target < 0 ? target + layout_.axis.count() : target, p};
        }
      });
      std::sort(entries, entries + layout_.along.size);
      math::VisitMerged(layout_.dtype, layout_.merge, [&]<class T>(T) {
        MergeLine(entries, static_cast<const T*>(data.source) + line[kSource],
                  static_cast<T*>(data.out) + line[kOut], data.alpha);
      });
    }
  }

 private:
  using Entry = std::pair<std::int64_t, std::int64_t>;  // A target, and a position.
  static constexpr std::size_t kOut = ScatterLayout::kOut;
  static constexpr std::size_t kIndex = ScatterLayout::kIndex;
  static constexpr std::size_t kSource = ScatterLayout::kSource;

  template <class T>
  typename math::Merger<T>::Total Fold(const math::Merger<T>& merger, const T* source,
                                       const Entry* run, std::int64_t count) const {
    if (count == 1) return merger.Read(source[run->second * layout_.along.strides[kSource]]);
    return merger(Fold(merger, source, run, count / 2),
                  Fold(merger, source, run + count / 2, count - count / 2));
  }

  template <class T>
  void MergeLine(const Entry* run, const T* source, T* out, const Scalar& alpha) const {
    const math::Merger<T> merger(layout_.dtype, layout_.merge, layout_.include_self, alpha);
    for (const Entry* const end = run + layout_.along.size; run != end;) {
      const std::int64_t count =
          std::find_if(run, end, [&](const Entry& entry) { return entry.first != run->first; }) -
          run;
      for (std::int64_t s = 0; s < layout_.slice.count(); ++s) {
        const core::Offsets at = layout_.slice.OffsetsAt(s);
        T& self = out[layout_.axis.OffsetsAt(run->first)[kOut] + at[kOut]];
        self = merger.Finish(self, Fold(merger, source + at[kSource], run, count), count);
      }
      run += count;
    }
  }

  ScatterLayout layout_;
  base::IndexedLayout indexed_ = layout_.AsIndexed();
  Map copy_{layout_.whole};
  core::Workspace::Part<Entry> entries_;
};

struct ScatterEngines : Engines {
  using Scatterer = cpu::Scatterer;
};

}  // namespace

void AddScatters(Registry& registry) {
  lowering::AddScatters<ScatterEngines>(registry, kDeviceType);
}

}  // namespace infini::ops::cpu
