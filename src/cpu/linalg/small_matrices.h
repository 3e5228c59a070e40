#pragma once

#include "core/dispatch/context.h"
#include "ops/linalg/small_batch.h"

namespace infini::ops::inline triops_abi::cpu {

// The CPU's `SmallMatricesEngine`; see ops/linalg/engine.h.
class SmallMatrices {
 public:
  explicit SmallMatrices(const base::SmallBatch& batch)
      : batch_(batch.SplitRhs(math::small::kMaxOrder)) {}

  static bool PrefersJacobi(std::size_t order, std::size_t count);

  void Run(const core::Context& context, const base::SmallBatch::Data& data) const;

 private:
  base::SmallBatch batch_;
};

}  // namespace infini::ops::inline triops_abi::cpu
