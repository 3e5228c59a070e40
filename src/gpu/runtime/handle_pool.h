#pragma once

// A pool of the handles of a vendor's library, such as cuBLAS. A handle belongs to one device and
// serves one call at a time, so each call borrows one. The first plan on a device creates a handle,
// and a call creates another only if none is free.

#include <algorithm>
#include <cstddef>
#include <list>
#include <mutex>
#include <optional>

#include "core/dispatch/context.h"
#include "gpu/runtime/status.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// A `Library` has `static void* CreateHandle(const char* op)`, for the current device, and
// `static bool HandlesKeepMemory()`. A handle that keeps scratch memory stays with its stream,
// whose kernels may still be using that. Handles live until the process ends.
template <class Library>
class HandlePool {
  struct Entry {
    void* handle;
    int device;
    std::optional<void*> stream;  // The stream of its last call.
    bool is_lent;
  };

 public:
  // Creates the device's first handle. Call it when a plan is made, while that device is current.
  static void Prepare(const char* op, int device) {
    HandlePool& pool = Instance();
    const std::lock_guard lock(pool.mutex_);
    if (std::ranges::count(pool.entries_, device, &Entry::device) == 0) pool.Create(op, device);
  }

  // Borrows a handle while it lives. The borrower must set the handle's stream.
  class Lease {
   public:
    explicit Lease(const core::Context& context) : entry_(Instance().Take(context)) {}
    // For queries that launch nothing, which any idle handle can answer.
    Lease(const char* op, int device) : entry_(Instance().TakeAny(op, device)) {}
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() {
      const std::lock_guard lock(Instance().mutex_);
      entry_.is_lent = false;
    }

    void* handle() const { return entry_.handle; }

   private:
    Entry& entry_;
  };

 private:
  // Once this many idle handles are tied to other streams, which may be long gone, the device is
  // synchronised and the least recently used one is reused.
  static constexpr std::size_t kMaxIdle = 64;

  static HandlePool& Instance() {
    static auto* const pool = new HandlePool;
    return *pool;
  }

  Entry& Take(const core::Context& context) {
    const std::lock_guard lock(mutex_);
    const auto entry = Find(context);
    entry->stream = context.stream;
    entry->is_lent = true;
    entries_.splice(entries_.begin(), entries_, entry);
    return *entry;
  }

  Entry& TakeAny(const char* op, int device) {
    const std::lock_guard lock(mutex_);
    auto entry = std::ranges::find_if(
        entries_, [device](const Entry& each) { return !each.is_lent && each.device == device; });
    if (entry == entries_.end()) entry = Create(op, device);
    entry->is_lent = true;
    return *entry;
  }

  auto Find(const core::Context& context) -> typename std::list<Entry>::iterator {
    std::size_t idle = 0;
    auto oldest = entries_.end();
    for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
      if (entry->is_lent || entry->device != context.device) continue;
      if (!Library::HandlesKeepMemory() || entry->stream.value_or(context.stream) == context.stream)
        return entry;
      ++idle;
      oldest = entry;
    }
    if (idle < kMaxIdle || IsCapturing(context.stream)) return Create(context.op, context.device);
    Check(TRIOPS_GPU(DeviceSynchronize)(), "synchronise");
    return oldest;
  }

  auto Create(const char* op, int device) -> typename std::list<Entry>::iterator {
    const auto relaxed = RelaxCapture();
    return entries_.insert(entries_.end(),
                           {Library::CreateHandle(op), device, std::nullopt, false});
  }

  std::mutex mutex_;
  std::list<Entry> entries_;  // The most recently used come first.
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
