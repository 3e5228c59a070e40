#pragma once

#include <infini/ops.h>

namespace infini::ops::bench {

// Each workload beside a plain copy of as many bytes.
void AddBandwidthBenchmarks(Device device);

// The host's time for one small call.
void AddOverheadBenchmarks(Device device);

}  // namespace infini::ops::bench
