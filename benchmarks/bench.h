#pragma once

// What the benchmarks of `triops_bench` share.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "infini/ops/buffer.h"

namespace infini::ops::bench {

// Makes seeded random tensors on one device, and owns their memory.
class Inputs {
 public:
  explicit Inputs(Device device) : device_(device) {}

  Device device() const { return device_; }

  Tensor Empty(const TensorSpec& spec) {
    return buffers_.emplace_back(spec.size_in_bytes(), device_).View(spec);
  }

  Tensor Floats(const Tensor::Shape& shape) {
    return Draw<float>({shape, DataType::kFloat32}, std::normal_distribution<float>());
  }

  Tensor Integers(std::int64_t bound, const Tensor::Shape& shape) {
    return Draw<std::int64_t>({shape, DataType::kInt64},
                              std::uniform_int_distribution<std::int64_t>(0, bound - 1));
  }

  Tensor Mask(double density, const Tensor::Shape& shape) {
    return Draw<std::uint8_t>({shape, DataType::kBool}, std::bernoulli_distribution(density));
  }

 private:
  template <class T, class Distribution>
  Tensor Draw(const TensorSpec& spec, Distribution distribution) {
    Tensor tensor = Empty(spec);
    std::vector<T> host(tensor.numel());
    for (T& value : host) value = distribution(random_);
    buffers_.back().CopyFromHost(host.data(), spec.size_in_bytes());
    return tensor;
  }

  Device device_;
  std::mt19937_64 random_;
  std::vector<Buffer> buffers_;
};

inline double Median(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  return samples[samples.size() / 2];
}

// Registers "<device>/<name>". `measure` runs once, takes its own samples, and returns the seconds
// to report. It puts any further figures in the counters.
inline void AddBenchmark(Device device, const std::string& name,
                         double (*measure)(Inputs&, benchmark::UserCounters&)) {
  const auto run = [=](benchmark::State& state) {
    Inputs inputs(device);
    for ([[maybe_unused]] auto iteration : state)
      state.SetIterationTime(measure(inputs, state.counters));
  };
  benchmark::RegisterBenchmark((Device::NameOf(device.type()) + "/" + name).c_str(), run)
      ->UseManualTime()
      ->Iterations(1)
      ->Unit(benchmark::kMicrosecond);
}

// Each is in the file of its name. The last two exist only in a build for NVIDIA.
void AddBandwidthBenchmark(Device device);
void AddOverheadBenchmarks(Device device);
void AddCubBenchmarks(Device device);
void BareLaunch(void* stream, void* out);

}  // namespace infini::ops::bench
