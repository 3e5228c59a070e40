// Blocked GEMM and GEMV on the CPU. OpenMP's threads share out the tiles of `out`, and each
// multiplies its own with a microkernel or with single-threaded OpenBLAS, whose own threads would
// compete with ours for the cores. A tile is read in place if the method takes its dtype and
// strides. Otherwise it is staged: converted into scratch memory that stays in the cache. With few
// outputs, K is split too, and the partial sums are added in a fixed order.

#include "cpu/matmul/matmul.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>

#include "core/dispatch/plan_log.h"
#include "cpu/elementwise/map.h"
#include "cpu/matmul/amx.h"
#include "cpu/matmul/tuning.h"
#include "cpu/primitives/block.h"
#include "cpu/runtime/openblas.h"
#include "cpu/runtime/parallel.h"
#include "cpu/runtime/team.h"
#include "math/divider.h"
#include "math/scalars.h"

namespace infini::ops::inline triops_abi::cpu::matmul {
namespace {

using base::MatmulData;
using base::MatmulLayout;
using math::CeilDiv;
using Count = std::int64_t;
using Method = Tiling::Method;

// Keeps the scratch memory of two threads on separate pairs of cache lines.
constexpr Count kSlotAlignment = 128;

// Calls `run(tile, split, slot)` for every tile and split. `slot` numbers the scratch memory that
// belongs to the calling thread.
template <class Tile, class Body>
void ForTiles(const Tile& whole, const Extents& extents, Count splits, Count threads,
              const Body& run) {
  const auto count = [&](std::size_t d) { return CeilDiv(whole.layout.size(d), extents[d]); };
  const Extents counts{count(kBatch), count(kM), count(kN), splits};
  const Count tasks = counts[kBatch] * counts[kM] * counts[kN] * splits;
  const Count slots = std::min(threads, tasks);
  ParallelFor(slots, kBytesPerThread, [&](Count slot, Count next) {
    for (Count task = tasks * slot / slots; task < tasks * next / slots; ++task) {
      Tile tile = whole;
      Count rest = task;
      for (const std::size_t d : {kN, kM, kBatch}) {
        if (counts[d] == 1) continue;
        tile.Narrow(d, rest % counts[d] * extents[d], extents[d]);
        rest /= counts[d];
      }
      run(tile, rest, slot);
    }
  });
}

Microkernel KernelFor(const MatmulLayout& layout, const Tiling& tiling) {
  const DataType sum = base::SumType(layout.dtype);
  if (tiling.method == Method::kAmx) return amx::Multiply;
  if (tiling.method == Method::kSkinnyByRows) return SkinnyByRowsKernel(layout.dtype);
  if (tiling.method == Method::kSkinny)
    return SkinnyKernel(tiling.is_staged[kB] ? sum : layout.dtype);
  return tiling.method == Method::kGemv ? GemvKernel(sum) : GemmKernel(sum);
}

// Whether one call of a microkernel, on the operands themselves, computes the whole product.
bool IsOneTile(const MatmulLayout& layout, const Tiling& tiling) {
  const auto is_whole = [&](std::size_t d) { return layout.size(d) <= tiling.largest[d]; };
  return tiling.method != Method::kOpenBlas && tiling.useful_threads == 1 && tiling.splits == 1 &&
         std::ranges::count(tiling.is_staged, true) == 0 &&
         std::ranges::all_of(std::array{kBatch, kM, kN, kK}, is_whole) && layout.outputs() > 0;
}

// In the order of `Method`.
constexpr const char* kMethodNames[] = {"RegisterTileGemm", "Gemv",    "SkinnyGemm",
                                        "SkinnyGemmByRows", "AmxGemm", "OpenBLAS"};

Count RoundUp(Count count, Count unit) { return CeilDiv(count, unit) * unit; }

}  // namespace

// A block of a product, with the dtype that each operand is stored in.
struct Matmul::Tile {
  void* At(std::size_t operand, std::size_t axis, Count start) const {
    if (data.pointers[operand] == nullptr) return nullptr;
    return static_cast<char*>(data.pointers[operand]) +
           start * layout.stride(operand, axis) * static_cast<Count>(ElementSize(dtypes[operand]));
  }

