// OpenMP's threads share out the tiles of a product, and each multiplies its own with our loops or
// with OpenBLAS on that one thread: a second team, OpenBLAS's, would fight ours for the cores. A
// tile is used where it lies if the method takes it so. Otherwise, as for the half types, it is
// converted into scratch memory that stays in the cache.

#include <algorithm>
#include <optional>

#include "core/dispatch/plan_log.h"
#include "cpu/backend.h"
#include "cpu/elementwise/map.h"
#include "cpu/matmul/tiling.h"
#include "cpu/runtime/openblas.h"
#include "cpu/runtime/parallel.h"
#include "math/divider.h"
#include "math/scalars.h"
#include "ops/matmul/lowering.h"

namespace infini::ops::inline triops_abi::cpu {
namespace blas {
namespace {

using base::ProductData;
using base::ProductLayout;
using math::CeilDiv;
using Count = std::int64_t;
using Method = Tiling::Method;

// A part of a product, with the dtype of each operand.
struct Tile {
  void* At(std::size_t k, std::size_t axis, Count start) const {
    if (data.pointers[k] == nullptr) return nullptr;
    return static_cast<char*>(data.pointers[k]) +
           start * layout.stride(k, axis) * static_cast<Count>(ElementSize(dtypes[k]));
  }

  void Narrow(std::size_t axis, Count start, Count most) {
    for (std::size_t k = 0; k < dtypes.size(); ++k) data.pointers[k] = At(k, axis, start);
    layout.axes[axis].size = std::min(most, layout.size(axis) - start);
  }

  // Makes an operand dense in `memory`, without moving it there. What is shared stays shared.
  void Relocate(std::size_t k, void* memory, bool is_by_columns) {
    const auto [rows, columns] = base::kMatrixAxes[k];
    Count count = 1;
    for (const std::size_t d :
         {is_by_columns ? rows : columns, is_by_columns ? columns : rows, kBatch}) {
      const bool is_shared = layout.size(d) == 1 || (d == kBatch && layout.stride(k, d) == 0);
      layout.axes[d].strides[k] = is_shared ? 0 : count;
      count *= is_shared ? 1 : layout.size(d);
    }
    data.pointers[k] = memory;
    dtypes[k] = layout.dtype;
  }

  void CopyFrom(const core::Context& context, std::size_t target, const Tile& from,
                std::size_t source) const {
    Map(ProductLayout::Copying(layout, target, from.layout, source))
        .Copy(context, {data.pointers[target], dtypes[target]},
              {from.data.pointers[source], from.dtypes[source]});
  }

  // From here on, sums are added to what `out` holds.
  void AddToOut() {
    for (core::Axis& axis : layout.axes) axis.strides[kAddend] = axis.strides[kOut];
    data.pointers[kAddend] = data.pointers[kOut];
    dtypes[kAddend] = dtypes[kOut];
  }

  ProductLayout layout;  // Its dtype is that of the sums.
  ProductData data;
  std::array<DataType, 4> dtypes;
};

class Multiplier {
 public:
  Multiplier(const char* op, int /*device*/, const ProductLayout& layout,
             core::Workspace& workspace)
      : is_transposed_(IsBetterTransposed(layout)),
        layout_(is_transposed_ ? layout.Transposed() : layout),
        tiling_(layout_),
        sum_(base::SumType(layout.dtype)),
        one_(math::ScalarToBits(1, sum_)),
        loop_(tiling_.method == Method::kDots ? DotLoop(sum_) : StripLoop(sum_)),
        slots_(std::min<Count>(tiling_.useful_threads, PlannedThreads())) {
    if (tiling_.method == Method::kLibrary) {
      library_ = &OpenBlas::Load(op);
      slots_ = std::min<Count>(slots_, library_->MaxCallers());
    }
    core::Notes::Add(library_ != nullptr               ? "OpenBLAS"
                     : tiling_.method == Method::kDots ? "Dots"
                                                       : "Strips");
    const auto size = static_cast<Count>(ElementSize(sum_));
    for (const std::size_t k : {kOut, kLeft, kRight}) {
      if (!tiling_.is_staged[k]) continue;
      const auto [rows, columns] = base::kMatrixAxes[k];
      const Extents& tile = tiling_.largest;
      slot_bytes_[k] = CeilDiv<Count>(tile[kBatch] * tile[rows] * tile[columns] * size, 128) * 128;
      scratch_[k] = workspace.Reserve<char>(slots_ * slot_bytes_[k]);
    }
    if (tiling_.parts > 1)
      partial_ = workspace.Reserve<char>(tiling_.parts * layout.outputs() * size);
  }

