// Besides Google Benchmark's flags:
//   --patterns    also times sorting and selection on sorted, equal and other such data, and
//                 writes by index with uniform, Zipf and single-bin indices

#include <benchmark/benchmark.h>

#include <iostream>
#include <string_view>

#include "suites.h"

#include "infini/ops/buffer.h"
#include "infini/ops/error.h"
#include "infini/ops/operator.h"
#include "infini/ops/registry.h"
#include "infini/ops/stream.h"

int main(int argc, char** argv) try {
  using namespace infini::ops;
  benchmark::Initialize(&argc, argv);
  const bool with_patterns = argc == 2 && std::string_view(argv[1]) == "--patterns";
  if (!with_patterns && benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  for (const BackendInfo& backend : Backends()) {
    if (backend.devices.empty()) continue;
    benchmark::AddCustomContext(backend.name, backend.devices[0]);
    bench::AddBandwidthBenchmarks(backend.type, with_patterns);
    bench::AddOverheadBenchmarks(backend.type);
  }
  return benchmark::RunSpecifiedBenchmarks() > 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
