#pragma once

// How kernels report bad data. A kernel writes a `Fault` to a slot in mapped host memory, where the
// next call finds it without a lock or a call to the driver. Each stream has its own slot. Captured
// calls, whose graph may run on any stream, share the device's slot, and so do new streams once all
// other slots are taken. A slot keeps its first fault until that is thrown.

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>

#include "core/dispatch/context.h"
#include "core/runtime/fault.h"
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

// Waits for the stream of `context`, and throws what it has recorded.
void WaitAndCheck(const core::Context& context, const char* action);

// The slots of one device.
class FaultChannel {
 public:
  // Allocates on the current device.
  FaultChannel();

  FaultSink Sink(const core::Context& context);
  void ThrowRecorded(Runtime::Streams streams);

  // Frees the slot of a stream that is idle and about to be destroyed.
  void Forget(void* stream);

  // Prints a fault that was never thrown, if there is one.
  void PrintUncollected();

 private:
  static constexpr std::size_t kSlots = 1024;
  static constexpr std::size_t kDeviceSlot = 0;

  // These are our own pages, registered with the driver. Unlike the vendor's pinned memory they
  // outlive a reset of the device, so they can be read once more at exit.
  struct alignas(64 << 10) Slots : std::array<FaultSlot, kSlots> {};

  std::size_t Find(std::optional<void*> owner) const;
  bool IsFull(std::size_t slot) const;
  std::optional<core::Fault> Take(std::size_t slot);
  // Empties the slots of `streams`, and returns their first fault.
  std::optional<core::Fault> TakeAll(Runtime::Streams streams);

  std::unique_ptr<Slots, void (*)(Slots*)> slots_;
  FaultSlot* slots_on_device_ = nullptr;
  std::unique_ptr<int[], void (*)(void*)> locks_;

  std::mutex mutex_;
  std::array<std::optional<void*>, kSlots> owners_;
  std::atomic<std::size_t> used_ = kDeviceSlot + 1;
  std::optional<core::Fault> orphan_;  // The first fault that a destroyed stream left behind.
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
