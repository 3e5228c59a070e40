#pragma once

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "gpu/normalize/row_tiling.h"
#include "ops/normalize/engine.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// See `lowering::NormalizeEngines` for both.
class RowSoftmax {
 public:
  RowSoftmax(const base::SoftmaxProblem& problem, core::Workspace& workspace);

  void Run(const core::Context& context, const base::SoftmaxProblem::Data& data) const;

 private:
  template <class In, class Out, bool kIsPacked>
  void RunAs(const core::Context& context, const base::SoftmaxProblem::Data& data) const;

  base::SoftmaxProblem problem_;
  RowPlan plan_;
};

class RowNorm {
 public:
  RowNorm(const base::NormProblem& problem, core::Workspace& workspace);

  void Run(const core::Context& context, const base::NormProblem::Data& data) const;

 private:
  template <class T, class Parameter, bool kIsPacked>
  void RunAs(const core::Context& context, const base::NormProblem::Data& data) const;

  base::NormProblem problem_;
  RowPlan plan_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
