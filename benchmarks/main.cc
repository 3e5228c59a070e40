// `triops_bench` times what Python cannot: the host's cost of a C++ call, the memory bandwidth of
// any backend's device, and CUB beside Triops. It takes Google Benchmark's flags. The operators'
// workloads are in workloads.py.

#include <exception>
#include <iostream>

#include "bench.h"

#include "infini/ops/registry.h"

int main(int argc, char** argv) try {
  using namespace infini::ops;
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  for (const BackendInfo& backend : Backends()) {
    if (backend.devices.empty()) continue;
    benchmark::AddCustomContext(backend.name, backend.devices[0]);
    bench::AddBandwidthBenchmark(backend.type);
    bench::AddOverheadBenchmarks(backend.type);
#ifdef TRIOPS_HAS_CUDA
    if (backend.type == Device::Type::kNvidia) bench::AddCubBenchmarks(backend.type);
#endif
  }
  return benchmark::RunSpecifiedBenchmarks() > 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
