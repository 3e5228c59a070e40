// Classifies a layout when the plan is made, and routes each call by its functor and dtype.

#include "gpu/elementwise/map.h"

#include <algorithm>

#include "core/dispatch/small_call.h"
#include "gpu/elementwise/tuning.h"
#include "ops/elementwise/functions.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using core::Axis;
using core::kMaxOperands;
using core::Layout;

// The fast kernels tell the dtypes of one width apart by elimination (see `VisitStored`), so a new
// dtype must not reach them unless they learn it too.
bool HasFastKernels(DataType dtype) {
  using enum DataType;
  // clang-format off
  switch (dtype) {
    case kBool: case kUInt8: case kUInt16: case kInt8: case kInt16: case kInt32: case kInt64:
    case kFloat16: case kBFloat16: case kFloat32: case kFloat64: return true;
    case kUInt32: case kUInt64: return false;  // They are too rare.
  }
  // clang-format on
  return false;
}

std::optional<RowGeometry> AsRows(const Layout& layout) {
  const Layout starts = layout.Outer();
  if (!Index32Offset64::Fits(starts)) return std::nullopt;
  RowGeometry rows{
      OffsetCalculator<Index32Offset64>(starts), starts.count(), layout.inner().size, {}, 0};
  for (std::size_t k = 0; k < kMaxOperands; ++k) {
    const std::int64_t stride = layout.inner().strides[k];
    rows.is_broadcast[k] = stride == 0;
    if (stride == 0) continue;
    if (stride != 1) return std::nullopt;
    for (const Axis& axis : starts.axes())
      rows.stride_bits |= static_cast<std::uint64_t>(axis.strides[k]);
  }
  return rows;
}

std::optional<TileGeometry> AsTiles(const Layout& layout) {
  const std::optional<std::size_t> y = TileAxis(layout);
  if (!y) return std::nullopt;
  Layout::Axes rest = layout.axes();
  rest[0].size = rest[*y].size = 1;
  const Layout planes(rest);
  if (!Index32Offset64::Fits(planes)) return std::nullopt;
  TileGeometry tiles{OffsetCalculator<Index32Offset64>(planes),
                     planes.count(),
                     layout.inner(),
                     layout.axes()[*y],
                     {}};
  for (std::size_t k = 1; k < kMaxOperands; ++k)
    tiles.is_transposed[k] = layout.TransposedAxis(k) == y;
  return tiles;
}

}  // namespace

std::optional<std::size_t> TileAxis(const Layout& layout) {
  std::optional<std::size_t> y;
  for (std::size_t k = 1; k < kMaxOperands && !y; ++k) y = layout.TransposedAxis(k);
  if (y && std::min(layout.inner().size, layout.axes()[*y].size) < map_tuning::kMinTileSide)
    y.reset();
  return y;
}

Map::Map(const Layout& layout) : layout_(layout) {
  if (Index32::Fits(layout)) tiling32_.emplace(layout);
  // The strided kernel would load a whole 32-byte sector for each element of a transposed input.
  if (tiling32_ && (!TileAxis(layout) || core::IsSmallCall(layout.count())))
    strided_ = {OffsetCalculator<Index32>(layout), static_cast<std::uint32_t>(layout.count())};
  if (const auto rows = AsRows(layout)) {
    geometry_ = *rows;
  } else if (const auto tiles = AsTiles(layout)) {
    geometry_ = *tiles;
  }
}

base::Formula Map::AsSigned(base::Formula formula) {
  const DataType dtype = formula.dtype;
  const math::fn::Traits traits = base::TraitsOf(formula.function);
  if (!IsUnsigned(dtype) || ElementSize(dtype) < 4 || !traits.Has(math::fn::kIgnoresSign) ||
      (formula.operands[0].dtype != dtype && !traits.Has(math::fn::kPredicate)))
    return formula;
  formula.dtype = dtype == DataType::kUInt32 ? DataType::kInt32 : DataType::kInt64;
  for (core::Operand& operand : formula.operands) {
    if (operand.dtype == dtype) operand.dtype = formula.dtype;
  }
  return formula;
}

void Map::Apply(const core::Context& context, const base::Formula& given) const {
  if (given.function == base::kFunction<math::fn::SiluAndMul> && TryGated(context, given)) return;
  const base::Formula formula = AsSigned(given);
  const math::fn::Traits traits = base::TraitsOf(formula.function);
  const auto run = traits.Has(math::fn::kPredicate) ? &Map::TryPredicate
                   : IsFloatingPoint(formula.dtype) ? &Map::TryFloats
                                                    : &Map::TryIntegers;
  const bool is_rare = !HasFastKernels(formula.dtype) || traits.Has(math::fn::kVeryExpensive);
  if (is_rare || !(this->*run)(context, formula)) RunGeneric(context, formula);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
