#pragma once

#include <memory>

#include "core/dispatch/context.h"
#include "infini/ops/tensor.h"
#include "ops/linalg/task.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi {

class OperatorBase;
class Registry;

namespace TRIOPS_VENDOR {

// Tells `HostEig` where to find the CPU backend. The backend's entry point calls it with the
// registry that it fills, before any plan is made.
void SetHostRegistry(const Registry& registry);

// Runs a `kGeev` or a `kUnscaledGeev` with the CPU backend's `linalg.eig`, on copies in host
// memory.
class HostEig {
 public:
  // Throws an `UnsupportedError` if that backend or its LAPACK is missing.
  explicit HostEig(const base::Task& task);

  // Waits for the stream.
  void Run(const core::Context& context, const base::Task& task) const;

 private:
  Tensor input_, values_, vectors_;
  std::shared_ptr<const OperatorBase> eig_;  // Unlike `unique_ptr`, it takes an incomplete type.
};

}  // namespace TRIOPS_VENDOR

}  // namespace infini::ops::inline triops_abi
