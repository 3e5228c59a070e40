// HIP's host API for two devices whose memory is the host's. Work is done when it is submitted,
// unless its stream is being captured. It refuses what HIP refuses of the backend's mistakes: bad
// grids and pitches, another device's stream, and allocating or waiting during a capture.

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "controls.h"
#include "hip/hip_runtime_api.h"
#include "libraries.h"
#include "scheduler.h"

namespace {

emulator::Controls controls;
thread_local int current_device = 0;

}  // namespace

emulator::Controls* EmulatorControls() { return &controls; }

// NOLINTBEGIN(readability-identifier-naming)

struct ihipGraph {
  std::vector<std::function<void()>> steps;
};
struct hipGraphExec : ihipGraph {};
struct ihipStream_t {
  std::unique_ptr<ihipGraph> capture;
  int device = current_device;
};
struct ihipEvent_t {
  std::chrono::steady_clock::time_point time;
};
struct ihipMemPool {
  std::uint64_t release_threshold = 0;
};

namespace {

std::atomic<std::uint64_t> synchronisations = 0;
std::atomic<int> all_captures = 0;
std::mutex streams_mutex;
auto& streams = *new std::set<hipStream_t>;  // Static destructors may still destroy streams.
thread_local hipError_t last_error = hipSuccess;
thread_local int captures = 0;
thread_local hipStreamCaptureMode capture_mode = hipStreamCaptureModeGlobal;

hipError_t Require(bool condition, hipError_t error) {
  return condition ? hipSuccess : last_error = error;
}

hipError_t RequireNoCapture() {
  return Require(captures == 0 || capture_mode == hipStreamCaptureModeRelaxed,
                 hipErrorStreamCaptureUnsupported);
}

bool IsToFail() { return controls.until_failure >= 0 && controls.until_failure-- == 0; }

bool IsDevice(int device) { return device >= 0 && device < emulator::kDevices; }

void Free(void* memory) {
  controls.live -= memory != nullptr ? 1 : 0;
  std::free(memory);
}

template <class Step>
hipError_t Enqueue(hipStream_t stream, const Step& step) {
  if (emulator::IsCapturing(stream)) {
    stream->capture->steps.emplace_back(step);
  } else {
    step();
  }
  return hipSuccess;
}

hipError_t Allocate(void** memory, std::size_t size) {
  constexpr std::size_t kDeviceBytes = std::size_t{16} << 30;
  constexpr std::size_t kMaxGarbage = std::size_t{64} << 20;  // Beyond it, pages stay untouched.
  if (IsToFail() || size > kDeviceBytes || posix_memalign(memory, 256, size) != 0)
    return last_error = hipErrorOutOfMemory;
  if (size <= kMaxGarbage) std::memset(*memory, 0xcd, size);
  ++controls.live;
  return hipSuccess;
}

template <class T>
hipError_t Create(T** object) {
  if (IsToFail()) return last_error = hipErrorOutOfMemory;
  *object = new T;
  ++controls.live;
  return hipSuccess;
}

template <class T>
hipError_t Destroy(T* object) {
  delete object;
  --controls.live;
  return hipSuccess;
}

}  // namespace

bool emulator::IsCapturing(hipStream_t stream) { return stream != nullptr && stream->capture; }

void emulator::Record(hipStream_t stream, const std::function<void()>& step) {
  Enqueue(stream, step);
}

std::uint64_t emulator::Synchronisations() { return synchronisations; }

void emulator::Submit(hipStream_t stream, const Launch& launch, const Body& body) {
  const std::size_t threads = std::size_t{launch.blocks} * launch.threads;
  const bool is_valid = threads > 0 && threads >> 32 == 0 && launch.threads <= 1024 &&
                        launch.shared_bytes <= 64 << 10;
  if (Require(is_valid && !IsToFail(), hipErrorInvalidConfiguration) != hipSuccess ||
      Require(stream == nullptr || stream->device == current_device, hipErrorInvalidValue) !=
          hipSuccess)
    return;
  ++controls.launches[current_device];
  if (!IsCapturing(stream)) return RunGrid(launch, body);
  const auto* const bytes = static_cast<const char*>(body.closure);
  Enqueue(stream, [launch, call = body.call, kept = std::vector(bytes, bytes + body.size)] {
    RunGrid(launch, {call, kept.data(), kept.size()});
  });
}

