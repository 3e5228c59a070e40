// Picks the method of a product. The vendor's BLAS takes floats where arithmetic is the limit. Our
// own kernels take integers, small matrices, and the shapes where memory is the limit.

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <utility>

#include "core/dispatch/small_call.h"
#include "gpu/matmul/matmul.h"
#include "gpu/matmul/tuning.h"
#include "gpu/tuning.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace matmul {
namespace {

std::int64_t BytesAlongK(const base::MatmulLayout& layout) {
  return layout.size(kK) * static_cast<std::int64_t>(ElementSize(layout.dtype));
}

bool MayUseVendorGemm(const base::MatmulLayout& layout) {
  const auto fits = [](const core::Axis& axis) { return core::Fits32Bits(axis.size); };
  return IsFloatingPoint(layout.dtype) && !layout.IsSmall() && layout.size(kK) > 0 &&
         std::ranges::all_of(layout.axes, fits);
}

bool SuitsVendorGemm(const base::MatmulLayout& layout) {
  if (!MayUseVendorGemm(layout)) return false;
  const auto [shorter, longer] = std::minmax({layout.size(kM), layout.size(kN)});
  if (longer <= kMaxThinSide || layout.size(kK) <= kMaxThinSide) return false;
  // The library gets a matrix-vector product only if the matrix is strided along K, which our GEMV
  // cannot read coalesced, and needs no repacking.
  const std::size_t matrix = layout.size(kM) == longer ? kA : kB;
  return shorter > 1 || (!layout.IsDense(matrix, kK) && layout.AsBlasMatrix(matrix));
}

// Whether the skinny GEMM is about as fast as the library, or faster.
bool IsSkinny(const base::MatmulLayout& layout) {
  const std::int64_t bytes = BytesAlongK(layout);
  const std::int64_t max_rows = layout.is_float32[kA]            ? kMaxSkinnyRowsOfMixedTypes
                                : ElementSize(layout.dtype) == 2 ? kMaxSkinnyRowsOfHalves
                                                                 : kMaxSkinnyRows;
  return IsFloatingPoint(layout.dtype) && HasPacksAlong(layout, kB, kK) &&
         layout.size(kM) <= max_rows && bytes >= kMinSkinnyBytes &&
         (layout.size(kN) >= kMinSkinnyN || bytes <= kMaxNarrowBytes);
}

// Where rows need not be independent, all methods compete, and the skinny GEMM takes only the
// shapes on which it is fastest.
bool SuitsSkinny(const base::MatmulLayout& layout) {
  return IsSkinny(layout) && layout.size(kM) > 1 && layout.size(kN) >= kMinSkinnyN &&
         BytesAlongK(layout) >= kMinFastSkinnyBytes && HasPacksAlong(layout, kA, kK);
}

bool SuitsGemv(const base::MatmulLayout& layout) {
  const std::int64_t bytes = BytesAlongK(layout);
  const auto [matrix, outer] = layout.size(kM) > 1 ? std::pair(kA, kM) : std::pair(kB, kN);
  const bool is_k_innermost =
      layout.IsDense(matrix, kK) ||
      std::abs(layout.stride(matrix, kK)) < std::abs(layout.stride(matrix, outer));
  return std::min(layout.size(kM), layout.size(kN)) == 1 && bytes >= kMinGemvBytes &&
         (is_k_innermost || layout.outputs() == 1) && layout.outputs() < kMaxBlocks;
}

// In a tiny product, a group of GEMV lanes for each output waits for memory only once.
bool IsTiny(const base::MatmulLayout& layout) {
  const std::int64_t k = layout.size(kK);
  if (k < kMinTinyK) return false;
  if (layout.rows != base::MatmulRows::kIndependent)
    return core::IsSmallCall(layout.outputs() * k, kTinyProductWeight);
  // The GEMV must take every M that the skinny GEMM otherwise would, so that they never mix.
  return layout.size(kM) <= kMaxSkinnyRowsOfMixedTypes && layout.size(kBatch) == 1 &&
         std::ranges::none_of(layout.is_float32, std::identity()) &&
         core::IsSmallCall(layout.size(kN) * k, kTinyWeightsWeight);
}

bool SuitsSmallGemm(const base::MatmulLayout& layout) {
  if (!IsFloatingPoint(layout.dtype) || !layout.IsSmall() || layout.size(kBatch) >= kMaxBlocks)
    return false;
  constexpr std::int64_t kPaddedOutputs = std::int64_t{32} * 32;
  // Register tiles have packs of 4 halves, where this kernel needs 8.
  const bool lacks_packs = (layout.size(kN) | layout.size(kK)) % (2 * kThreadTile) == kThreadTile;
  const std::int64_t side = core::IsSmallCall(layout.size(kBatch) * kPaddedOutputs)
                                ? kMinSmallGemmSide
                                : MinSmallGemmSide(ElementSize(layout.dtype), lacks_packs);
  return layout.size(kM) * layout.size(kN) * layout.size(kK) >= side * side * side;
}

bool SuitsRegisterTile(const base::MatmulLayout& layout) {
  const std::int64_t k = layout.size(kK);
  if (k > kMaxRegisterTileK || !core::Fits32Bits(layout.outputs())) return false;
  // Uncoalesced loads of `b` are tolerable only for a single step of K, or in a small call.
  const bool is_coalesced = layout.size(kN) > 1 && layout.IsDense(kB, kN);
  return is_coalesced || k <= kThreadTile ||
         core::IsSmallCall(layout.outputs(), static_cast<int>(k));
}

Method Choose(const char* op, int device, const base::MatmulLayout& layout,
              core::Workspace& workspace) {
  if (IsTiny(layout)) return Gemv(layout, workspace);
  // Each method sums in its own order. For a row's bits not to depend on M, a given `b` must always
  // get the same one of ours.
  if (layout.rows == base::MatmulRows::kIndependent) {
    if (IsSkinny(layout) || !MayUseVendorGemm(layout)) return SkinnyGemm(layout, false);
    return VendorGemm(op, device, layout, workspace);
  }
  if (SuitsSkinny(layout)) return SkinnyGemm(layout, false);
  if (SuitsSkinny(layout.Transposed())) return SkinnyGemm(layout, true);
  if (SuitsVendorGemm(layout)) return VendorGemm(op, device, layout, workspace);
  if (SuitsGemv(layout)) return Gemv(layout, workspace);
  if (SuitsSmallGemm(layout)) return SmallGemm(layout);
  if (SuitsRegisterTile(layout)) return RegisterTileGemm(layout);
  return SmemTileGemm(layout, workspace);
}

}  // namespace

bool HasPacksAlong(const base::MatmulLayout& layout, std::size_t operand, base::MatmulAxis axis,
                   const void* data) {
  std::int64_t steps = layout.size(axis);
  for (std::size_t d = 0; d < layout.axes.size(); ++d)
    steps |= d == axis ? 0 : layout.stride(operand, d);
  const auto bytes = static_cast<std::uintptr_t>(steps) * ElementSize(layout.TypeOf(operand));
  return layout.IsDense(operand, axis) &&
         (bytes | reinterpret_cast<std::uintptr_t>(data)) % kPackBytes == 0;
}

}  // namespace matmul

Matmul::Matmul(const char* op, int device, const base::MatmulLayout& layout,
               core::Workspace& workspace)
    : method_(matmul::Choose(op, device, layout, workspace)) {}

void Matmul::Run(const core::Context& context, const base::MatmulData& data) const {
  std::visit([&](const auto& method) { method.Run(context, data); }, method_);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
