// The bandwidth of a plain copy, which bounds the speed of any operator that streams its data.

#include <omp.h>

#include <cstring>

#include "bench.h"

#include "base/zero.h"
#include "infini/ops/registry.h"
#include "infini/ops/stream.h"

namespace infini::ops::bench {
namespace {

constexpr std::size_t kBytes = 512 << 20;  // Several times a last-level cache.
constexpr int kRounds = 21;

// The vendor's own copy, or on the host `memcpy` from all threads.
void PlainCopy(const Tensor& from, const Tensor& to, void* stream) {
  if (!from.device().IsHost()) {
    Registry::Global().FindRuntime(from.device()).CopyBytes(to.data(), from.data(), kBytes, stream);
    return;
  }
#pragma omp parallel
  {
    const auto thread = static_cast<std::size_t>(omp_get_thread_num());
    const auto threads = static_cast<std::size_t>(omp_get_num_threads());
    const std::size_t begin = kBytes * thread / threads;
    const std::size_t end = kBytes * (thread + 1) / threads;
    std::memcpy(static_cast<char*>(to.data()) + begin, static_cast<char*>(from.data()) + begin,
                end - begin);
  }
}

double MeasureCopy(Inputs& inputs, benchmark::UserCounters& counters) {
  const Tensor from = inputs.Empty({{kBytes}, DataType::kUInt8});
  const Tensor to = inputs.Empty({{kBytes}, DataType::kUInt8});
  const Stream stream(inputs.device());
  Zero::Call(stream.handle(), from);  // Host pages that were never written all map to one.
  std::vector<double> seconds(kRounds);
  for (double& sample : seconds)
    sample = stream.Time([&](const Handle& handle) { PlainCopy(from, to, handle.stream()); });
  counters["GB/s"] = 2e-9 * kBytes / Median(seconds);  // Each byte is read and written.
  return Median(seconds);
}

}  // namespace

void AddBandwidthBenchmark(Device device) { AddBenchmark(device, "bandwidth.copy", MeasureCopy); }

}  // namespace infini::ops::bench
