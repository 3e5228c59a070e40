#pragma once

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "cpu/normalize/row_tiles.h"
#include "ops/normalize/engine.h"

namespace infini::ops::inline triops_abi::cpu {

// See `lowering::NormalizeEngines` for both.
class RowSoftmax {
 public:
  RowSoftmax(const base::SoftmaxProblem& problem, core::Workspace& workspace);

  void Run(const core::Context& context, const base::SoftmaxProblem::Data& data) const;

 private:
  base::SoftmaxProblem problem_;
  RowTiles tiles_;
};

class RowNorm {
 public:
  RowNorm(const base::NormProblem& problem, core::Workspace& workspace);

  void Run(const core::Context& context, const base::NormProblem::Data& data) const;

 private:
  base::NormProblem problem_;
  RowTiles tiles_;
};

}  // namespace infini::ops::inline triops_abi::cpu
