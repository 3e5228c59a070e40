// The engine that writes by index. It picks one of four methods, and checks all indices unless that
// method does. The order of a sum depends on the layout and the indices alone, so there is nothing
// for atomics to gain.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <typeinfo>

#include "core/dispatch/plan_log.h"
#include "cpu/backend.h"
#include "cpu/engines.h"
#include "cpu/index/bounds.h"
#include "cpu/scatter/bin_layout.h"
#include "cpu/scatter/methods.h"
#include "ops/scatter/lowering.h"

namespace infini::ops::inline triops_abi::cpu {
namespace scatter {
namespace {

// A pass over this many targets costs about as much as the sorting of one index.
constexpr std::int64_t kTargetsPerIndex = 16;
// The most terms that are added to a float32 one by one.
constexpr std::int64_t kShortLine = 256;
constexpr std::int64_t kManyColumns = 16;
constexpr std::int64_t kManyLines = 32;
// So many elements stay in the caches even if they are written down columns.
constexpr std::int64_t kMaxCached = 2 << 20;

// Whether an element of `out` can hold its running total.
bool CanAccumulateInOut(const ScatterLayout& layout) {
  if (layout.destinations.rank() > 1) return false;
  return layout.merge == Merge::kReplace ||
         (layout.include_self && layout.merge == Merge::kAdd && layout.dtype != DataType::kBool &&
          math::AccumulateType(layout.dtype) == layout.dtype);
}

bool PrefersDirect(const ScatterLayout& layout, bool is_dense) {
  if (layout.positions.size <= kShortLine) return true;
  if (!is_dense) return layout.dtype != DataType::kFloat32 || layout.merge == Merge::kReplace;
  const core::Layout segments = ElementSegments(layout);
  const bool interleaved = AreInterleaved(segments, layout);
  const int threads = ThreadsFor(static_cast<double>(layout.count()) * 4);
  // The threads must not change how floats are added.
  if (layout.merge != Merge::kReplace) {
    const std::int64_t fewest = IsFloatingPoint(layout.dtype) ? kManyLines : 2 * threads;
    if (layout.dtype == DataType::kFloat32) return false;
    if (interleaved)
      return segments.inner().size >= 8 * kManyColumns && layout.count() <= kMaxCached;
    return layout.positions.strides[kSource] <= 1 && segments.count() >= fewest;
  }
  // Tables keep columns in the cache and let all threads work on few lines, but cost each element
  // about three times as much.
  if (interleaved && segments.inner().size >= kManyColumns)
    return layout.count() <= kMaxCached || segments.inner().strides[kIndex] == 0;
  return 4 * (interleaved ? 1 : segments.count()) >= threads;
}

MakeMethod& ChooseMethod(const ScatterLayout& layout) {
  const std::int64_t width = RowLength(layout);
  const bool is_narrow = layout.merge == Merge::kReplace && layout.positions.size <= kShortLine &&
                         width < 2 * kNarrowestRow;
  if (width >= kNarrowestRow && !is_narrow) return MakeSortReduce;
  const bool is_dense = layout.destinations.count() / kTargetsPerIndex <= layout.positions.size;
  if (CanAccumulateInOut(layout) && PrefersDirect(layout, is_dense)) return MakeDirect;
  if (!is_dense || !BinLayout::Fits32Bits(layout)) return MakeSortReduce;
  return BinLayout(layout).SuitsPrivatized() ? MakePrivatized : MakePartitioned;
}

class Scatterer {
 public:
  Scatterer(const ScatterLayout& layout, bool /*is_deterministic*/, core::Workspace& workspace)
      : indexed_(layout.AsIndexed()), copy_(layout.whole), dtype_(layout.dtype) {
    if (layout.count() == 0 || layout.destinations.count() == 0) return;
    method_ = ChooseMethod(layout)(layout, workspace);
    const Method& chosen = *method_;
    core::Notes::Add(typeid(chosen).name());
  }

  void Run(const core::Context& context, ScatterLayout::Data data) const {
    const bool is_copied = data.input == data.out || (method_ && method_->CopiesInput());
    if (!is_copied || !method_ || !method_->ChecksIndices())
      CheckBounds(context.op, indexed_, data.index);
    if (!is_copied) {
      copy_.Copy(context, {data.out, dtype_}, {const_cast<void*>(data.input), dtype_});
      data.input = data.out;
    }
    if (method_ && !method_->Run(context, data)) CheckBounds(context.op, indexed_, data.index);
  }

 private:
  base::IndexedLayout indexed_;
  Map copy_;
  DataType dtype_;
  std::unique_ptr<Method> method_;
};

struct ScatterEngines : Engines {
  using Scatterer = scatter::Scatterer;
};

}  // namespace
}  // namespace scatter

void AddScatters(Registry& registry) {
  lowering::AddScatter<scatter::ScatterEngines>(registry, kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::cpu
