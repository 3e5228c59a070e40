#pragma once

#include "infini/ops/device.h"
#include "infini/ops/handle.h"

namespace infini::ops::inline triops_abi::core {

// What an engine needs to know of the call that it serves.
struct Context {
  Context(const char* op, Device device, const Handle& handle)
      : op(op), device(device.index()), stream(handle.stream()), workspace(handle.workspace()) {}

  const char* op;
  int device;
  void* stream;
  void* workspace;
};

}  // namespace infini::ops::inline triops_abi::core
