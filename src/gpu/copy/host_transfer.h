#pragma once

#include "core/dispatch/context.h"
#include "ops/copy/transfer_layout.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// See `lowering::HostTransferEngine`.
class HostTransfer {
 public:
  explicit HostTransfer(const base::TransferLayout& layout) : layout_(layout) {}

  void Run(const core::Context& context, void* host, void* staging) const;
  static void Wait(const core::Context& context);

 private:
  base::TransferLayout layout_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
