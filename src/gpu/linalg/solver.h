#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/dispatch/workspace.h"
#include "gpu/linalg/host_eig.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// The GPU's `SolverEngine`; see ops/linalg/engine.h. It is defined in dispatch.cc.
class Solver {
 public:
  Solver(const char* op, Device device) : op_(op), device_(device) {}

  static base::Routine FastestSvd();

  void Plan(const base::Task& task);
  void Reserve(core::Workspace& workspace);
  void Run(const core::Context& context, std::size_t index, const base::Task& task) const;
  static bool IsSet(const core::Context& context, const int* flag);

 private:
  struct Method {
    bool is_batched_qr = false;  // Our own kernel runs the task.
    std::optional<HostEig> host;
    bool is_batched = false;  // The vendor's batched routine runs it.
    std::int64_t step = 1;    // The matrices in one call of the vendor's routine.
    std::size_t work_bytes = 0;
  };

  void Jacobi(const core::Context& context, const base::Task& task) const;
  void CallLibrary(const core::Context& context, const Method& method,
                   const base::Task& task) const;

  const char* op_;
  Device device_;
  std::vector<Method> methods_;  // One for each task.
  std::size_t work_bytes_ = 0;
  std::int64_t max_pointers_ = 0;
  std::int64_t max_infos_ = 0;
  core::Workspace::Part<char> work_;
  core::Workspace::Part<void*> pointers_;  // The two pointer arrays of a batched routine.
  core::Workspace::Part<int> infos_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
