#pragma once

#include <memory>

#include "base/eig.h"
#include "core/dispatch/context.h"
#include "infini/ops/registry.h"
#include "ops/linalg/task.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// A `kGeev` by the CPU backend's `linalg.eig`, on copies in the host's memory. It waits for the
// stream.
class HostEig {
 public:
  // Throws an `UnsupportedError` without that backend, or its LAPACK.
  HostEig(const Registry& registry, const base::Task& task);

  void Run(const core::Context& context, const base::Task& task) const;

 private:
  Tensor input_, values_, vectors_;
  std::unique_ptr<OperatorBase> eig_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
