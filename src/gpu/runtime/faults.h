#pragma once

// The channel for bad data. A kernel writes a `Fault` to a slot in host memory, where `Synchronize`
// and `CheckErrors` find it without any call to the device. Each stream has its own slot. Captured
// calls, whose graph may run on any stream, share the slot of the device, and so do the streams
// that come when all others are taken. A slot keeps its first fault until that is thrown.

#include <array>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>

#include "core/context.h"
#include "core/fault.h"
#include "infini/ops/runtime.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

struct FaultSlot {
  core::Fault fault;
  int is_full;
};

// What a kernel needs to record a fault.
struct FaultSink {
  FaultSlot* slot;
  int* lock;  // In device memory.
  const char* op;
};

FaultSink SinkFor(const core::Context& context);

// The slots of one device.
class FaultChannel {
 public:
  // Allocates on the current device.
  FaultChannel();

  FaultSink Sink(const core::Context& context);
  void ThrowRecorded(Runtime::Streams streams);

  // Frees the slot of a stream that is idle and about to be destroyed.
  void Forget(void* stream);

 private:
  static constexpr std::size_t kSlots = 1024;
  static constexpr std::size_t kDeviceSlot = 0;

  std::size_t Find(std::optional<void*> owner) const;
  std::optional<core::Fault> Take(std::size_t slot);

  std::unique_ptr<FaultSlot[], void (*)(void*)> slots_;
  std::unique_ptr<int[], void (*)(void*)> locks_;

  std::mutex mutex_;
  std::array<std::optional<void*>, kSlots> owners_;
  std::size_t used_ = kDeviceSlot + 1;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
