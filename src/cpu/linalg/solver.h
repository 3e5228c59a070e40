#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "cpu/linalg/lapack.h"
#include "infini/ops/device.h"

namespace infini::ops::inline triops_abi::cpu {

// The CPU's `SolverEngine`; see ops/linalg/engine.h.
class Solver {
 public:
  class Failure;

  Solver(const char* op, Device /*device*/) : op_(op) {}

  static base::Routine FastestSvd() { return base::Routine::kGesdd; }

  void Plan(const base::Task& task);
  void Reserve(core::Workspace& workspace);
  void Run(const core::Context& context, std::size_t index, const base::Task& task) const;
  static bool IsSet(const core::Context& /*context*/, const int* flag) { return *flag != 0; }

 private:
  void CallLibrary(const core::Context& context, const LapackWork& counts, const base::Task& task,
                   Failure& failure) const;

  const char* op_;
  std::vector<LapackWork> works_;  // One for each task.
  // The threads that may call LAPACK at once, and the scratch memory of each.
  std::int64_t max_callers_ = 0;
  std::int64_t real_bytes_ = 0;
  std::int64_t integer_count_ = 0;
  core::Workspace::Part<char> reals_;
  core::Workspace::Part<int> integers_;
};

}  // namespace infini::ops::inline triops_abi::cpu
