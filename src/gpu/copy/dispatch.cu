// Chooses the kernel for each input of `Cat`. Strips go in batches to cat_contiguous.cuh, and small
// strided or converted inputs in batches to cat_strided.cuh. Only a large input that fits neither
// is worth its own launch of the map engine.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <utility>

#include "core/dispatch/small_call.h"
#include "gpu/copy/cat_contiguous.cuh"
#include "gpu/copy/cat_strided.cuh"
#include "gpu/copy/concat.h"
#include "gpu/copy/tuning.h"
#include "gpu/primitives/units.cuh"
#include "gpu/runtime/device_info.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::CatLayout;
using concat_tuning::kFewStrips;

void* Address(const Tensor& out, std::int64_t offset) {
  return static_cast<char*>(out.data()) + offset * static_cast<std::int64_t>(out.element_size());
}

// Whether strips of this total width can be counted in 32 bits. The factor of 2 leaves room for the
// threads that start beyond the end, and the first test keeps that product from overflowing.
bool FitsOneLaunch(const CatLayout& layout, std::int64_t width) {
  return core::Fits32Bits(layout.rows * width) && core::Fits32Bits(2 * layout.rows * width);
}

bool IsLarge(const CatLayout& layout, const CatLayout::Strip& strip) {
  const std::int64_t bytes = strip.width * layout.element_size;
  return bytes >= concat_tuning::kMinMappedRowBytes &&
         bytes * layout.rows >= concat_tuning::kMinMappedBytes;
}

bool FitsStridedKernel(const core::Layout& layout) {
  return layout.rank() <= StridedCatInput::kRank &&
         layout.count() <= concat_tuning::kMaxBatchedElements && Index32::Fits(layout);
}

Runs RunsOf(const CatLayout& layout, std::span<const CatLayout::Strip> strips) {
  Runs runs(0, static_cast<std::size_t>(layout.element_size));
  runs.Step(layout.pitch);
  for (const CatLayout::Strip& strip : strips) runs.Step(strip.offset | strip.width | strip.pitch);
  return runs;
}

void CopyStrided(const core::Context& context, std::span<const CatLayout::StridedInput> inputs,
                 const std::vector<Tensor>& tensors, const Tensor& out) {
  using concat_tuning::kStridedItems;
  const bool is_small = core::IsSmallCall(out.numel(), concat_tuning::kSingleItemWeight);
  const unsigned block_size = kThreads * (is_small ? 1 : kStridedItems);
  StridedCatTable table{.inputs = {}, .size = 0, .dtype = out.dtype()};
  std::uint32_t blocks = 0;
  for (const auto& [index, offset, layout] : inputs) {
    const Tensor& tensor = tensors[index];
    StridedCatInput& next = table.inputs[table.size++];
    next = {Address(out, offset), tensor.data(), {}, {1, 1, 1}, blocks, tensor.dtype()};
    for (std::size_t d = 0; d < layout.rank(); ++d) {
      next.sizes[d] = static_cast<std::uint32_t>(layout.axes()[d].size);
      std::copy_n(layout.axes()[d].strides.begin(), 2, next.strides[d]);
    }
    blocks += static_cast<std::uint32_t>(math::CeilDiv(layout.count(), block_size));
  }
  Launch(context, is_small ? CatStrided<1> : CatStrided<kStridedItems>, {blocks}, table);
}

}  // namespace

Concat::Concat(CatLayout layout)
    : layout_(std::move(layout)),
      min_threads_(std::max<std::int64_t>(
          DeviceInfo::Current().BusyThreads() / concat_tuning::kOccupancyDivisor, 1)) {
  const std::vector<CatLayout::Strip> strips = std::exchange(layout_.strips, {});
  const bool is_misaligned = RunsOf(layout_, strips).unit_bytes() < concat_tuning::kMinUnitBytes;
  for (const CatLayout::Strip& strip : strips) {
    if (!FitsOneLaunch(layout_, strip.width) || !core::Fits32Bits(std::abs(strip.pitch)) ||
        (is_misaligned && IsLarge(layout_, strip))) {
      layout_.strided.push_back(layout_.AsStrided(strip));
      continue;
    }
    if (batches_.empty() || batches_.back().strips.size() == kMaxStrips ||
        !FitsOneLaunch(layout_, batches_.back().width + strip.width))
      batches_.emplace_back();
    batches_.back().strips.push_back(strip);
    batches_.back().width += strip.width;
  }
  for (CatLayout::StridedInput& input : std::exchange(layout_.strided, {})) {
    if (FitsStridedKernel(input.layout)) {
      layout_.strided.push_back(std::move(input));
    } else {
      mapped_.push_back({input.index, input.offset, Map(input.layout)});
    }
  }
}

void Concat::Run(const core::Context& context, const std::vector<Tensor>& tensors,
                 const Tensor& out) const {
  for (const Batch& batch : batches_) {
    Runs runs = RunsOf(layout_, batch.strips).At(out.data());
    for (const CatLayout::Strip& strip : batch.strips) runs = runs.At(tensors[strip.index].data());
    VisitUnit(runs, [&]<class Unit>(Unit) {
      const auto launch = batch.strips.size() <= kFewStrips ? LaunchStrips<Unit, kFewStrips>
                                                            : LaunchStrips<Unit, kMaxStrips>;
      launch(context, layout_, batch.strips, runs.unit_shift(), min_threads_, tensors, out);
    });
  }
  for (const MappedInput& input : mapped_)
    input.map.Copy(context, {Address(out, input.offset), out.dtype()}, tensors[input.index]);
  for (std::span rest(layout_.strided); !rest.empty();) {
    const std::size_t count = std::min(rest.size(), std::size_t{StridedCatTable::kCapacity});
    CopyStrided(context, rest.first(count), tensors, out);
    rest = rest.subspan(count);
  }
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
