#pragma once

// The CPU's scatter methods, among which dispatch.cc chooses. None takes an empty layout.
// ops/scatter/scatter_layout.h defines segment, position, destination, slice and row.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/tensor/layout.h"
#include "cpu/runtime/team.h"
#include "cpu/scatter/tuning.h"
#include "math/scatter_reducer.h"
#include "ops/scatter/scatter_layout.h"

namespace infini::ops::inline triops_abi::cpu::scatter {

using base::ScatterLayout;

inline constexpr std::size_t kOut = ScatterLayout::kOut;
inline constexpr std::size_t kIndex = ScatterLayout::kIndex;
inline constexpr std::size_t kSource = ScatterLayout::kSource;

class Method {
 public:
  virtual ~Method() = default;

  // Whether `Run` copies `input` to `out`. If not, `Scatterer` copies first and runs it in place.
  virtual bool CopiesInput() const = 0;
  // Whether `Run` reads all indices before it writes, and returns false if one is out of range. If
  // not, `Scatterer` checks them first.
  virtual bool ChecksIndices() const { return false; }
  virtual bool Run(const core::Context& context, const ScatterLayout::Data& data) const = 0;
};

using MakeMethod = std::unique_ptr<Method>(const ScatterLayout& layout, core::Workspace& workspace);

// Each is in the file of its name.
MakeMethod MakeDirect, MakePrivatized, MakePartitioned, MakeSortReduce, MakePackedRows,
    MakeSparseSum, MakeInverted;

// Whether neighbours in the memory of `out` belong to different `segments`, as in a scatter down
// the columns of a matrix. With only one destination, the source decides. So it may if the
// segments share their index and have few destinations, as it is then most of the memory traffic.
inline bool AreInterleaved(const core::Layout& segments, const ScatterLayout& layout) {
  if (segments.count() <= 1) return false;
  const core::Offsets& across = segments.inner().strides;
  const std::int64_t dest_stride = std::abs(layout.destinations.inner().strides[kOut]);
  const bool in_source = std::abs(across[kSource]) < std::abs(layout.positions.strides[kSource]);
  if (dest_stride == 0) return in_source;
  const bool is_crowded = layout.destinations.count() <= layout.positions.size / kMinCrowding;
  return std::abs(across[kOut]) < dest_stride || (in_source && across[kIndex] == 0 && is_crowded);
}

// Adds `size` to a negative index, without a branch.
inline std::int64_t Wrapped(std::int64_t index, std::int64_t size) {
  return index + (index >> 63 & size);
}

template <class Visitor>
auto VisitReducer(const ScatterLayout& layout, const Scalar& alpha, const Visitor& visitor) {
  return math::VisitScatterReducer<math::PortableHalves, double>(
      layout.dtype, layout.merge, layout.include_self, alpha, visitor);
}

// The size in bytes of that reducer's `Total`.
inline std::int64_t TotalSize(const ScatterLayout& layout) {
  return VisitReducer(layout, 1, []<class R>(const R&) { return sizeof(typename R::Total); });
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter
