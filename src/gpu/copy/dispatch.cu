// `Cat` launches once for many inputs: for strips (strips.cuh), and for small inputs that are
// strided or have another dtype. Only a large one of those is worth a launch of the map engine.

#include "base/cat.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "gpu/backend.h"
#include "gpu/copy/cat_contiguous.cuh"
#include "gpu/elementwise/map.h"
#include "gpu/primitives/units.cuh"
#include "math/scalars.h"
#include "ops/copy/cat_layout.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::CatLayout;

struct StridedCatInput {
  static constexpr std::size_t kRank = 3;
  // From here on, the map engine gains more than its launch costs.
  static constexpr std::int64_t kMaxElements = 1 << 19;

  static bool Fits(const core::Layout& layout) {
    return layout.rank() <= kRank && layout.count() <= kMaxElements && Index32::Fits(layout);
  }

  void* to;
  void* from;
  std::int32_t strides[kRank][2];
  std::uint32_t sizes[kRank];
  std::uint32_t first_block;
  DataType dtype;
};

struct StridedCatTable {
  static constexpr std::size_t kCapacity = 63;  // In 4 KiB of parameters.

  StridedCatInput strided[kCapacity];
  int size;
  DataType dtype;
};

__global__ void __launch_bounds__(kThreads)
    CatStrided(const TRIOPS_GRID_CONSTANT StridedCatTable table) {
  int found = 0;
  for (int step = (StridedCatTable::kCapacity + 1) / 2; step > 0; step /= 2) {
    if (found + step < table.size && table.strided[found + step].first_block <= blockIdx.x)
      found += step;
  }
  const StridedCatInput& input = table.strided[found];
  unsigned rest = (blockIdx.x - input.first_block) * kThreads + threadIdx.x;
  std::int32_t to = 0;
  std::int32_t from = 0;
#pragma unroll
  for (std::size_t d = 0; d < StridedCatInput::kRank; ++d) {
    const auto coordinate = static_cast<std::int32_t>(rest % input.sizes[d]);
    rest /= input.sizes[d];
    to += coordinate * input.strides[d][0];
    from += coordinate * input.strides[d][1];
  }
  if (rest != 0) return;
  std::uint64_t bits = math::VisitWord(ElementSize(input.dtype), [&]<class Word>(Word) {
    return std::uint64_t{static_cast<const Word*>(input.from)[from]};
  });
  if (input.dtype != table.dtype)
    bits = math::ScalarToBits(math::ScalarFromBits(bits, input.dtype), table.dtype);
  math::VisitWord(ElementSize(table.dtype), [&]<class Word>(Word) {
    static_cast<Word*>(input.to)[to] = static_cast<Word>(bits);
  });
}

class Cat final : public ops::Cat {
 public:
  Cat(const std::vector<Tensor>& tensors, std::int64_t dim, const Tensor& out)
      : ops::Cat(tensors, dim, out), layout_(tensors, dim_, out) {
    const std::vector<CatLayout::Strip> strips = std::exchange(layout_.strips, {});
    const bool is_ragged = RunsOf(strips).unit_bytes() < 4;
    for (const CatLayout::Strip& strip : strips) {
      if (!Fits(strip.width) || !core::Fits32Bits(std::abs(strip.pitch)) ||
          (is_ragged && IsLong(strip))) {
        layout_.strided.push_back(layout_.AsStrided(strip));
        continue;
      }
      if (batches_.empty() || batches_.back().strips.size() == kMaxStrips ||
          !Fits(batches_.back().width + strip.width))
        batches_.emplace_back();
      batches_.back().strips.push_back(strip);
      batches_.back().width += strip.width;
    }
    for (CatLayout::StridedInput& input : std::exchange(layout_.strided, {})) {
      if (StridedCatInput::Fits(input.layout)) {
        layout_.strided.push_back(std::move(input));
      } else {
        large_.push_back({input.index, input.offset, Map(input.layout)});
      }
    }
  }

  void operator()(const std::vector<Tensor>& tensors, std::int64_t /*dim*/,
                  const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());
    for (const Batch& batch : batches_) CopyBatch(context, batch.strips, tensors, out);
    for (const MappedInput& input : large_)
      input.map.Copy(context, {Address(out, input.offset), out.dtype()}, tensors[input.index]);
    for (std::span small(layout_.strided); !small.empty();) {
      const std::size_t count = std::min(small.size(), +StridedCatTable::kCapacity);
      CopySmall(context, small.first(count), tensors, out);
      small = small.subspan(count);
    }
  }

 private:
  struct Batch {
    std::vector<CatLayout::Strip> strips;
    std::int64_t width = 0;
  };
  struct MappedInput {
    std::size_t index;
    std::int64_t offset;
    Map map;
  };

  static void* Address(const Tensor& out, std::int64_t offset) {
    return static_cast<char*>(out.data()) + offset * static_cast<std::int64_t>(out.element_size());
  }

  // With room for the threads that start beyond the end.
  bool Fits(std::int64_t width) const {
    return core::Fits32Bits(layout_.rows * width) && core::Fits32Bits(2 * layout_.rows * width);
  }

  // The map engine moves whole packs at any alignment, which such a strip repays a launch for.
  bool IsLong(const CatLayout::Strip& strip) const {
    const std::int64_t bytes = strip.width * static_cast<std::int64_t>(out_.element_size());
    return bytes >= 1 << 10 && bytes * layout_.rows >= 4 << 20;
  }

  Runs RunsOf(std::span<const CatLayout::Strip> strips) const {
    Runs runs(0, out_.element_size());
    runs.Step(layout_.pitch);
    for (const CatLayout::Strip& strip : strips)
      runs.Step(strip.offset | strip.width | strip.pitch);
    return runs;
  }

  void CopyBatch(const core::Context& context, std::span<const CatLayout::Strip> strips,
                 const std::vector<Tensor>& tensors, const Tensor& out) const {
    Runs runs = RunsOf(strips).At(out.data());
    for (const CatLayout::Strip& strip : strips) runs = runs.At(tensors[strip.index].data());
    VisitUnit(runs, [&]<class Unit>(Unit) {
      const auto launch = strips.size() <= kFewStrips ? LaunchStrips<Unit, kFewStrips>
                                                      : LaunchStrips<Unit, kMaxStrips>;
      launch(context, layout_, strips, runs.unit_shift(), tensors, out);
    });
  }

  static void CopySmall(const core::Context& context,
                        std::span<const CatLayout::StridedInput> strided,
                        const std::vector<Tensor>& tensors, const Tensor& out) {
    StridedCatTable table{.strided = {}, .size = 0, .dtype = out.dtype()};
    std::uint32_t blocks = 0;
    for (const auto& [index, offset, layout] : strided) {
      const Tensor& tensor = tensors[index];
      StridedCatInput& next = table.strided[table.size++];
      next = {Address(out, offset), tensor.data(), {}, {1, 1, 1}, blocks, tensor.dtype()};
      for (std::size_t d = 0; d < layout.rank(); ++d) {
        next.sizes[d] = static_cast<std::uint32_t>(layout.axes()[d].size);
        std::copy_n(layout.axes()[d].strides.begin(), 2, next.strides[d]);
      }
      blocks += static_cast<std::uint32_t>(math::CeilDiv(layout.count(), kThreads));
    }
    Launch(context, CatStrided, {blocks}, table);
  }

  CatLayout layout_;  // It keeps only the small strided.
  std::vector<Batch> batches_;
  std::vector<MappedInput> large_;
};

}  // namespace

void AddCat(Registry& registry) { registry.Add<ops::Cat, Cat>(kDeviceType); }

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
