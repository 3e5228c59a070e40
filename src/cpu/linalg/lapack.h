#pragma once

// The LAPACK inside OpenBLAS, without its header.

#include <cstdint>

#include "ops/linalg/task.h"

namespace infini::ops::inline triops_abi::cpu {

// One thread's scratch memory for a task.
struct LapackWork {
  int real_count = 0;
  int integer_count = 0;
  void* reals = nullptr;
  int* integers = nullptr;
};

// Finds the routine and its counts. Throws if it is missing, or if they do not fit in 32 bits.
LapackWork PlanLapack(const char* op, const base::Task& task);

// For one matrix of a task that was planned, within a `BlasSession`. Returns LAPACK's `info`.
int RunLapack(const base::Task& task, std::int64_t matrix, const LapackWork& work);

}  // namespace infini::ops::inline triops_abi::cpu
