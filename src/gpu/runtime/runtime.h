#pragma once

#include <memory>

#include "infini/ops/runtime.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// It touches the driver only when it is asked for a device, and has none if there is no driver.
std::unique_ptr<Runtime> MakeRuntime();

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
