#pragma once

#include <optional>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "cpu/matmul/matmul.h"
#include "ops/ragged/segments.h"

namespace infini::ops::inline triops_abi::cpu {

// The CPU's `GroupedMatmulEngine`; see ops/matmul/engine.h. It cuts the segments into bands of
// rows, which `Matmul` multiplies in one parallel region.
class GroupedMatmul {
 public:
  GroupedMatmul(const char* op, const base::MatmulLayout& layout, core::Workspace& workspace);

  void Run(const core::Context& context, const base::MatmulData& data,
           const base::Segments& segments) const;

 private:
  void ZeroRows(const core::Context& context, void* out, base::Segments::Range rows) const;

  base::MatmulLayout layout_;
  std::optional<Matmul> matmul_;  // Absent if any axis is empty.
  core::Workspace::Part<matmul::Band> bands_;
};

}  // namespace infini::ops::inline triops_abi::cpu
