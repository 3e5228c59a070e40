#include "rocblas.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <utility>

#include "controls.h"

namespace emulator {

BlasHandle* BlasHandle::Create() {
  auto handle = std::make_unique<BlasHandle>();
  if (hipMalloc(&handle->memory_, handle->size_) != hipSuccess) return nullptr;
  if (hipMemset(handle->memory_, 0, handle->size_) != hipSuccess) {
    std::fputs("emulator: a handle was created during a capture\n", stderr);
    std::abort();
  }
  return handle.release();
}

void BlasHandle::SetStream(hipStream_t stream) {
  // This leaves a last error if the previous stream has been destroyed.
  auto ignored = hipStreamCaptureStatusNone;
  if (stream != stream_) hipStreamIsCapturing(stream_, &ignored);
  stream_ = stream;
}

bool BlasHandle::SetWorkspace(void* memory, std::size_t size) {
  if (std::exchange(owns_memory_, false) && hipFree(memory_) != hipSuccess) return false;
  memory_ = memory;
  size_ = size;
  return true;
}

std::optional<std::size_t> BlasHandle::GivenBytes() const {
  return owns_memory_ ? std::nullopt : std::optional(size_);
}

std::size_t BlasHandle::StopQuery() { return std::exchange(queried_bytes_, std::nullopt).value(); }

bool BlasHandle::NoteQuery(std::size_t bytes) {
  const auto extra = static_cast<std::size_t>(EmulatorControls()->extra_work_bytes);
  queried_bytes_ = std::max(*queried_bytes_, bytes + extra);
  return true;
}

// The kernels of one handle must not overlap, so it changes streams only after the device was idle.
bool BlasHandle::MayRun() {
  const bool overlaps =
      busy_stream_.value_or(stream_) != stream_ && synchronisations_ == Synchronisations();
  busy_stream_ = stream_;
  synchronisations_ = Synchronisations();
  return !overlaps && !allows_atomics_;
}

// The handle's own memory grows on demand, even if a graph still uses the old block.
bool BlasHandle::Reserve(std::size_t bytes) {
  if (bytes <= size_) return true;
  if (!owns_memory_) return false;
  size_ = 0;
  if (hipFree(std::exchange(memory_, nullptr)) != hipSuccess ||
      hipMalloc(&memory_, bytes) != hipSuccess)
    return false;
  size_ = bytes;
  return true;
}

}  // namespace emulator

// NOLINTBEGIN(readability-identifier-naming)

// The adapters find them by name. 0 is success.
#pragma GCC visibility push(default)
extern "C" {

int rocblas_set_atomics_mode(void* handle, int mode) {
  emulator::HandleOf(handle).SetAtomics(mode != 0);
  return 0;
}

int rocblas_set_workspace(void* handle, void* memory, std::size_t size) {
  return emulator::HandleOf(handle).SetWorkspace(memory, size) ? 0 : 1;
}

int rocblas_start_device_memory_size_query(void* handle) {
  emulator::HandleOf(handle).StartQuery();
  return 0;
}

int rocblas_stop_device_memory_size_query(void* handle, std::size_t* size) {
  *size = emulator::HandleOf(handle).StopQuery();
  return 0;
}
}
#pragma GCC visibility pop

// NOLINTEND(readability-identifier-naming)
