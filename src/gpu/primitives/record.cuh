#pragma once

#include <cstdint>

#include "core/runtime/fault.h"
#include "gpu/runtime/faults.h"
#include "vendor_kernel.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Records bad data in the stream's slot in host memory (see runtime/faults.h). Only the thread that
// takes the lock accesses the host. The others need not wait for it, since it either records a
// fault or finds that one is already there.
__device__ inline void RecordFault(const FaultSink& sink, core::Fault::Kind kind, Scalar value,
                                   std::int64_t limit) {
  if (*static_cast<volatile int*>(sink.lock) != 0 || atomicExch(sink.lock, 1) != 0) return;
  volatile int* const is_full = &sink.slot->is_full;
  if (*is_full == 0) {
    sink.slot->fault = {kind, sink.op, value, limit};
    __threadfence_system();
    *is_full = 1;
    __threadfence_system();
  }
  atomicExch(sink.lock, 0);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
