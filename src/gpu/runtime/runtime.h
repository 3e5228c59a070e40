#pragma once

#include <memory>

#include "infini/ops/runtime.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// The runtime touches the driver only when it is asked for a device. Without a driver it has none.
std::unique_ptr<Runtime> MakeRuntime();

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
