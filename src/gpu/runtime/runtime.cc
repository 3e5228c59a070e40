#include "gpu/runtime/runtime.h"

#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <type_traits>
#include <vector>

#include "core/dispatch/scopes.h"
#include "gpu/runtime/faults.h"
#include "gpu/runtime/handle_pool.h"
#include "gpu/runtime/rules.h"
#include "gpu/runtime/status.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

// An owner for one of the vendor's opaque pointers.
template <class Pointer>
using Owned = std::shared_ptr<std::remove_pointer_t<Pointer>>;

template <class Pointer>
Owned<Pointer> Own(Pointer pointer, Status (*destroy)(Pointer)) {
  return {pointer, [destroy](Pointer owned) { Succeeded(destroy(owned)); }};
}

Owned<TRIOPS_GPU(MemPool_t)> MakePool(int device) {
  TRIOPS_GPU(MemPoolProps) properties{};
  properties.allocType = TRIOPS_GPU(MemAllocationTypePinned);
  properties.location.type = TRIOPS_GPU(MemLocationTypeDevice);
  properties.location.id = device;
  TRIOPS_GPU(MemPool_t) pool = nullptr;
  Check(TRIOPS_GPU(MemPoolCreate)(&pool, &properties), "create a memory pool");
  auto owned = Own(pool, TRIOPS_GPU(MemPoolDestroy));
  std::uint64_t threshold = RuntimeRules::kPooledBytes;
  Check(TRIOPS_GPU(MemPoolSetAttribute)(pool, TRIOPS_GPU(MemPoolAttrReleaseThreshold), &threshold),
        "configure a memory pool");
  return owned;
}

// The first plan on a device creates this, and it lives until the process ends.
struct DeviceState {
  pid_t process = getpid();  // A child of `fork` cannot use the device.
  FaultChannel faults;
  std::once_flag has_pool;
  Owned<TRIOPS_GPU(MemPool_t)> pool;
};

std::vector<std::atomic<DeviceState*>>& States() {
  static auto* const states = [] {
    int count = 0;
    if (!Succeeded(TRIOPS_GPU(GetDeviceCount)(&count))) count = 0;
    return new std::vector<std::atomic<DeviceState*>>(static_cast<std::size_t>(count));
  }();
  return *states;
}

// Null until a plan was made for the device.
DeviceState* StateOf(int device) { return States()[static_cast<std::size_t>(device)].load(); }

int CurrentDevice() {
  int device = 0;
  Check(TRIOPS_GPU(GetDevice)(&device), "find the current device");
  return device;
}

void CheckAllocation(Status status, std::size_t size) {
  if (status != TRIOPS_GPU(Success))
    Check(status, ("allocate " + std::to_string(size) + " bytes").c_str());
}

Owned<TRIOPS_GPU(Event_t)> MakeEvent() {
  TRIOPS_GPU(Event_t) event = nullptr;
  Check(TRIOPS_GPU(EventCreate)(&event), "create an event");
  return Own(event, TRIOPS_GPU(EventDestroy));
}

constexpr const char* kCaptureAction = "capture a graph";

Owned<TRIOPS_GPU(Graph_t)> Record(void* stream, const Runtime::Work& work) {
  ++own_captures;
  const Defer count([] {
    --own_captures;
    return TRIOPS_GPU(Success);
  });
  Check(TRIOPS_GPU(StreamBeginCapture)(Native(stream), TRIOPS_GPU(StreamCaptureModeThreadLocal)),
        kCaptureAction);
  TRIOPS_GPU(Graph_t) graph = nullptr;
  try {
    work(Handle(stream));
  } catch (...) {
    if (Succeeded(TRIOPS_GPU(StreamEndCapture)(Native(stream), &graph)))
      Succeeded(TRIOPS_GPU(GraphDestroy)(graph));
    throw;
  }
  Check(TRIOPS_GPU(StreamEndCapture)(Native(stream), &graph), kCaptureAction);
  return Own(graph, TRIOPS_GPU(GraphDestroy));
}

// If `work` needs a library's handle that cannot be created during a capture, this ends the
// capture, creates the handle, and records `work` again.
Owned<TRIOPS_GPU(Graph_t)> RecordWithLibraries(void* stream, int device,
                                               const Runtime::Work& work) {
  constexpr int kLibraries = 2;  // BLAS and the solver.
  for (int started = 0;; ++started) {
    try {
      return Record(stream, work);
    } catch (const HandleInCaptureError& error) {
      if (started == kLibraries || error.device != device) throw;
      error.prepare(error.op, device);
    }
  }
}

class GpuRuntime final : public Runtime {
 public:
  int DeviceCount() override { return static_cast<int>(States().size()); }

  std::string DeviceName(int device) override {
    DeviceProperties properties{};
    Check(TRIOPS_GPU(GetDeviceProperties)(&properties, device), "query the device");
    return properties.name;
  }

  int Select(int device) override {
    if (DeviceCount() == 1) return device;
    int outer = 0;
    Check(ExchangeDevice(device, &outer), "select the device");
    return outer;
  }

  void Prepare(int device) override {
    RuntimeRules::CheckProcess();
    if (StateOf(device) != nullptr) return;
    const std::lock_guard lock(mutex_);
    if (StateOf(device) != nullptr) return;
    RuntimeRules::CheckDevice(device);
    const core::DeviceScope scope(*this, device);
    const auto relaxed = RelaxCapture();  // The first plan may be made during a capture.
    States()[static_cast<std::size_t>(device)] = new DeviceState;
    // Registered after the vendor's runtime has started, so it runs before that shuts down.
    [[maybe_unused]] static const int registered = std::atexit(ReportAtExit);
  }

