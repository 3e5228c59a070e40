#pragma once

#include "core/runtime/fault.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

using Status = TRIOPS_GPU(Error_t);
using NativeStream = TRIOPS_GPU(Stream_t);

// Checks a status without throwing, as clean-ups must. It clears the vendor's last error for this
// thread, which other libraries would otherwise take for their own.
inline bool Succeeded(Status status) {
  if (status == TRIOPS_GPU(Success)) return true;
  static_cast<void>(TRIOPS_GPU(GetLastError)());
  return false;
}

// Throws "who: could not <action>: <the vendor's reason>".
inline void Check(Status status, const char* action, const char* who = kBackendName) {
  if (!Succeeded(status)) core::ThrowVendorError(who, action, TRIOPS_GPU(GetErrorString)(status));
}

inline NativeStream Native(void* stream) { return static_cast<NativeStream>(stream); }

inline bool IsCapturing(void* stream) {
  if (stream == nullptr) return false;  // The default stream cannot be captured.
  auto status = TRIOPS_GPU(StreamCaptureStatusNone);
  Check(TRIOPS_GPU(StreamIsCapturing)(Native(stream), &status), "query the stream");
  return status != TRIOPS_GPU(StreamCaptureStatusNone);
}

// Calls `undo` at the end of the scope.
template <class Undo>
class Defer {
 public:
  explicit Defer(Undo undo) : undo_(undo) {}
  Defer(const Defer&) = delete;
  Defer& operator=(const Defer&) = delete;
  ~Defer() { Succeeded(undo_()); }

 private:
  Undo undo_;
};

// Allows allocation during a stream capture, for as long as the result lives.
[[nodiscard]] inline auto RelaxCapture() {
  auto outer = TRIOPS_GPU(StreamCaptureModeRelaxed);
  Check(TRIOPS_GPU(ThreadExchangeStreamCaptureMode)(&outer), "relax the capture mode");
  return Defer([outer]() mutable { return TRIOPS_GPU(ThreadExchangeStreamCaptureMode)(&outer); });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