  void Narrow(std::size_t axis, Count start, Count most) {
    for (std::size_t operand = 0; operand < dtypes.size(); ++operand)
      data.pointers[operand] = At(operand, axis, start);
    layout.axes[axis].size = std::min(most, layout.size(axis) - start);
  }

  // Points an operand at dense storage in `memory`, without copying it. A broadcast batch stays so.
  void Relocate(std::size_t operand, void* memory, bool is_by_columns) {
    const auto [rows, columns] = base::kMatrixAxes[operand];
    Count count = 1;
    for (const std::size_t d :
         {is_by_columns ? rows : columns, is_by_columns ? columns : rows, kBatch}) {
      const bool is_shared = layout.size(d) == 1 || (d == kBatch && layout.stride(operand, d) == 0);
      layout.axes[d].strides[operand] = is_shared ? 0 : count;
      count *= is_shared ? 1 : layout.size(d);
    }
    data.pointers[operand] = memory;
    dtypes[operand] = layout.dtype;
  }

  // Planning a map takes as long as copying thousands of elements, so the usual copies go without.
  void CopyFrom(const core::Context& context, std::size_t destination, const Tile& from,
                std::size_t source) const {
    auto [outer, inner] = base::kMatrixAxes[destination];
    if (layout.size(inner) == 1 || !layout.IsDense(destination, inner)) std::swap(outer, inner);
    const Block block{layout.size(inner), layout.size(outer), from.layout.stride(source, inner),
                      from.layout.stride(source, outer)};
    if (layout.size(kBatch) == 1 && layout.IsDense(destination, inner)) {
      if (dtypes[destination] == from.dtypes[source]) {
        return PackBlock(data.pointers[destination], layout.stride(destination, outer),
                         from.data.pointers[source], block, ElementSize(dtypes[destination]));
      }
      if (from.layout.IsDense(source, inner) &&
          (block.rows == 1 || block.columns >= kMinConvertedRow)) {
        const Converter convert(dtypes[destination], from.dtypes[source]);
        for (Count i = 0; i < block.rows; ++i)
          convert(At(destination, outer, i), from.At(source, outer, i), block.columns);
        return;
      }
    }
    Map(MatmulLayout::CopyLayout(layout, destination, from.layout, source))
        .Copy(context, {data.pointers[destination], dtypes[destination]},
              {from.data.pointers[source], from.dtypes[source]});
  }

  // Makes `out` the addend, so that the next product accumulates into it.
  void AddToOut() {
    for (core::Axis& axis : layout.axes) axis.strides[kAddend] = axis.strides[kOut];
    data.pointers[kAddend] = data.pointers[kOut];
    dtypes[kAddend] = dtypes[kOut];
  }

