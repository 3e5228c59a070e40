#pragma once

#include <concepts>
#include <cstddef>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "ops/linalg/small_batch.h"
#include "ops/linalg/task.h"

namespace infini::ops::inline triops_abi::lowering {

// `Engines::SmallMatrices` runs an algorithm of math/small on a batch, without scratch memory.
template <class Engine>
concept SmallMatricesEngine =
    std::constructible_from<Engine, const base::SmallBatch&> &&
    requires(const Engine& engine, const core::Context& context, const base::SmallBatch::Data& data,
             std::size_t order, std::size_t count) {
      engine.Run(context, data);
      // Whether it is faster than the `Solver` for `Eigh` or `Svd` of `count` such matrices.
      { Engine::PrefersJacobi(order, count) } -> std::same_as<bool>;
    };

// `Engines::Solver` runs the tasks of a `base::Program`, and is made for an operator's name and a
// device. It reports bad data as the task's fault. Its scratch memory is live only within a `Run`.
template <class Engine>
concept SolverEngine = std::constructible_from<Engine, const char*, Device> &&
                       requires(Engine& planner, const Engine& engine, const base::Task& task,
                                core::Workspace& workspace, const core::Context& context,
                                std::size_t index, const int* flag) {
                         planner.Plan(task);  // For each task in turn, which has no pointers yet.
                         planner.Reserve(workspace);        // Once, after the last `Plan`.
                         engine.Run(context, index, task);  // `index` counts the calls of `Plan`.
                         {
                           engine.IsSet(context, flag)
                         } -> std::same_as<bool>;  // It waits for the device.
                         { Engine::FastestSvd() } -> std::same_as<base::Routine>;
                       };

}  // namespace infini::ops::inline triops_abi::lowering
