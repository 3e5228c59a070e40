#pragma once

#include "core/dispatch/context.h"
#include "ops/linalg/small_batch.h"

namespace infini::ops::inline triops_abi::cpu {

// Runs the algorithms of math/small on a batch.
class SmallMatrices {
 public:
  explicit SmallMatrices(const base::SmallBatch& batch)
      : batch_(batch.SplitRhs(math::small::kMaxOrder)) {}

  void Run(const core::Context& context, const base::SmallBatch::Data& data) const;

 private:
  base::SmallBatch batch_;
};

}  // namespace infini::ops::inline triops_abi::cpu
