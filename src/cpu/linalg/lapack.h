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

// Loads the routine and sizes its scratch memory. Throws if it is missing, or needs over 32 bits.
LapackWork PlanLapack(const char* op, const base::Task& task);

// Runs a planned task on one matrix, within a `BlasSession`. Returns LAPACK's `info`.
int RunLapack(const base::Task& task, std::int64_t matrix, const LapackWork& work);

}  // namespace infini::ops::inline triops_abi::cpu
