#pragma once

#include <cstdint>

#include "math/scatter_reducer.h"
#include "ops/scatter/scatter_layout.h"

namespace infini::ops::inline triops_abi::cpu::scatter {

template <class Visitor>
auto VisitReducer(const base::ScatterLayout& layout, const Scalar& alpha, const Visitor& visitor) {
  return math::VisitScatterReducer<math::PortableHalves, double>(
      layout.dtype, layout.merge, layout.include_self, alpha, visitor);
}

// The bytes of that merger's total.
inline std::int64_t TotalSize(const base::ScatterLayout& layout) {
  return VisitReducer(layout, 1, []<class M>(const M&) { return sizeof(typename M::Total); });
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter
