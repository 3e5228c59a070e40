// `Cat` launches once for many inputs: for strips (strips.cuh), and for small inputs that are
// strided or have another dtype. Only a large one of those is worth a launch of the map engine.

#include "base/cat.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "gpu/backend.h"
#include "gpu/copy/strips.cuh"
#include "gpu/elementwise/map.h"
#include "gpu/primitives/units.cuh"
#include "math/scalars.h"
#include "ops/copy/cat_layout.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::CatLayout;

struct SmallPiece {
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

struct PieceTable {
  static constexpr std::size_t kCapacity = 63;  // In 4 KiB of parameters.

  SmallPiece pieces[kCapacity];
  int size;
  DataType dtype;
};

__global__ void __launch_bounds__(kThreads)
    CopyPieces(const TRIOPS_GRID_CONSTANT PieceTable table) {
  int found = 0;
  for (int step = (PieceTable::kCapacity + 1) / 2; step > 0; step /= 2) {
    if (found + step < table.size && table.pieces[found + step].first_block <= blockIdx.x)
      found += step;
  }
  const SmallPiece& piece = table.pieces[found];
  unsigned rest = (blockIdx.x - piece.first_block) * kThreads + threadIdx.x;
  std::int32_t to = 0;
  std::int32_t from = 0;
#pragma unroll
  for (std::size_t d = 0; d < SmallPiece::kRank; ++d) {
    const auto coordinate = static_cast<std::int32_t>(rest % piece.sizes[d]);
    rest /= piece.sizes[d];
    to += coordinate * piece.strides[d][0];
    from += coordinate * piece.strides[d][1];
  }
  if (rest != 0) return;
  std::uint64_t bits = math::VisitWord(ElementSize(piece.dtype), [&]<class Word>(Word) {
    return std::uint64_t{static_cast<const Word*>(piece.from)[from]};
  });
  if (piece.dtype != table.dtype)
    bits = math::ScalarToBits(math::ScalarFromBits(bits, piece.dtype), table.dtype);
  math::VisitWord(ElementSize(table.dtype), [&]<class Word>(Word) {
    static_cast<Word*>(piece.to)[to] = static_cast<Word>(bits);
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
        layout_.pieces.push_back(layout_.AsPiece(strip));
        continue;
      }
      if (batches_.empty() || batches_.back().strips.size() == kMaxStrips ||
          !Fits(batches_.back().width + strip.width))
        batches_.emplace_back();
      batches_.back().strips.push_back(strip);
      batches_.back().width += strip.width;
    }
    for (CatLayout::Piece& piece : std::exchange(layout_.pieces, {})) {
      if (SmallPiece::Fits(piece.layout)) {
        layout_.pieces.push_back(std::move(piece));
      } else {
        large_.push_back({piece.index, piece.offset, Map(piece.layout)});
      }
    }
  }

  void operator()(const std::vector<Tensor>& tensors, std::int64_t /*dim*/,
                  const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());
    for (const Batch& batch : batches_) CopyBatch(context, batch.strips, tensors, out);
    for (const LargePiece& piece : large_)
      piece.map.Copy(context, {Address(out, piece.offset), out.dtype()}, tensors[piece.index]);
    for (std::span small(layout_.pieces); !small.empty();) {
      const std::size_t count = std::min(small.size(), +PieceTable::kCapacity);
      CopySmall(context, small.first(count), tensors, out);
      small = small.subspan(count);
    }
  }

 private:
  struct Batch {
    std::vector<CatLayout::Strip> strips;
    std::int64_t width = 0;
  };
  struct LargePiece {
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

  static void CopySmall(const core::Context& context, std::span<const CatLayout::Piece> pieces,
                        const std::vector<Tensor>& tensors, const Tensor& out) {
    PieceTable table{.pieces = {}, .size = 0, .dtype = out.dtype()};
    std::uint32_t blocks = 0;
    for (const auto& [index, offset, layout] : pieces) {
      const Tensor& tensor = tensors[index];
      SmallPiece& next = table.pieces[table.size++];
      next = {Address(out, offset), tensor.data(), {}, {1, 1, 1}, blocks, tensor.dtype()};
      for (std::size_t d = 0; d < layout.rank(); ++d) {
        next.sizes[d] = static_cast<std::uint32_t>(layout.axes()[d].size);
        std::copy_n(layout.axes()[d].strides.begin(), 2, next.strides[d]);
      }
      blocks += static_cast<std::uint32_t>(math::CeilDiv(layout.count(), kThreads));
    }
    Launch(context, CopyPieces, {blocks}, table);
  }

  CatLayout layout_;  // It keeps only the small pieces.
  std::vector<Batch> batches_;
  std::vector<LargePiece> large_;
};

}  // namespace

void AddCat(Registry& registry) { registry.Add<ops::Cat, Cat>(kDeviceType); }

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