hipError_t hipGetLastError() { return std::exchange(last_error, hipSuccess); }
hipError_t hipPeekAtLastError() { return last_error; }

const char* hipGetErrorString(hipError_t error) {
  constexpr const char* kTexts[] = {"no error",
                                    "invalid argument",
                                    "out of memory",
                                    "invalid configuration",
                                    "invalid pitch",
                                    "not permitted during a capture",
                                    "would depend on a capture",
                                    "context is destroyed"};
  return kTexts[error];
}

const char* hipKernelNameRefByPtr(const void* /*kernel*/, hipStream_t /*stream*/) {
  return "an emulated kernel";
}

hipError_t hipGetDeviceCount(int* count) {
  *count = emulator::kDevices;
  return hipSuccess;
}

hipError_t hipGetDevice(int* device) {
  *device = current_device;
  return hipSuccess;
}

hipError_t hipSetDevice(int device) {
  if (IsDevice(device)) current_device = device;
  return Require(IsDevice(device), hipErrorInvalidValue);
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int device) {
  std::snprintf(properties->name, sizeof(properties->name), "emulated, wave %u",
                emulator::CurrentSettings().wave);
  std::snprintf(properties->gcnArchName, sizeof(properties->gcnArchName), "%s",
                controls.architecture.load());
  return Require(IsDevice(device), hipErrorInvalidValue);
}

hipError_t hipDeviceSynchronize() {
  ++synchronisations;
  return RequireNoCapture();
}

hipError_t hipMalloc(void** memory, std::size_t size) {
  return RequireNoCapture() == hipSuccess ? Allocate(memory, size) : last_error;
}

hipError_t hipFree(void* memory) {
  Free(memory);
  return RequireNoCapture();
}

hipError_t hipHostMalloc(void** memory, std::size_t size, unsigned /*flags*/) {
  return hipMalloc(memory, size);
}

hipError_t hipHostRegister(void* /*memory*/, std::size_t /*size*/, unsigned /*flags*/) {
  return IsToFail() ? last_error = hipErrorOutOfMemory : RequireNoCapture();
}
hipError_t hipHostUnregister(void* /*memory*/) { return hipSuccess; }
hipError_t hipHostGetDevicePointer(void** on_device, void* memory, unsigned /*flags*/) {
  *on_device = memory;
  return hipSuccess;
}

hipError_t hipMemPoolCreate(hipMemPool_t* pool, const hipMemPoolProps* /*properties*/) {
  return captures == 0 ? Create(pool) : last_error = hipErrorStreamCaptureUnsupported;
}
hipError_t hipMemPoolDestroy(hipMemPool_t pool) { return Destroy(pool); }
hipError_t hipMemPoolSetAttribute(hipMemPool_t pool, hipMemPoolAttr /*attribute*/, void* value) {
  pool->release_threshold = *static_cast<std::uint64_t*>(value);
  return hipSuccess;
}

hipError_t hipMallocAsync(void** memory, std::size_t size, hipStream_t /*stream*/) {
  return Allocate(memory, size);
}

// This refuses a pool that releases memory, where HIP's may lose data.
hipError_t hipMallocFromPoolAsync(void** memory, std::size_t size, hipMemPool_t pool,
                                  hipStream_t /*stream*/) {
  if (pool->release_threshold != std::numeric_limits<std::uint64_t>::max())
    return last_error = hipErrorInvalidValue;
  return Allocate(memory, size);
}

// A graph keeps the memory for as long as it lives.
hipError_t hipFreeAsync(void* memory, hipStream_t stream) {
  return Enqueue(stream, [owner = std::shared_ptr<void>(memory, Free)] {});
}

