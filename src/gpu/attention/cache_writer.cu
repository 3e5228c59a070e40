// Copies keys and values to their slots of a paged cache. A thread moves one unit of a head's key,
// and the same unit of its value. A unit is a pack if the layouts allow it, and otherwise an
// element. The thread loads both before it looks at its slot, so the three loads overlap.

#include <cstdint>

#include "gpu/attention/alignment.h"
#include "gpu/attention/attention.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/record.cuh"
#include "gpu/primitives/units.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::attention::CacheWriteData;
using base::attention::CacheWriteLayout;
using base::attention::kKeys;
using base::attention::kValues;
using Divider = math::Divider<std::uint64_t>;

struct CacheWriteGrid {
  std::int64_t count;
  Divider by_units, by_heads, by_page_size;
};

// The strides of `layout` are in units.
template <class Unit>
__global__ void __launch_bounds__(kThreads)
    WriteCache(const CacheWriteLayout layout, const CacheWriteData data, const CacheWriteGrid grid,
               const FaultSink faults) {
  GridDependencySync();
  ForEachTile<1>(grid.count, [&](std::int64_t i) {
    const auto in_head = grid.by_units.Divide(i);
    const auto in_token = grid.by_heads.Divide(in_head.quotient);
    const std::int64_t token = in_token.quotient, head = in_token.remainder,
                       unit = in_head.remainder;
    const auto load = [&](const base::attention::HeadStrides& strides, const void* source) {
      return static_cast<const Unit*>(source)[strides.At(token, head) + unit * strides.element];
    };
    const std::int64_t slot = data.slots[token * layout.slot_stride];
    const Unit key = load(layout.sources[kKeys], data.sources[kKeys]);
    const Unit value = load(layout.sources[kValues], data.sources[kValues]);
    if (layout.IsBad(slot))
      return RecordFault(faults, core::Fault::Kind::kIndexOutOfRange, slot, layout.slots);
    if (slot == CacheWriteLayout::kSkipped) return;
    const auto place = grid.by_page_size.Divide(slot);
    const auto store = [&](const base::attention::PagedStrides& strides, void* cache, Unit moved) {
      StoreUnit(static_cast<Unit*>(cache) + strides.At(place.quotient, place.remainder, head) +
                    unit * strides.element,
                moved);
    };
    store(layout.caches[kKeys], data.caches[kKeys], key);
    store(layout.caches[kValues], data.caches[kValues], value);
  });
}

CacheWriteLayout InPacks(CacheWriteLayout layout, std::int64_t pack) {
  layout.head_size /= pack;
  for (const int side : {kKeys, kValues}) {
    auto& source = layout.sources[side];
    auto& cache = layout.caches[side];
    for (std::int64_t* stride :
         {&source.token, &source.head, &cache.page, &cache.token, &cache.head})
      *stride /= pack;
  }
  return layout;
}

}  // namespace

void CacheWriter::Run(const core::Context& context, const CacheWriteData& data) const {
  const std::int64_t pack = attention::PackOf(layout_.dtype);
  bool is_packed = layout_.head_size % pack == 0;
  for (const int side : {kKeys, kValues}) {
    is_packed =
        is_packed &&
        attention::IsPacked(data.sources[side], layout_.dtype, {layout_.sources[side], 0}, pack) &&
        attention::IsPacked(data.caches[side], layout_.dtype, layout_.caches[side], pack);
  }
  const CacheWriteLayout layout = is_packed ? InPacks(layout_, pack) : layout_;
  const CacheWriteGrid grid{layout.tokens * layout.heads * layout.head_size,
                            Divider(layout.head_size), Divider(layout.heads),
                            Divider(layout.page_size)};
  const auto kernel = is_packed                        ? WriteCache<uint4>
                      : ElementSize(layout.dtype) == 2 ? WriteCache<std::uint16_t>
                                                       : WriteCache<std::uint32_t>;
  Launch(context, kernel, WithPdl(TileGrid(grid.count, 1)), layout, data, grid, SinkFor(context));
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