  void Run(const core::Context& context, const ProductData& data) const {
    Tile whole{layout_, data, {}};
    whole.layout.dtype = sum_;
    // Integers of the sums' width are used as they are.
    whole.dtypes.fill(ElementSize(layout_.dtype) < 4 ? layout_.dtype : sum_);
    if (is_transposed_) std::swap(whole.data.pointers[kLeft], whole.data.pointers[kRight]);
    if (layout_.size(kDepth) == 0) {  // Empty factors may have no address to step from.
      for (core::Axis& axis : whole.layout.axes) axis.strides[kLeft] = axis.strides[kRight] = 0;
    }
    const Count threads = std::min<Count>(slots_, ThreadCount());
    const Extents extents = tiling_.TileFor(layout_, threads);
    std::optional<BlasSession> session;
    if (library_ != nullptr) session.emplace(*library_, static_cast<int>(threads), 1);
    if (tiling_.parts == 1) {
      return ForTiles(
          whole, extents, 1, threads, [&](const Tile& tile, Count /*part*/, Count slot) {
            Write(context, tile, slot, [&](Tile& staged) { Accumulate(context, staged, slot); });
          });
    }

    Tile parts = whole;
    parts.data = {
        {nullptr, nullptr, whole.data.pointers[kLeft], whole.data.pointers[kRight]}, 0, one_};
    parts.Relocate(kOut, partial_.In(context), false);
    const Count part_bytes = layout_.outputs() * static_cast<Count>(ElementSize(sum_));
    ForTiles(parts, extents, tiling_.parts, threads, [&](Tile tile, Count part, Count slot) {
      tile.Narrow(kDepth, part * tiling_.part_depth, tiling_.part_depth);
      tile.data.pointers[kOut] = static_cast<char*>(tile.data.pointers[kOut]) + part * part_bytes;
      Accumulate(context, tile, slot);
    });
    AddParts(context, whole, parts, extents, threads);
  }

 private:
  // Strips need long rows, which a column that is written from a column-major `a` becomes. Rows of
  // `a` that are too short for dots are staged so.
  static bool IsBetterTransposed(const ProductLayout& layout) {
    if (layout.size(kColumn) != 1 || layout.size(kRow) == 1) return false;
    return layout.stride(kLeft, kRow) == 1 ||
           (layout.size(kRow) >= kManyDots && layout.size(kDepth) < kShortestDot);
  }

  // Calls `run(tile, part, slot)`, with a slot of scratch memory that no other thread has.
  template <class Body>
  static void ForTiles(const Tile& whole, const Extents& extents, Count parts, Count threads,
                       const Body& run) {
    const auto count = [&](std::size_t d) { return CeilDiv(whole.layout.size(d), extents[d]); };
    const Extents counts{count(kBatch), count(kRow), count(kColumn), parts};
    const Count tasks = counts[kBatch] * counts[kRow] * counts[kColumn] * parts;
    const Count slots = std::min(threads, tasks);
    ParallelFor(slots, kBytesPerThread, [&](Count slot, Count next) {
      for (Count task = tasks * slot / slots; task < tasks * next / slots; ++task) {
        Tile tile = whole;
        Count rest = task;
        for (const std::size_t d : {kColumn, kRow, kBatch}) {
          if (counts[d] == 1) continue;
          tile.Narrow(d, rest % counts[d] * extents[d], extents[d]);
          rest /= counts[d];
        }
        run(tile, rest, slot);
      }
    });
  }

