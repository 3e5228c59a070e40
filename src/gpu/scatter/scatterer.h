#pragma once

#include <optional>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "gpu/elementwise/map.h"
#include "gpu/index/indexed.h"
#include "gpu/scatter/methods.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
// The GPU's `ScatterEngine` (ops/scatter/engine.h). dispatch.cc implements it.
class Scatterer {
 public:
  Scatterer(base::ScatterLayout layout, bool is_deterministic, core::Workspace& workspace);

  void Run(const core::Context& context, base::ScatterLayout::Data data) const;
  bool TakesNullInput() const { return method_.takes_null_input && outer_axes_.count() == 1; }

 private:
  Map copy_;
  DataType dtype_;
  DataType index_type_;
  std::optional<Indexed> check_only_;  // For an empty layout, whose indices are still checked.
  core::Layout outer_axes_{{}};        // The axes that the kernels cannot take: `Run` loops.
  scatter::Method method_;
  bool method_copies_ = false;  // Whether the method copies `input` to `out` itself.
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
