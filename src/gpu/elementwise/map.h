#pragma once

// The GPU's map engine: every elementwise operator, `Copy`, `Fill` and `Where`. Six fast kernels
// serve the common layouts and dtypes, and a generic one serves the rest:
//
//   contiguous.cuh     cheap functors on contiguous, aligned tensors
//   rows.cuh           rows that are contiguous or broadcast, at any alignment
//   outer_compare.cuh  a row compared with a column
//   transposed.cuh     a transposed input of a copy, a select, a comparison or a cheap functor
//   strided.cuh        other strides, and small calls
//   gated.cu           `SiluAndMul` of aligned rows
//   generic.cu         any strides, dtypes and functor
//
// A kernel is compiled for an element width and a set of functors (functor_switch.cuh), not for
// one operator but `SiluAndMul` and `Gelu`: a kernel for each functor and dtype would take nvcc a
// second each. A call goes from dispatch.cc to floats.cu, integers.cu or predicates.cu, which pick
// the set by the dtypes, and on to dispatch.cuh, which picks the kernel by the layout.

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

// A layout as `count` rows of `length` elements, along which each operand has a stride of 1 or 0.
struct RowGeometry {
  OffsetCalculator<Index32Offset64> starts;
  std::int64_t count;
  std::int64_t length;
  std::array<bool, core::kMaxOperands> is_broadcast;  // Its stride along a row is 0.
  std::uint64_t stride_bits;  // The OR of the other operands' outer strides.
};

// A layout as `count` planes over the axes `x` and `y`.
struct TileGeometry {
  OffsetCalculator<Index32Offset64> planes;
  std::int64_t count;
  core::Axis x;  // The output's innermost axis.
  core::Axis y;  // The innermost axis of the transposed inputs.
  std::array<bool, core::kMaxOperands> is_transposed;
};

struct StridedGeometry {
  OffsetCalculator<Index32> offsets;
  std::uint32_t count;
};

// See `lowering::MapEngine`.
class Map {
 public:
  explicit Map(const core::Layout& layout);

  void Apply(const core::Context& context, const base::Formula& formula) const;
  void Copy(const core::Context& context, core::Operand out, core::Operand src,
            lowering::WriteEnable enable = {}) const;
  void Select(const core::Context& context, core::Operand out, core::Operand condition,
              core::Operand yes, core::Operand no, lowering::WriteEnable enable = {}) const;

 private:
  // Replaces uint32 by int32 and uint64 by int64 if the result has the same bits, so that the
  // kernels of the signed dtypes serve.
  static base::Formula AsSigned(base::Formula formula);

  // The `Try` methods return false, and do nothing, if they have no kernel for the layout and the
  // dtypes. `kCanTranspose` compiles the transposing kernel too.
  template <bool kCanTranspose, class Out, class... In, class Op>
  bool TryFastKernels(const core::Context& context, const Op& op, const core::Operands& operands,
                      lowering::WriteEnable enable = {}) const;
  bool TryGated(const core::Context& context, const base::Formula& formula) const;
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
  std::optional<StridedGeometry> strided_;  // Needs 32-bit offsets, as does the next.
  std::optional<GenericTiling<Index32>> tiling32_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
