#pragma once

// The devices besides the CPU for which this process has made a plan. Only these can have recorded
// bad data, and synchronising any other would create a context on it. A child of `fork` starts with
// none.

#include <vector>

#include "infini/ops/device.h"

namespace infini::ops::inline triops_abi::core {

void NoteUsed(Device device);
std::vector<Device> UsedDevices();

}  // namespace infini::ops::inline triops_abi::core
