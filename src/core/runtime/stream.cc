#include "infini/ops/stream.h"

#include "core/dispatch/scopes.h"
#include "core/runtime/fail.h"
#include "infini/ops/registry.h"

namespace infini::ops::inline triops_abi {
namespace {

template <class Action>
auto On(Device device, const Action& action) {
  Runtime& runtime = Registry::Global().FindRuntime(device);
  const core::DeviceScope scope(runtime, device.index());
  return action(runtime);
}

void WaitAndCheck(Device device, Runtime::Streams streams) {
  On(device, [&](Runtime& runtime) {
    runtime.Wait(streams);
    runtime.ThrowRecorded(streams);
  });
}

void Check(Device device, Runtime::Streams streams) {
  On(device, [&](Runtime& runtime) { runtime.ThrowRecorded(streams); });
}

}  // namespace

void Synchronize(Device device, void* stream) { WaitAndCheck(device, stream); }
void Synchronize(Device device) { WaitAndCheck(device, std::nullopt); }
void CheckErrors(Device device, void* stream) { Check(device, stream); }
void CheckErrors(Device device) { Check(device, std::nullopt); }

Stream::Stream(Device device) : device_(device) {
  On(device, [this](Runtime& runtime) {
    stream_.get_deleter() = [&runtime, device = device_.index()](void* stream) {
      core::ReleaseOn(runtime, device, [&] { runtime.DestroyStream(stream); });
    };
    stream_.reset(runtime.CreateStream());
  });
}

double Stream::Time(const Runtime::Work& work) const {
  return On(device_, [&](Runtime& runtime) { return runtime.Time(get(), work); });
}

Graph::Graph(const Stream& stream, const Runtime::Work& work)
    : device_(stream.device()),
      replay_(On(device_, [&](Runtime& runtime) { return runtime.Capture(stream.get(), work); })) {}

void Graph::Launch(const Stream& stream) const {
  if (stream.device() != device_) {
    core::Fail("graph", "the stream is on {}; expected {}", stream.device().ToString(),
               device_.ToString());
  }
  On(device_, [&](Runtime& runtime) {
    runtime.ThrowRecorded(stream.get());
    replay_(stream.get());
  });
}

}  // namespace infini::ops::inline triops_abi