  void* Scratch(const core::Context& context, std::size_t k, Count slot) const {
    return scratch_[k].In(context) + slot * slot_bytes_[k];
  }

  // Runs `multiply` with an `out` and an addend that suit the method.
  template <class Multiply>
  void Write(const core::Context& context, const Tile& tile, Count slot,
             const Multiply& multiply) const {
    Tile staged = tile;
    if (tiling_.is_staged[kOut]) staged.Relocate(kOut, Scratch(context, kOut, slot), false);
    void* const addend = tile.data.pointers[kAddend];
    if (addend != nullptr && addend != staged.data.pointers[kOut] &&
        (tiling_.is_staged[kAddend] || library_ != nullptr)) {
      staged.CopyFrom(context, kOut, tile, kAddend);
      staged.AddToOut();
    }
    multiply(staged);
    if (tiling_.is_staged[kOut]) tile.CopyFrom(context, kOut, staged, kOut);
  }

  void Accumulate(const core::Context& context, Tile tile, Count slot) const {
    const Count step = tiling_.largest[kDepth];
    for (Count start = 0; start == 0 || start < tile.layout.size(kDepth); start += step) {
      Tile layer = tile;
      layer.Narrow(kDepth, start, step);
      for (const std::size_t k : {kLeft, kRight}) {
        if (!tiling_.is_staged[k] || layer.layout.size(kDepth) == 0) continue;
        const Tile source = layer;
        layer.Relocate(k, Scratch(context, k, slot), IsStagedByColumns(k));
        layer.CopyFrom(context, k, source, k);
      }
      if (library_ != nullptr) {
        library_->Multiply(base::GemmOf(layer.layout, layer.data));
      } else {
        loop_(layer.layout, layer.data);
      }
      tile.AddToOut();
      tile.data.beta = one_;
    }
  }

  // A factor keeps its own order if the method takes either.
  bool IsStagedByColumns(std::size_t k) const {
    if (tiling_.method == Method::kDots) return k == kRight;
    if (tiling_.method == Method::kStrips && k == kRight) return false;
    const auto [rows, columns] = base::kMatrixAxes[k];
    return std::abs(layout_.stride(k, rows)) < std::abs(layout_.stride(k, columns));
  }

  // Each row of `out` is the product of a row of ones and that row's parts.
  void AddParts(const core::Context& context, Tile whole, const Tile& parts, const Extents& extents,
                Count threads) const {
    for (std::size_t d = 0; d < whole.layout.axes.size(); ++d) {
      whole.layout.axes[d].strides[kLeft] = 0;
      whole.layout.axes[d].strides[kRight] = parts.layout.stride(kOut, d);
    }
    whole.layout.axes[kDepth] = {tiling_.parts, {0, 0, 0, layout_.outputs()}};
    whole.data.pointers[kLeft] = const_cast<std::uint64_t*>(&one_);
    whole.data.pointers[kRight] = parts.data.pointers[kOut];
    whole.dtypes[kRight] = sum_;
    ForTiles(whole, extents, 1,
             layout_.outputs() * tiling_.parts < kBytesPerThread / 4 ? 1 : threads,
             [&](const Tile& tile, Count /*part*/, Count slot) {
               Write(context, tile, slot, [&](Tile rows) {
                 rows.layout.axes[kBatch] = std::exchange(rows.layout.axes[kRow], {});
                 StripLoop(sum_)(rows.layout, rows.data);
               });
             });
  }

  bool is_transposed_;
  ProductLayout layout_;
  Tiling tiling_;
  DataType sum_;
  std::uint64_t one_;
  Loop loop_;
  Count slots_;
  const OpenBlas* library_ = nullptr;
  Extents slot_bytes_{};
  std::array<core::Workspace::Part<char>, 4> scratch_;
  core::Workspace::Part<char> partial_;
};

}  // namespace
}  // namespace blas

void AddProducts(Registry& registry) {
  lowering::AddProducts<Map, blas::Multiplier>(registry, kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::cpu
