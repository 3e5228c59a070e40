// Picks the method of a product. The vendor's BLAS takes floats where arithmetic is the limit. Our
// own kernels take integers, small matrices, and the shapes where memory is the limit.

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/dispatch/small_call.h"
#include "gpu/matmul/matmul.h"
#include "gpu/matmul/tuning.h"
#include "gpu/tuning.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace matmul {
namespace {

bool SuitsVendorGemm(const base::MatmulLayout& layout) {
  const auto fits = [](const core::Axis& axis) { return core::Fits32Bits(axis.size); };
  if (!IsFloatingPoint(layout.dtype) || layout.IsSmall() || !std::ranges::all_of(layout.axes, fits))
    return false;
  const auto [shorter, longer] = std::minmax({layout.size(kM), layout.size(kN)});
  if (longer <= kMaxThinSide || layout.size(kK) <= kMaxThinSide) return false;
  // The library gets a matrix-vector product only if the matrix is strided along K, which our GEMV
  // cannot read coalesced, and needs no repacking.
  const std::size_t matrix = layout.size(kM) == longer ? kA : kB;
  return shorter > 1 || (!layout.IsDense(matrix, kK) && layout.AsBlasMatrix(matrix));
}

bool SuitsGemv(const base::MatmulLayout& layout) {
  const auto bytes = layout.size(kK) * static_cast<std::int64_t>(ElementSize(layout.dtype));
  const auto [matrix, outer] = layout.size(kM) > 1 ? std::pair(kA, kM) : std::pair(kB, kN);
  const bool is_k_innermost =
      layout.IsDense(matrix, kK) ||
      std::abs(layout.stride(matrix, kK)) < std::abs(layout.stride(matrix, outer));
  return std::min(layout.size(kM), layout.size(kN)) == 1 && bytes >= kMinGemvBytes &&
         (is_k_innermost || layout.outputs() == 1) && layout.outputs() < kMaxBlocks;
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
  if (SuitsVendorGemm(layout)) return VendorGemm(op, device, layout, workspace);
  if (SuitsGemv(layout)) return Gemv(layout, workspace);
  if (SuitsRegisterTile(layout)) return RegisterTileGemm(layout);
  return SmemTileGemm(layout, workspace);
}

}  // namespace
}  // namespace matmul

Matmul::Matmul(const char* op, int device, const base::MatmulLayout& layout,
               core::Workspace& workspace)
    : method_(matmul::Choose(op, device, layout, workspace)) {}

void Matmul::Run(const core::Context& context, const base::MatmulData& data) const {
  std::visit([&](const auto& method) { method.Run(context, data); }, method_);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
