#pragma once

#include <memory>

#include "core/runtime/fault.h"
#include "infini/ops/runtime.h"

namespace acme {

std::unique_ptr<infini::ops::Runtime> MakeRuntime();

// As on a GPU, bad data is recorded for its stream, and thrown by a later call.
void Record(void* stream, const infini::ops::core::Fault& fault);

}  // namespace acme
