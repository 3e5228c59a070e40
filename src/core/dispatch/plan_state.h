#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/dispatch/signature.h"
#include "infini/ops/config.h"
#include "infini/ops/handle.h"
#include "infini/ops/invocation.h"
#include "infini/ops/operator.h"
#include "infini/ops/runtime.h"

namespace infini::ops::inline triops_abi::detail {

// A concrete operator, with what it takes to check a call and to run it.
class PlanState {
 public:
  PlanState(const Config& config, const Invocation& call);

  const core::Signature& signature() const { return signature_; }
  std::size_t workspace_size() const { return workspace_size_; }

  bool Serves(const Config& config, const Invocation& call) const {
    return name_ == call.form.op && config_ == config && signature_.Matches(call);
  }

  // `call` must match the signature.
  void Run(const Handle& handle, const Invocation& call) const;

 private:
  const char* name_;
  Config config_;
  core::Signature signature_;
  Runtime* runtime_;
  std::unique_ptr<const OperatorBase> op_;
  std::size_t workspace_size_;
  // Its number in the log, until the first call has been logged.
  mutable std::atomic<std::uint64_t> unlogged_ = 0;
};

}  // namespace infini::ops::inline triops_abi::detail
