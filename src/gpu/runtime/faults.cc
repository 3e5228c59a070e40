#include "gpu/runtime/faults.h"

#include <atomic>
#include <cstring>

#include "gpu/runtime/status.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

FaultChannel::FaultChannel()
    : slots_(nullptr, [](void* memory) { Succeeded(FreeMapped(memory)); }),
      locks_(nullptr, [](void* memory) { Succeeded(TRIOPS_GPU(Free)(memory)); }) {
  constexpr const char* kAction = "set up the channel for bad data";
  void* memory = nullptr;
  Check(AllocateMapped(&memory, kSlots * sizeof(FaultSlot)), kAction);
  std::memset(memory, 0, kSlots * sizeof(FaultSlot));
  slots_.reset(static_cast<FaultSlot*>(memory));
  Check(TRIOPS_GPU(Malloc)(&memory, kSlots * sizeof(int)), kAction);
  locks_.reset(static_cast<int*>(memory));

  // The default stream would disturb a capture that is under way.
  NativeStream stream = nullptr;
  Check(TRIOPS_GPU(StreamCreateWithFlags)(&stream, TRIOPS_GPU(StreamNonBlocking)), kAction);
  const Defer destroy([stream] { return TRIOPS_GPU(StreamDestroy)(stream); });
  Check(TRIOPS_GPU(MemsetAsync)(memory, 0, kSlots * sizeof(int), stream), kAction);
  Check(TRIOPS_GPU(StreamSynchronize)(stream), kAction);
}

std::size_t FaultChannel::Find(std::optional<void*> owner) const {
  for (std::size_t slot = kDeviceSlot + 1; slot < used_; ++slot) {
    if (owners_[slot] == owner) return slot;
  }
  return kDeviceSlot;
}

FaultSink FaultChannel::Sink(const core::Context& context) {
  std::size_t slot = kDeviceSlot;
  if (!IsCapturing(context.stream)) {
    const std::lock_guard lock(mutex_);
    slot = Find(context.stream);
    if (slot == kDeviceSlot) slot = Find(std::nullopt);
    if (slot == kDeviceSlot && used_ < kSlots) slot = used_++;
    if (slot != kDeviceSlot) owners_[slot] = context.stream;
  }
  return {&slots_[slot], &locks_[slot], context.op};
}

std::optional<core::Fault> FaultChannel::Take(std::size_t slot) {
  const std::atomic_ref<int> is_full(slots_[slot].is_full);
  if (is_full.load(std::memory_order_acquire) == 0) return std::nullopt;
  const core::Fault fault = slots_[slot].fault;
  is_full.store(0, std::memory_order_release);
  return fault;
}

void FaultChannel::ThrowRecorded(Runtime::Streams streams) {
  const std::lock_guard lock(mutex_);
  // All that the caller asked about is cleared, so that its next call starts clean.
  std::optional<core::Fault> first;
  for (std::size_t slot = 0; slot < used_; ++slot) {
    if (streams && slot != kDeviceSlot && owners_[slot] != streams) continue;
    const std::optional<core::Fault> fault = Take(slot);
    if (!first) first = fault;
  }
  if (first) core::Throw(*first);
}

void FaultChannel::Forget(void* stream) {
  const std::lock_guard lock(mutex_);
  const std::size_t slot = Find(stream);
  if (slot == kDeviceSlot) return;
  Take(slot);
  owners_[slot].reset();
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