  void* Allocate(std::size_t size) override {
    void* memory = nullptr;
    CheckAllocation(TRIOPS_GPU(Malloc)(&memory, size), size);
    return memory;
  }

  void Free(void* memory) noexcept override { Succeeded(TRIOPS_GPU(Free)(memory)); }

  void* AllocateScratch(std::size_t size, void* stream) override {
    void* memory = nullptr;
    // A capture does not use our pool: the graph owns its allocations anyway, and ROCm 7 cannot
    // create a pool during a capture.
    if (IsCapturing(stream)) {
      CheckAllocation(TRIOPS_GPU(MallocAsync)(&memory, size, Native(stream)), size);
      return memory;
    }
    const int device = CurrentDevice();
    DeviceState& state = *StateOf(device);
    std::call_once(state.has_pool, [&] { state.pool = MakePool(device); });
    CheckAllocation(
        TRIOPS_GPU(MallocFromPoolAsync)(&memory, size, state.pool.get(), Native(stream)), size);
    return memory;
  }

  void FreeScratch(void* memory, std::size_t /*size*/, void* stream) noexcept override {
    Succeeded(TRIOPS_GPU(FreeAsync)(memory, Native(stream)));
  }

  void CopyBytes(void* to, const void* from, std::size_t size, void* stream) override {
    Check(TRIOPS_GPU(MemcpyAsync)(to, from, size, TRIOPS_GPU(MemcpyDefault), Native(stream)),
          "copy");
  }

  void* CreateStream() override {
    NativeStream stream = nullptr;
    Check(TRIOPS_GPU(StreamCreateWithFlags)(&stream, TRIOPS_GPU(StreamNonBlocking)),
          "create a stream");
    return stream;
  }

  void DestroyStream(void* stream) noexcept override {
    Succeeded(TRIOPS_GPU(StreamSynchronize)(Native(stream)));
    for (DeviceState* state : States()) {
      if (state != nullptr) state->faults.Forget(stream);
    }
    Succeeded(TRIOPS_GPU(StreamDestroy)(Native(stream)));
  }

  void Wait(Streams streams) override {
    Check(
        streams ? TRIOPS_GPU(StreamSynchronize)(Native(*streams)) : TRIOPS_GPU(DeviceSynchronize)(),
        "synchronise");
  }

  void ThrowRecorded(Streams streams) override {
    if (DeviceState* state = StateOf(DeviceCount() == 1 ? 0 : CurrentDevice()))
      state->faults.ThrowRecorded(streams);
  }

  double Time(void* stream, const Work& work) override {
    constexpr const char* kAction = "time the stream";
    const auto start = MakeEvent();
    const auto stop = MakeEvent();
    Check(TRIOPS_GPU(EventRecord)(start.get(), Native(stream)), kAction);
    work(Handle(stream));
    Check(TRIOPS_GPU(EventRecord)(stop.get(), Native(stream)), kAction);
    Check(TRIOPS_GPU(EventSynchronize)(stop.get()), kAction);
    float milliseconds = 0;
    Check(TRIOPS_GPU(EventElapsedTime)(&milliseconds, start.get(), stop.get()), kAction);
    return milliseconds * 1e-3;
  }

  Replay Capture(void* stream, const Work& work) override {
    const int device = CurrentDevice();
    const auto graph = RecordWithLibraries(stream, device, work);
    TRIOPS_GPU(GraphExec_t) executable = nullptr;
    Check(TRIOPS_GPU(GraphInstantiateWithFlags)(&executable, graph.get(), 0), kCaptureAction);
    const Owned<TRIOPS_GPU(GraphExec_t)> owned(executable, [this, device](auto* released) {
      core::ReleaseOn(*this, device, [&] { Succeeded(TRIOPS_GPU(GraphExecDestroy)(released)); });
    });
    return [owned](void* target) {
      Check(TRIOPS_GPU(GraphLaunch)(owned.get(), Native(target)), "launch a graph");
    };
  }

  bool IsCapturing(void* stream) override { return TRIOPS_VENDOR::IsCapturing(stream); }

 private:
  // Prints the faults that no call has thrown. Running kernels may yet record one, so it waits.
  static void ReportAtExit() {
    GpuRuntime runtime;
    for (int device = 0; device < runtime.DeviceCount(); ++device) {
      DeviceState* const state = StateOf(device);
      if (state == nullptr || state->process != getpid()) continue;
      if (IsActive(device)) core::ReleaseOn(runtime, device, [&] { runtime.Wait(std::nullopt); });
      state->faults.PrintUncollected();
    }
  }

  std::mutex mutex_;
};

}  // namespace

std::unique_ptr<Runtime> MakeRuntime() {
  RuntimeRules::CheckProcess();
  return std::make_unique<GpuRuntime>();
}

FaultSink SinkFor(const core::Context& context) {
  return StateOf(context.device)->faults.Sink(context);
}

void WaitAndCheck(const core::Context& context, const char* action) {
  Check(TRIOPS_GPU(StreamSynchronize)(Native(context.stream)), action, context.op);
  StateOf(context.device)->faults.ThrowRecorded(context.stream);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
