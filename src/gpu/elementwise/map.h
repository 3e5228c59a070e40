#pragma once

// The map engine. Five kernels serve the common layouts and dtypes, and one serves all else:
//
//   flat.cuh     short functors of contiguous, aligned tensors
//   packs.cuh    rows that are contiguous or broadcast, at any alignment
//   outer.cuh    a row compared with a column
//   tiles.cuh    transposed operands of moves, comparisons and short binary functors
//   elements.h other strides, and small calls
//   staged.cu  any strides and any dtypes
//
// A kernel is compiled for a width of elements and a set of functors (functors.cuh), never for one
// operator.

#include <cstdint>
#include <optional>
#include <variant>

#include "core/dispatch/context.h"
#include "core/tensor/layout.h"
#include "core/tensor/operand.h"
#include "gpu/elementwise/generic_tiling.h"
#include "gpu/primitives/offset_calculator.h"
#include "math/divider.h"
#include "ops/elementwise/copy_select.h"
#include "ops/elementwise/engine.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

struct RowGeometry {
  OffsetCalculator<Index32Offset64> starts;
  std::int64_t count;
  std::int64_t length;
  std::array<bool, core::kMaxOperands>
      is_broadcast;           // Whether an operand has one value along a row.
  std::uint64_t stride_bits;  // The OR of the other operands' outer strides.
};

struct TileGeometry {
  OffsetCalculator<Index32Offset64> planes;
  std::int64_t count;
  core::Axis x;  // The output's innermost axis.
  core::Axis y;
  std::array<bool, core::kMaxOperands> is_transposed;
};

struct StridedGeometry {
  OffsetCalculator<Index32> offsets;
  std::uint32_t count;
};

class Map {
 public:
  explicit Map(const core::Layout& layout);

  void Apply(const core::Context& context, const base::Formula& formula) const;
  void Copy(const core::Context& context, core::Operand out, core::Operand src,
            lowering::WriteEnable enable = {}) const;
  void Select(const core::Context& context, core::Operand out, core::Operand condition,
              core::Operand yes, core::Operand no, lowering::WriteEnable enable = {}) const;

 private:
  // With int32 for uint32 and int64 for uint64, if that gives the same bits.
  static base::Formula AsSigned(base::Formula formula);

  // These return false, and do nothing, if they have no kernel for the layout and the dtypes.
  template <bool kCanTranspose, class Out, class... In, class Op>
  bool TryFastKernels(const core::Context& context, const Op& op, const core::Operands& operands,
                      lowering::WriteEnable enable = {}) const;
  bool TryFloats(const core::Context& context, const base::Formula& formula) const;
  bool TryIntegers(const core::Context& context, const base::Formula& formula) const;
  bool TryPredicate(const core::Context& context, const base::Formula& formula) const;

  // `formula` says the same as `Functor`, for the generic kernel.
  template <class Functor, bool kIsCommon, class Out, class... In>
  void RunMove(const core::Context& context, lowering::MoveTypes<kIsCommon, Out, In...> types,
               const base::Formula& formula, lowering::WriteEnable enable) const;
  void RunGeneric(const core::Context& context, const base::Formula& formula,
                  lowering::WriteEnable enable = {}) const;

  core::Layout layout_;
  std::variant<std::monostate, RowGeometry, TileGeometry> geometry_;
  std::optional<StridedGeometry> strided_;
  std::optional<GenericTiling<Index32>> tiling32_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
