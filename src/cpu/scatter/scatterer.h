#pragma once

#include <memory>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "cpu/elementwise/map.h"
#include "cpu/index/indexed.h"
#include "cpu/scatter/methods.h"

namespace infini::ops::inline triops_abi::cpu {
// The CPU's `ScatterEngine` (ops/scatter/engine.h). dispatch.cc implements it. It is always
// deterministic, whatever the number of threads.
class Scatterer {
 public:
  Scatterer(const base::ScatterLayout& layout, bool is_deterministic, core::Workspace& workspace);

  void Run(const core::Context& context, base::ScatterLayout::Data data) const;
  static bool TakesNullInput() { return false; }

 private:
  Indexed indexed_;  // Checks the indices.
  Map copy_;
  DataType dtype_;
  std::unique_ptr<const scatter::Method> method_;  // Null for an empty layout.
};

}  // namespace infini::ops::inline triops_abi::cpu
