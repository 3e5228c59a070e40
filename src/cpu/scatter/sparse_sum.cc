// Float32 sums without a table of all destinations, for small calls whose index is sparse. If no
// destination is crowded, the terms are simply added to `out`. Otherwise they are summed in
// float64.
//
// For that, each position has a total, and all positions of one destination use that of the last.
// They find it through `out` itself, which for a moment holds positions in place of the values:
// 1. Each total starts as the old value of its destination.
// 2. Each position is stored at its destination, so the last stays there, as its owner.
// 3. Each term is added to the total of its destination's owner.
// 4. The totals are stored in order, so that of the last position stays.

#include <algorithm>

#include "cpu/scatter/methods.h"
#include "math/convert.h"

namespace infini::ops::inline triops_abi::cpu::scatter {
namespace {

// Whether some destination may get more than `kMaxUncrowdedTerms`. It counts by the low bits of the
// indices, which can only overestimate.
template <class Index>
bool MayBeCrowded(const Index* index, std::int64_t count) {
  std::uint8_t counts[kCrowdingCounters] = {};
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i) {
    if (++counts[index[i] & (kCrowdingCounters - 1)] > kMaxUncrowdedTerms) return true;
  }
  return false;
}

// `dests` has the offset in `out` of each position.
void AddInFloat64(float* out, const std::int64_t* dests, const float* source, std::int64_t step,
                  std::int64_t count, double alpha, double* totals, std::uint32_t* owners) {
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i) totals[i] = out[dests[i]];
  auto* const lasts = reinterpret_cast<std::uint32_t*>(out);
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i) lasts[dests[i]] = static_cast<std::uint32_t>(i);
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i) owners[i] = lasts[dests[i]];
  // Updates of one total wait for one another, so neighbours with the same owner are added first.
  constexpr std::int64_t kGroup = 8;
  for (std::int64_t first = 0; first < count; first += kGroup) {
    const std::int64_t end = std::min(first + kGroup, count);
    if (end - first == kGroup &&
        std::equal(owners + first + 1, owners + first + kGroup, owners + first)) {
      double sum = alpha * source[first * step];
      for (std::int64_t i = 1; i < kGroup; ++i) sum += alpha * source[(first + i) * step];
      totals[owners[first]] += sum;
    } else {
      for (std::int64_t i = first; i < end; ++i) totals[owners[i]] += alpha * source[i * step];
    }
  }
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i) out[dests[i]] = static_cast<float>(totals[i]);
}

class ScatterSparseSum final : public Method {
 public:
  ScatterSparseSum(const ScatterLayout& layout, core::Workspace& workspace)
      : layout_(layout),
        segments_(layout.ElementSegments()),
        offsets_(workspace.Reserve<std::int64_t>(layout.positions.size)),
        totals_(workspace.Reserve<double>(layout.positions.size)),
        owners_(workspace.Reserve<std::uint32_t>(layout.positions.size)) {}

  bool CopiesInput() const override { return false; }

  bool Run(const core::Context& context, const ScatterLayout::Data& data) const override {
    const double alpha = data.alpha.Visit([](auto x) { return math::Convert<double>(x); });
    for (std::int64_t segment = 0; segment < segments_.count(); ++segment) {
      const core::Offsets at = segments_.OffsetsAt(segment);
      float* const out = static_cast<float*>(data.out) + at[kOut];
      const float* const source = static_cast<const float*>(data.source) + at[kSource];
      const auto add = [&]<class Index>(Index) {
        Add(context, out, static_cast<const Index*>(data.index) + at[kIndex], source, alpha);
      };
      layout_.index_type == DataType::kInt64 ? add(std::int64_t{}) : add(std::int32_t{});
    }
    return true;
  }

 private:
  template <class Index>
  void Add(const core::Context& context, float* out, const Index* index, const float* source,
           double alpha) const {
    const std::int64_t count = layout_.positions.size;
    const std::int64_t step = layout_.positions.strides[kSource];
    if (!AreOffsets() || step != 1 || alpha != 1 || MayBeCrowded(index, count)) {
      return AddInFloat64(out, OffsetsOf(context, index), source, step, count, alpha,
                          totals_.In(context), owners_.In(context));
    }
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < count; ++i) out[index[i]] += source[i];
  }

  // Whether the indices are contiguous, and are the offsets in `out` as they are.
  bool AreOffsets() const {
    return layout_.positions.strides[kIndex] == 1 &&
           layout_.destinations.inner().strides[kOut] == 1 && !layout_.wraps;
  }

  template <class Index>
  const std::int64_t* OffsetsOf(const core::Context& context, const Index* index) const {
    const std::int64_t count = layout_.positions.size;
    const std::int64_t step = layout_.positions.strides[kIndex];
    const std::int64_t num_dests = layout_.destinations.count();
    const std::int64_t stride = layout_.destinations.inner().strides[kOut];
    std::int64_t* const offsets = offsets_.In(context);
    if (!AreOffsets()) {
      for (std::int64_t i = 0; i < count; ++i)
        offsets[i] = Wrapped(index[i * step], num_dests) * stride;
    } else if constexpr (sizeof(Index) == sizeof(*offsets)) {
      return index;
    } else {
      std::copy_n(index, count, offsets);
    }
    return offsets;
  }

  ScatterLayout layout_;
  core::Layout segments_;
  core::Workspace::Part<std::int64_t> offsets_;
  core::Workspace::Part<double> totals_;
  core::Workspace::Part<std::uint32_t> owners_;
};

}  // namespace

std::unique_ptr<Method> MakeSparseSum(const ScatterLayout& layout, core::Workspace& workspace) {
  return std::make_unique<ScatterSparseSum>(layout, workspace);
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter
