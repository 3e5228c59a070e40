#pragma once

// A pool of the handles of a vendor's library, such as cuBLAS. A handle belongs to one device and
// serves one call at a time, so each call borrows one. The first plan on a device creates a handle,
// and a call creates another only if none is free. Some runtimes cannot create a handle during a
// stream capture. For those, the pool keeps a spare handle for a capture on a new stream, and the
// next call outside a capture creates a new spare.

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <list>
#include <mutex>
#include <optional>
#include <string>

#include "core/dispatch/context.h"
#include "gpu/runtime/rules.h"
#include "gpu/runtime/status.h"
#include "infini/ops/error.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// How many calls of `Runtime::Capture` are recording, on any thread.
inline std::atomic<int> own_captures = 0;

// Thrown when a call needs a new handle, and a capture prevents its creation. Once the capture has
// ended, `prepare(op, device)` creates it.
struct HandleInCaptureError : Error {
  HandleInCaptureError(const char* op, int device, void (*prepare)(const char*, int))
      : Error(std::string(op) +
              ": could not create a library handle: a stream is being captured; make this call "
              "once before the capture begins"),
        op(op),
        device(device),
        prepare(prepare) {}

  const char* op;
  int device;
  void (*prepare)(const char*, int);
};

// A `Library` has `static void* CreateHandle(const char* op)`, for the current device, and
// `static bool HandlesKeepMemory()`. A handle that keeps scratch memory stays with its stream,
// whose kernels may still be using that. Handles live until the process ends.
template <class Library>
class HandlePool {
  struct Entry {
    void* handle;
    int device;
    bool is_spare;
    std::optional<void*> stream;  // The stream of its last call.
    bool is_lent;
  };
  using Iterator = typename std::list<Entry>::iterator;

 public:
  // Creates the device's first handles. Call it when a plan is made, while that device is current.
  static void Prepare(const char* op, int device) {
    HandlePool& pool = Instance();
    const std::lock_guard lock(pool.mutex_);
    pool.Start(op, device);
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

  static void StockLater(const char* op, int device) {
    HandlePool& pool = Instance();
    const std::lock_guard lock(pool.mutex_);
    pool.Stock(op, device);
  }

  static bool IsIdle(const Entry& entry, int device) {
    return !entry.is_lent && !entry.is_spare && entry.device == device;
  }

  Entry& Take(const core::Context& context) {
    const std::lock_guard lock(mutex_);
    if (LacksSpare(context.device) && !IsCapturing(context.stream) && !KnowsOfCapture())
      Stock(context.op, context.device);
    const auto entry = FindForStream(context);
    entry->is_spare = false;
    entry->stream = context.stream;
    entry->is_lent = true;
    entries_.splice(entries_.begin(), entries_, entry);
    return *entry;
  }

  Entry& TakeAny(const char* op, int device) {
    const std::lock_guard lock(mutex_);
    Start(op, device);
    auto entry = std::ranges::find_if(entries_,
                                      [device](const Entry& each) { return IsIdle(each, device); });
    if (entry == entries_.end()) entry = Create(op, device);
    entry->is_lent = true;
    return *entry;
  }

  Iterator FindForStream(const core::Context& context) {
    std::size_t idle = 0;
    auto oldest = entries_.end();
    for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
      if (!IsIdle(*entry, context.device)) continue;
      if (!Library::HandlesKeepMemory() || entry->stream.value_or(context.stream) == context.stream)
        return entry;
      ++idle;
      oldest = entry;
    }
    if (IsCapturing(context.stream)) {
      const auto spare = FindSpare(context.device);
      return spare != entries_.end() ? spare : Create(context.op, context.device);
    }
    if (idle < kMaxIdle) return Create(context.op, context.device);
    Check(TRIOPS_GPU(DeviceSynchronize)(), "synchronise");
    return oldest;
  }

  Iterator FindSpare(int device) {
    return std::ranges::find_if(
        entries_, [device](const Entry& each) { return each.is_spare && each.device == device; });
  }

  bool Has(int device) const { return std::ranges::count(entries_, device, &Entry::device) > 0; }

  bool LacksSpare(int device) {
    return !RuntimeRules::kCreatesHandlesInCapture && FindSpare(device) == entries_.end();
  }

  // Whether another thread may still be in the capture that took the spare. A stream that has been
  // destroyed fails the query, and so does not count.
  bool KnowsOfCapture() const {
    return own_captures > 0 || std::ranges::any_of(entries_, [](const Entry& each) {
             auto status = TRIOPS_GPU(StreamCaptureStatusNone);
             return each.stream.value_or(nullptr) != nullptr &&
                    Succeeded(TRIOPS_GPU(StreamIsCapturing)(Native(*each.stream), &status)) &&
                    status != TRIOPS_GPU(StreamCaptureStatusNone);
           });
  }

  // Only a device's first plan creates handles, since a plan cannot tell whether it is made during
  // a capture.
  void Start(const char* op, int device) {
    if (!Has(device)) Stock(op, device);
  }

  void Stock(const char* op, int device) {
    if (!Has(device)) Create(op, device);
    if (LacksSpare(device)) Create(op, device)->is_spare = true;
  }

  Iterator Create(const char* op, int device) {
    if (!RuntimeRules::kCreatesHandlesInCapture &&
        (own_captures > 0 || RuntimeRules::IsAnyStreamCapturing()))
      throw HandleInCaptureError(op, device, StockLater);
    const auto relaxed = RelaxCapture();
    return entries_.insert(entries_.end(),
                           {Library::CreateHandle(op), device, false, std::nullopt, false});
  }

  std::mutex mutex_;
  std::list<Entry> entries_;  // The most recently used come first.
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
