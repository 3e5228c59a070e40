#pragma once

#include <optional>
#include <span>

#include "infini/ops/catalogue.h"

namespace infini::ops::inline triops_abi::host {

// The device of a call: that of its tensors, of which some may be on the host. Throws `Error` if
// another one is `expected`. A call with no tensor runs there, or else on the CPU.
Device DeviceOf(const catalogue::Form& form, std::span<const catalogue::Value> arguments,
                std::optional<Device> expected);

}  // namespace infini::ops::inline triops_abi::host
