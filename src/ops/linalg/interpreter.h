#pragma once

// Runs a `base::Program`: copies go to the backend's `Map`, norms to its `Reducer`, and tasks to
// its `Solver`.

#include <array>
#include <cstddef>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "core/dispatch/context.h"
#include "core/tensor/operand.h"
#include "ops/linalg/program.h"
#include "ops/reduce/reduction_step.h"

namespace infini::ops::inline triops_abi::lowering {

template <class Engines>
class Interpreter {
  using CopyStep = base::Program::CopyStep;
  using NormStep = base::Program::NormStep;
  using TaskStep = base::Program::TaskStep;
  using JumpStep = base::Program::JumpStep;

 public:
  Interpreter(base::Program program, Device device)
      : program_(std::move(program)),
        device_(device),
        workspace_(program_.workspace()),
        solver_(program_.op(), device) {
    std::array<std::size_t, std::variant_size_v<base::Program::Step>> counts{};
    for (const auto& step : program_.steps()) {
      slots_.push_back(counts[step.index()]++);
      if (const auto* copy = std::get_if<CopyStep>(&step)) maps_.emplace_back(copy->layout);
      if (const auto* call = std::get_if<TaskStep>(&step)) solver_.Plan(call->task);
    }
    // Steps run one after another, so the reductions and the solver share their scratch memory.
    workspace_.Share(
        [&] {
          for (const auto& step : program_.steps()) {
            if (const auto* norm_step = std::get_if<NormStep>(&step)) PlanNorms(*norm_step);
          }
        },
        [&] { solver_.Reserve(workspace_); });
  }

  std::size_t workspace_size_in_bytes() const { return workspace_.size_in_bytes(); }

  void Run(const Handle& handle, std::span<void* const> arguments) const {
    const core::Context context(program_.op(), device_, handle);
    const auto find = [&](const base::Address& address) -> void* {
      if (address.argument == base::Address::kWorkspace)
        return address.part.In(context) + address.offset;
      return static_cast<char*>(arguments[address.argument]) + address.offset;
    };
    for (std::size_t next = 0; next < slots_.size();) {
      const std::size_t slot = slots_[next];
      const auto& step = program_.steps()[next++];
      if (const auto* jump = std::get_if<JumpStep>(&step)) {
        if (!jump->unless || !solver_.IsSet(context, static_cast<const int*>(find(*jump->unless))))
          next = jump->target;
        continue;
      }
      if (const auto* copy = std::get_if<CopyStep>(&step)) {
        // `Map` reads an operand with a null pointer as the constant 0.
        maps_[slot].Copy(context, {find(copy->to), copy->to_dtype},
                         {copy->from ? find(*copy->from) : nullptr, copy->from_dtype});
        continue;
      }
      if (const auto* norm_step = std::get_if<NormStep>(&step)) {
        norms_[slot].Run(context, find(norm_step->from.address),
                         {find(norm_step->to.address), norm_step->to.layout.dtype()});
        continue;
      }
      auto [task, addresses] = std::get<TaskStep>(step);
      const base::Address* address = addresses.data();
      for (base::StridedBatch* batch : {&task.a, &task.b, &task.c, &task.d}) {
        if (batch->rows > 0) batch->data = find(*address);
        ++address;
      }
      solver_.Run(context, slot, task);
    }
  }

 private:
  void PlanNorms(const NormStep& norm_step) {
    const auto rank = static_cast<std::int64_t>(norm_step.to.layout.ndim());
    Dims dims;
    if (norm_step.to.rows() == 1) dims.push_back(rank - 2);
    if (norm_step.to.columns() == 1) dims.push_back(rank - 1);
    norms_.emplace_back(math::ReduceSpec{Statistic::kNorm, norm_step.order}, norm_step.from.layout,
                        dims, &norm_step.to.layout, nullptr, workspace_);
  }

  base::Program program_;
  Device device_;
  core::Workspace workspace_;
  std::vector<std::size_t> slots_;  // Each step's index among those of its kind.
  std::vector<typename Engines::Map> maps_;
  std::vector<ReductionStep<Engines>> norms_;
  typename Engines::Solver solver_;
};

}  // namespace infini::ops::inline triops_abi::lowering
