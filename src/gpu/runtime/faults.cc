#include "gpu/runtime/faults.h"

#include <atomic>
#include <cstring>
#include <new>
#include <utility>

#include "gpu/runtime/status.h"
#include "infini/ops/error.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

FaultChannel::FaultChannel()
    : slots_(static_cast<Slots*>(::operator new(sizeof(Slots), std::align_val_t{alignof(Slots)})),
             [](Slots* slots) {
               Succeeded(TRIOPS_GPU(HostUnregister)(slots));
               ::operator delete(slots, std::align_val_t{alignof(Slots)});
             }),
      locks_(nullptr, [](void* memory) { Succeeded(TRIOPS_GPU(Free)(memory)); }) {
  constexpr const char* kAction = "set up the channel for bad data";
  void* memory = slots_.get();
  std::memset(memory, 0, sizeof(Slots));
  Check(TRIOPS_GPU(HostRegister)(memory, sizeof(Slots), TRIOPS_GPU(HostRegisterMapped)), kAction);
  Check(TRIOPS_GPU(HostGetDevicePointer)(&memory, slots_.get(), 0), kAction);
  slots_on_device_ = static_cast<FaultSlot*>(memory);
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
  return {slots_on_device_ + slot, &locks_[slot], context.op};
}

bool FaultChannel::IsFull(std::size_t slot) const {
  return std::atomic_ref((*slots_)[slot].is_full).load(std::memory_order_acquire) != 0;
}

std::optional<core::Fault> FaultChannel::Take(std::size_t slot) {
  if (!IsFull(slot)) return std::nullopt;
  const core::Fault fault = (*slots_)[slot].fault;
  std::atomic_ref((*slots_)[slot].is_full).store(0, std::memory_order_release);
  return fault;
}

std::optional<core::Fault> FaultChannel::TakeAll(Runtime::Streams streams) {
  std::optional<core::Fault> first;
  for (std::size_t slot = 0, used = used_; slot < used; ++slot) {
    if (!IsFull(slot)) continue;  // The usual case takes no lock.
    const std::lock_guard lock(mutex_);
    if (streams && slot != kDeviceSlot && owners_[slot] != streams) continue;
    const std::optional<core::Fault> fault = Take(slot);
    if (!first) first = fault;
  }
  return first;
}

void FaultChannel::ThrowRecorded(Runtime::Streams streams) try {
  if (const std::optional<core::Fault> fault = TakeAll(streams)) core::Throw(*fault);
} catch (Error& error) {
  error.set_deferred();
  throw;
}

void FaultChannel::Forget(void* stream) {
  const std::lock_guard lock(mutex_);
  const std::size_t slot = Find(stream);
  if (slot == kDeviceSlot) return;
  const std::optional<core::Fault> fault = Take(slot);
  if (!orphan_) orphan_ = fault;
  owners_[slot].reset();
}

void FaultChannel::PrintUncollected() try {
  ThrowRecorded(std::nullopt);
  const std::lock_guard lock(mutex_);
  if (orphan_) core::Throw(*std::exchange(orphan_, std::nullopt));
} catch (const Error& error) {
  core::PrintUncollected(error);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
