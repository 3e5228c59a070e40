#pragma once

// The map engine. Three kernels serve the common layouts of operands that have the functor's own
// dtypes, and one serves all else:
//
//   packs.h     rows that are contiguous or broadcast, at any alignment
//   outer.h     a row against a column, for outputs narrower than the inputs
//   tiles.h     transposed operands
//   elements.h  any strides and any dtypes

#include <cstdint>
#include <optional>
#include <variant>

#include "core/context.h"
#include "core/layout.h"
#include "core/operand.h"
#include "gpu/kernel/indexer.h"
#include "math/divider.h"
#include "vendor_api.h"

namespace infini::ops::TRIOPS_VENDOR {

struct RowGeometry {
  Indexer<Coarse> starts;
  std::int64_t count;
  std::int64_t length;
  std::array<bool, core::kMaxOperands> repeats;  // Whether an operand has one value along a row.
  std::uint64_t pitches;                         // The OR of the other operands' outer strides.
};

struct TileGeometry {
  Indexer<Coarse> planes;
  std::int64_t count;
  core::Axis x;  // The output's innermost axis.
  core::Axis y;
  std::array<bool, core::kMaxOperands> is_transposed;
};

class Map {
 public:
  explicit Map(const core::Layout& layout);

  // These two are defined in run.h, for the files that compile kernels.
  template <class Out, class... In, class Functor>
  void Run(const core::Context& context, const Functor& functor,
           const core::Operands& operands) const;
  template <class Out, class... In, class Functor>
  void RunMixed(const core::Context& context, const Functor& functor,
                const core::Operands& operands) const;

  void Copy(const core::Context& context, core::Operand out, core::Operand src) const;
  void Select(const core::Context& context, core::Operand out, core::Operand condition,
              core::Operand yes, core::Operand no) const;

 private:
  core::Layout layout_;
  std::variant<std::monostate, RowGeometry, TileGeometry> fast_;
  std::optional<Indexer<Narrow>> narrow_;
};

}  // namespace infini::ops::TRIOPS_VENDOR
