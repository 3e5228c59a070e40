#include "gpu/runtime/host_count.h"

#include <mutex>
#include <vector>

#include "gpu/runtime/faults.h"
#include "gpu/runtime/status.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr const char* kAction = "wait for the size of the result";

// Counters that are not in use. They are never freed: allocating one is slow, and freeing it waits
// for the device.
struct Spares {
  std::mutex mutex;
  std::vector<std::int64_t*> addresses;
};

Spares& TheSpares() {
  static auto* const spares = new Spares;
  return *spares;
}

}  // namespace

HostCount::HostCount(const core::Context& context) : context_(context) {
  if (IsCapturing(context.stream))
    core::ThrowVendorError(context.op, kAction, "the stream is being captured in a graph");
  Spares& spares = TheSpares();
  const std::lock_guard lock(spares.mutex);
  if (spares.addresses.empty()) {
    // Reserve room now, so that the destructor's `push_back` cannot throw.
    spares.addresses.reserve(spares.addresses.capacity() + 1);
    void* memory = nullptr;
    Check(AllocateMapped(&memory, sizeof(std::int64_t)), kAction, context.op);
    spares.addresses.push_back(static_cast<std::int64_t*>(memory));
  }
  address_ = spares.addresses.back();
  spares.addresses.pop_back();
}

HostCount::~HostCount() {
  Spares& spares = TheSpares();
  const std::lock_guard lock(spares.mutex);
  spares.addresses.push_back(address_);
}

std::int64_t HostCount::Wait() const {
  WaitAndCheck(context_, kAction);
  return *address_;
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