// It fails during a capture of any thread, in any mode.
hipError_t hipMemset(void* to, int value, std::size_t size) {
  if (all_captures > 0) {
    std::fputs("emulator: hipMemset ruins the captures, and their streams for good\n", stderr);
    std::abort();
  }
  if (controls.has_foreign_capture) return last_error = hipErrorStreamCaptureImplicit;
  if (size > 0) std::memset(to, value, size);
  return hipSuccess;
}

hipError_t hipMemsetAsync(void* to, int value, std::size_t size, hipStream_t stream) {
  if (IsToFail()) return last_error = hipErrorInvalidValue;
  return Enqueue(stream, [=] { std::memset(to, value, size); });
}

hipError_t hipMemcpyAsync(void* to, const void* from, std::size_t size, hipMemcpyKind kind,
                          hipStream_t stream) {
  return hipMemcpy2DAsync(to, size, from, size, size, 1, kind, stream);
}

hipError_t hipMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from,
                            std::size_t from_pitch, std::size_t width, std::size_t height,
                            hipMemcpyKind /*kind*/, hipStream_t stream) {
  if (Require(width <= to_pitch && width <= from_pitch && !IsToFail(), hipErrorInvalidPitchValue) !=
      hipSuccess)
    return last_error;
  return Enqueue(stream, [=] {
    for (std::size_t row = 0; row < height; ++row) {
      std::memcpy(static_cast<char*>(to) + row * to_pitch,
                  static_cast<const char*>(from) + row * from_pitch, width);
    }
  });
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned /*flags*/) {
  if (Create(stream) != hipSuccess) return last_error;
  const std::lock_guard lock(streams_mutex);
  streams.insert(*stream);
  return hipSuccess;
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  const std::lock_guard lock(streams_mutex);
  streams.erase(stream);
  return Destroy(stream);
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  return emulator::IsCapturing(stream) ? last_error = hipErrorStreamCaptureUnsupported
                                       : RequireNoCapture();
}

hipError_t hipEventCreate(hipEvent_t* event) { return Create(event); }
hipError_t hipEventDestroy(hipEvent_t event) { return Destroy(event); }
hipError_t hipEventSynchronize(hipEvent_t /*event*/) { return RequireNoCapture(); }

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  return Enqueue(stream, [event] { event->time = std::chrono::steady_clock::now(); });
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop) {
  *milliseconds = std::chrono::duration<float, std::milli>(stop->time - start->time).count();
  return hipSuccess;
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return hipSuccess;
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  const std::lock_guard lock(streams_mutex);
  if (stream != nullptr && !streams.contains(stream))
    return last_error = hipErrorContextIsDestroyed;
  *status =
      emulator::IsCapturing(stream) ? hipStreamCaptureStatusActive : hipStreamCaptureStatusNone;
  return hipSuccess;
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode /*mode*/) {
  if (stream == nullptr || stream->capture) return last_error = hipErrorStreamCaptureUnsupported;
  stream->capture = std::make_unique<ihipGraph>();
  ++captures;
  ++all_captures;
  return hipSuccess;
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
  if (!emulator::IsCapturing(stream)) return last_error = hipErrorInvalidValue;
  *graph = stream->capture.release();
  ++controls.live;
  --captures;
  --all_captures;
  return hipSuccess;
}

hipError_t hipGraphDestroy(hipGraph_t graph) { return Destroy(graph); }

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* executable, hipGraph_t graph,
                                        unsigned long long /*flags*/) {
  if (Create(executable) != hipSuccess) return last_error;
  (*executable)->steps = graph->steps;
  return hipSuccess;
}

hipError_t hipGraphExecDestroy(hipGraphExec_t executable) { return Destroy(executable); }

hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream) {
  for (const auto& step : executable->steps) Enqueue(stream, step);
  return hipSuccess;
}

// NOLINTEND(readability-identifier-naming)
