#pragma once

#include "infini/ops/buffer.h"
#include "infini/ops/error.h"
#include "infini/ops/operator.h"
#include "infini/ops/registry.h"
#include "infini/ops/stream.h"

namespace infini::ops::bench {

// Each workload beside a plain copy of as many bytes. `with_patterns` adds those that differ from
// another only in their data.
void AddBandwidthBenchmarks(Device device, bool with_patterns);

// The host's time for one small call.
void AddOverheadBenchmarks(Device device);

}  // namespace infini::ops::bench
