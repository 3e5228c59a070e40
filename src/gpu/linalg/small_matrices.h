#pragma once

#include "core/dispatch/context.h"
#include "ops/linalg/small_batch.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Runs the algorithms of math/small on a whole batch in one launch.
class SmallMatrices {
 public:
  explicit SmallMatrices(const base::SmallBatch& batch);

  void Run(const core::Context& context, const base::SmallBatch::Data& data) const;

 private:
  int capacity_;  // The order that the kernel is compiled for.
  base::SmallBatch batch_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