  MatmulLayout layout;  // Its dtype is the accumulator's.
  MatmulData data;
  std::array<DataType, 4> dtypes;
};

Matmul::Matmul(const char* op, int /*device*/, const MatmulLayout& layout,
               core::Workspace& workspace)
    : is_transposed_(IsBetterTransposed(layout)),
      layout_(is_transposed_ ? layout.Transposed() : layout),
      tiling_(layout_),
      sum_(base::SumType(layout.dtype)),
      one_(math::ScalarToBits(1, sum_)),
      kernel_(KernelFor(layout_, tiling_)),
      slots_(std::min<Count>(tiling_.useful_threads, PlannedThreads())) {
  if (tiling_.method == Method::kOpenBlas) {
    library_ = &OpenBlas::Load(op);
    slots_ = std::min<Count>(slots_, library_->MaxCallers());
  }
  core::Notes::Add(kMethodNames[static_cast<int>(tiling_.method)]);
  for (const std::size_t operand : {kOut, kA, kB}) {
    if (!tiling_.is_staged[operand]) continue;
    slot_bytes_[operand] = RoundUp(StagedBytes(operand), kSlotAlignment);
    scratch_[operand] = workspace.Reserve<char>(slots_ * slot_bytes_[operand]);
  }
  const auto size = static_cast<Count>(ElementSize(sum_));
  if (tiling_.splits > 1)
    partials_ = workspace.Reserve<char>(tiling_.splits * layout.outputs() * size);
}

Count Matmul::StagedBytes(std::size_t operand) const {
  const Extents& tile = tiling_.largest;
  if (tiling_.method == Method::kAmx && operand == kA) {
    return RoundUp(tile[kM], amx::kTileSide) * RoundUp(tile[kK], amx::kTileDepth) *
           Count{sizeof(math::BFloat16)};
  }
  const auto [rows, columns] = base::kMatrixAxes[operand];
  return tile[kBatch] * tile[rows] * tile[columns] * static_cast<Count>(ElementSize(sum_));
}

Matmul::Tile Matmul::Whole(const MatmulData& data) const {
  Tile whole{layout_, data, {}};
  whole.layout.dtype = sum_;
  // Integers of 4 or 8 bytes are read as unsigned. Narrower dtypes stay as they are until they are
  // staged, or a microkernel converts them.
  for (std::size_t operand = 0; operand < whole.dtypes.size(); ++operand) {
    const DataType dtype = layout_.TypeOf(operand);
    whole.dtypes[operand] = ElementSize(dtype) < 4 ? dtype : sum_;
  }
  if (is_transposed_) std::swap(whole.data.pointers[kA], whole.data.pointers[kB]);
  if (layout_.size(kK) == 0) {  // Empty factors may have no address to step from.
    for (core::Axis& axis : whole.layout.axes) axis.strides[kA] = axis.strides[kB] = 0;
  }
  return whole;
}

void Matmul::Run(const core::Context& context, const MatmulData& data) const {
  const Tile whole = Whole(data);
  if (IsOneTile(layout_, tiling_))
    return ParallelFor(1, 1, [&](Count, Count) { kernel_(whole.layout, whole.data); });
  const Count threads = std::min<Count>(slots_, ThreadCount());
  const Extents extents = tiling_.TileFor(layout_, threads);
  std::optional<BlasSession> session;
  if (library_ != nullptr) session.emplace(*library_, static_cast<int>(threads), 1);
  if (tiling_.splits == 1) {
    return ForTiles(whole, extents, 1, threads, [&](const Tile& tile, Count /*split*/, Count slot) {
      MultiplyTile(context, tile, slot);
    });
  }

  Tile splits = whole;
  splits.data = {{nullptr, nullptr, whole.data.pointers[kA], whole.data.pointers[kB]}, 0, one_};
  splits.Relocate(kOut, partials_.In(context), false);
  const Count split_bytes = layout_.outputs() * static_cast<Count>(ElementSize(sum_));
  ForTiles(splits, extents, tiling_.splits, threads, [&](Tile tile, Count split, Count slot) {
    tile.Narrow(kK, split * tiling_.k_per_split, tiling_.k_per_split);
    tile.data.pointers[kOut] = static_cast<char*>(tile.data.pointers[kOut]) + split * split_bytes;
    Accumulate(context, tile, slot);
  });
  ReduceSplits(context, whole, splits, extents, threads);
}

// Bands differ in size, so the threads claim their tasks as they go.
void Matmul::RunBands(const core::Context& context, const MatmulData& data,
                      std::span<const Band> bands) const {
  const Tile whole = Whole(data);
  const int threads = std::min(static_cast<int>(slots_), ThreadCount());
  const Count columns = layout_.size(kN);
  const Count pieces = std::max(CeilDiv<Count>(threads * kGroupedTasksPerThread, std::ssize(bands)),
                                CeilDiv(columns, tiling_.largest[kN]));
  const Count width =
      std::min(RoundUp(CeilDiv(columns, pieces), 2 * kBlasGranule), tiling_.largest[kN]);
  const Count tasks_per_band = CeilDiv(columns, width);
  ShareOut(std::ssize(bands) * tasks_per_band, threads, [&](int slot, Span tasks) {
    for (Count task = tasks.begin; task < tasks.end; ++task) {
      const Band& band = bands[static_cast<std::size_t>(task / tasks_per_band)];
      Tile tile = whole;
      tile.Narrow(kBatch, band.matrix, 1);
      tile.Narrow(kM, band.first_row, band.rows);
      tile.Narrow(kN, task % tasks_per_band * width, width);
      MultiplyTile(context, tile, slot);
    }
  });
}

void* Matmul::Scratch(const core::Context& context, std::size_t operand, Count slot) const {
  return scratch_[operand].In(context) + slot * slot_bytes_[operand];
}

// Calls `multiply` with a tile whose `out` and addend the method can take, and copies a staged
// `out` back.
template <class Multiply>
void Matmul::WithStagedOutput(const core::Context& context, const Tile& tile, Count slot,
                              const Multiply& multiply) const {
  Tile staged = tile;
  if (tiling_.is_staged[kOut])
    staged.Relocate(kOut, Scratch(context, kOut, slot), IsStagedByColumns(kOut));
  void* const addend = tile.data.pointers[kAddend];
  if (addend != nullptr && addend != staged.data.pointers[kOut] &&
      (tiling_.is_staged[kAddend] || library_ != nullptr)) {
    staged.CopyFrom(context, kOut, tile, kAddend);
    staged.AddToOut();
  }
  multiply(staged);
  if (tiling_.is_staged[kOut]) tile.CopyFrom(context, kOut, staged, kOut);
}

void Matmul::MultiplyTile(const core::Context& context, const Tile& tile, Count slot) const {
  WithStagedOutput(context, tile, slot, [&](Tile& staged) { Accumulate(context, staged, slot); });
}

// Multiplies one tile of `out`, a block of K at a time.
void Matmul::Accumulate(const core::Context& context, Tile tile, Count slot) const {
  const Count step = tiling_.largest[kK];
  for (Count start = 0; start == 0 || start < tile.layout.size(kK); start += step) {
    Tile layer = tile;
    layer.Narrow(kK, start, step);
    for (const std::size_t operand : {kA, kB}) {
      if (!tiling_.is_staged[operand] || layer.layout.size(kK) == 0) continue;
      const Tile source = layer;
      layer.Relocate(operand, Scratch(context, operand, slot), IsStagedByColumns(operand));
      if (tiling_.method == Method::kAmx) {
        amx::PackRows(source.layout, source.data.pointers[kA], layer.data.pointers[kA]);
      } else {
        layer.CopyFrom(context, operand, source, operand);
      }
    }
    if (library_ != nullptr) {
      library_->Multiply(base::GemmOf(layer.layout, layer.data));
    } else {
      kernel_(layer.layout, layer.data);
    }
    tile.AddToOut();
    tile.data.beta = one_;
  }
}

// Whether the staged copy of an operand is column-major. It keeps the operand's own order if the
// method takes either.
bool Matmul::IsStagedByColumns(std::size_t operand) const {
  if (operand == kOut && (tiling_.method != Method::kAmx || tiling_.splits > 1)) return false;
  if (tiling_.method == Method::kGemv || tiling_.method == Method::kSkinny) return operand == kB;
  if (tiling_.method == Method::kRegisterTile && operand == kB) return false;
  const auto [rows, columns] = base::kMatrixAxes[operand];
  return std::abs(layout_.stride(operand, rows)) < std::abs(layout_.stride(operand, columns));
}

// Adds the partial sums of split-K by one more GEMM, which also applies alpha and beta: each row of
// `out` is a row of ones times the matrix of that row's partial sums.
void Matmul::ReduceSplits(const core::Context& context, Tile whole, const Tile& splits,
                          const Extents& extents, Count threads) const {
  for (std::size_t d = 0; d < whole.layout.axes.size(); ++d) {
    whole.layout.axes[d].strides[kA] = 0;
    whole.layout.axes[d].strides[kB] = splits.layout.stride(kOut, d);
  }
  whole.layout.axes[kK] = {tiling_.splits, {0, 0, 0, layout_.outputs()}};
  whole.data.pointers[kA] = const_cast<std::uint64_t*>(&one_);
  whole.data.pointers[kB] = splits.data.pointers[kOut];
  whole.dtypes[kB] = sum_;
  ForTiles(whole, extents, 1,
           layout_.outputs() * tiling_.splits < kMinThreadedPartials ? 1 : threads,
           [&](const Tile& tile, Count /*split*/, Count slot) {
             WithStagedOutput(context, tile, slot, [&](Tile rows) {
               rows.layout.axes[kBatch] = std::exchange(rows.layout.axes[kM], {});
               GemmKernel(sum_)(rows.layout, rows.data);
             });
           });
}

}  // namespace infini::ops::inline triops_abi::cpu::matmul
