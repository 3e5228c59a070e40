#pragma once

#include <cstdint>

#include "core/dispatch/context.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// A count that a kernel writes straight into mapped host memory, which is faster than a copy.
class HostCount {
 public:
  // Throws if the stream is being captured.
  explicit HostCount(const core::Context& context);
  HostCount(const HostCount&) = delete;
  HostCount& operator=(const HostCount&) = delete;
  ~HostCount();

  std::int64_t* address() const { return address_; }

  // Waits for the stream, and returns the count.
  std::int64_t Wait() const;

 private:
  const core::Context& context_;
  std::int64_t* address_ = nullptr;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
