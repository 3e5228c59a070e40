#pragma once

#include <infini/ops.h>

#include <cstddef>
#include <functional>
#include <vector>

#include "inputs.h"

namespace infini::ops::bench {

struct Job {
  std::function<void(void* stream)> run;  // A planned call with its own workspace.
  std::size_t bytes;                      // The fewest that it must read and write.
};

struct Workload {
  const char* name;
  double h100_target_us;  // 0 if there is none.
  std::function<Job(Inputs&)> make;
};

std::vector<Workload> Workloads();

}  // namespace infini::ops::bench
