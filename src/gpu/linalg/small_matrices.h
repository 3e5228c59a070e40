#pragma once

#include "core/dispatch/context.h"
#include "ops/linalg/small_batch.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// The GPU's `SmallMatricesEngine`, which takes one launch; see ops/linalg/engine.h.
class SmallMatrices {
 public:
  explicit SmallMatrices(const base::SmallBatch& batch);

  static bool PrefersJacobi(std::size_t /*order*/, std::size_t /*count*/) { return true; }

  void Run(const core::Context& context, const base::SmallBatch::Data& data) const;

 private:
  int capacity_;  // The order that the kernel is compiled for.
  base::SmallBatch batch_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
