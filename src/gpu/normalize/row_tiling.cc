#include "gpu/normalize/row_tiling.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "gpu/normalize/tuning.h"
#include "gpu/tuning.h"
#include "ops/normalize/engine.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using math::CeilDiv;

constexpr int kWarp = 32;  // `kLogicalWarp`, which is in a header of device code.

// The lanes for a chunk of `packs`.
int LanesFor(int packs, const RowLimits& limits, bool is_adjacent, int turn) {
  const int max_packs = limits.packs;
  if (packs > kWarp * max_packs) return CeilDiv(packs, kWarp * max_packs) * kWarp;
  int lanes = CeilDiv(packs, max_packs);
  if (is_adjacent) {
    const int spread = turn == 1 ? row_tuning::kMaxSpreadLanes : kWarp;
    // Only doubles have no packed kernel. They have enough work for a lane in a single pack.
    const int min_packs = limits.has_packed_kernel ? row_tuning::kMinPacks : 1;
    lanes = std::max({lanes, std::min(CeilDiv(packs, row_tuning::kShortRowPacks), spread),
                      std::min(CeilDiv(packs, min_packs), row_tuning::kSectorLanes)});
  }
  return std::min(static_cast<int>(std::bit_ceil(static_cast<unsigned>(lanes))), kWarp);
}

RowTiling Tile(const base::RowLayout& layout, RowLimits limits) {
  const bool is_adjacent = layout.steps[base::kRowInput] == 1;
  if (!is_adjacent) limits.whole_lanes = limits.chunked_lanes = kWarp;

  // The chunks are about equally long.
  const std::int64_t row_packs = CeilDiv(layout.length, kRowPack);
  const std::int64_t pieces = row_packs <= limits.whole_lanes * limits.packs
                                  ? 1
                                  : CeilDiv(row_packs, limits.chunked_lanes * limits.packs);
  const auto chunk_packs = static_cast<int>(CeilDiv(row_packs, pieces));
  RowTiling tiling{};
  tiling.rows = layout.count();
  tiling.turn =
      limits.has_packed_kernel && is_adjacent && layout.length % kRowPack == 0 ? kRowPack : 1;
  tiling.lanes = LanesFor(chunk_packs, limits, is_adjacent, tiling.turn);
  tiling.packs = CeilDiv(chunk_packs, tiling.lanes);
  const int chunk = tiling.lanes * tiling.packs * kRowPack;
  // `Launch` refuses a grid that reaches this bound.
  const auto bounded = [](std::int64_t blocks) {
    return std::min<std::int64_t>(blocks, INT32_MAX);
  };
  tiling.chunks = static_cast<unsigned>(bounded(CeilDiv(layout.length, chunk)));
  const auto share = [&](int count) {
    const int turns = count / tiling.turn;
    return RowTiling::Share{count, turns / tiling.lanes * tiling.turn, turns % tiling.lanes};
  };
  tiling.usual = share(chunk);
  tiling.last = share(static_cast<int>((layout.length - 1) % chunk + 1));

  // The rest moves the lanes among threads, which changes no sum.
  tiling.is_columnar = !is_adjacent && layout.IsColumnar(base::kRowInput) &&
                       layout.starts.inner().size >= row_tuning::kMinColumnarRows;

  const int threads = std::clamp<int>(tiling.is_columnar ? kWarp * tiling.lanes : 0,
                                      kStreamingThreads, row_tuning::kMaxColumnarThreads);
  tiling.rows_per_block = tiling.lanes > kWarp ? 1 : threads / tiling.lanes;
  const int minor_threads = tiling.is_columnar ? tiling.rows_per_block : tiling.lanes;
  tiling.thread_shift = static_cast<int>(std::bit_width(static_cast<unsigned>(minor_threads - 1)));
  tiling.minor_blocks = math::Divider<std::uint32_t>(
      tiling.is_columnar ? bounded(CeilDiv(tiling.rows, tiling.rows_per_block)) : tiling.chunks);
  return tiling;
}

std::optional<RowMatrix> AsMatrix(const core::Layout& starts) {
  if (starts.rank() > 2 || !core::Fits32Bits(starts.count())) return std::nullopt;
  const core::Axis& inner = starts.inner();
  const core::Axis& outer = starts.axes().back();
  RowMatrix matrix{math::Divider<std::uint32_t>(inner.size), {}, {}};
  for (std::size_t k = 0; k < kRowOperands; ++k) {
    if (!std::in_range<std::uint32_t>(inner.strides[k] | outer.strides[k])) return std::nullopt;
    matrix.inner_strides[k] = static_cast<std::uint32_t>(inner.strides[k]);
    matrix.outer_strides[k] = static_cast<std::uint32_t>(outer.strides[k]);
  }
  return matrix;
}

// An operand with one element for each row has a step of 0, and is not written in packs.
bool HasAlignedPacks(const base::RowLayout& layout) {
  for (std::size_t k = 0; k < kRowOperands; ++k) {
    if (layout.steps[k] == 0) continue;
    if (layout.steps[k] != 1) return false;
    for (const core::Axis& axis : layout.starts.axes()) {
      if (axis.strides[k] % kRowPack != 0) return false;
    }
  }
  return true;
}

}  // namespace

RowPlan::RowPlan(const base::RowLayout& layout, const RowLimits& limits, std::size_t partial_bytes,
                 core::Workspace& workspace) {
  const std::optional<RowMatrix> matrix = AsMatrix(layout.starts);
  grid_ = {{Tile(layout, limits), matrix.value_or(RowMatrix{})},
           matrix.has_value(),
           decltype(grid_.starts)(layout.starts)};
  allows_packs_ = matrix && tiling().turn == kRowPack && HasAlignedPacks(layout);
  if (tiling().chunks == 1) return;
  std::int64_t partials = 1;
  for (std::int64_t left = tiling().chunks; left > 1; left = CeilDiv(left, row_tuning::kMaxMerged))
    partials += left;
  partials_ =
      workspace.Reserve<char>(tiling().rows * partials * static_cast<std::int64_t>(partial_bytes));
}

std::int64_t RowPlan::blocks() const {
  return CeilDiv(tiling().rows, tiling().rows_per_block) * tiling().chunks;
}

bool RowPlan::AllowsPacks(std::initializer_list<core::Operand> arrays) const {
  return allows_packs_ && std::ranges::all_of(arrays, [](const core::Operand& array) {
           return reinterpret_cast<std::uintptr_t>(array.data) %
                      (kRowPack * ElementSize(array.dtype)) ==
                  0;
         });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
