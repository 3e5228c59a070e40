#pragma once

// Runs a `base::Program`: its copies go to the map engine, its norms to the reducing engine, and
// its tasks to the backend's `Solver`.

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
  using Move = base::Program::Move;
  using Measure = base::Program::Measure;
  using Call = base::Program::Call;

 public:
  Interpreter(base::Program program, Device device)
      : program_(std::move(program)),
        device_(device),
        workspace_(program_.workspace()),
        solver_(program_.op(), device) {
    for (const auto& step : program_.steps()) {
      if (const auto* move = std::get_if<Move>(&step)) maps_.emplace_back(move->layout);
      if (const auto* measure = std::get_if<Measure>(&step)) PlanNorms(*measure);
      if (const auto* call = std::get_if<Call>(&step)) solver_.Plan(call->task);
    }
    solver_.Reserve(workspace_);
  }

  std::size_t workspace_size_in_bytes() const { return workspace_.size_in_bytes(); }

  void Run(const Handle& handle, std::span<void* const> arguments) const {
    const core::Context context(program_.op(), device_, handle);
    const auto find = [&](const base::Home& home) -> void* {
      if (home.argument == base::Home::kWorkspace) return home.part.In(context) + home.offset;
      return static_cast<char*>(arguments[home.argument]) + home.offset;
    };
    auto map = maps_.begin();
    auto norm = norms_.begin();
    std::size_t tasks = 0;
    for (const auto& step : program_.steps()) {
      if (const auto* move = std::get_if<Move>(&step)) {
        // Without a pointer, an operand is the number 0.
        map++->Copy(context, {find(move->to), move->dtype},
                    {move->from ? find(*move->from) : nullptr, move->dtype});
        continue;
      }
      if (const auto* measure = std::get_if<Measure>(&step)) {
        norm++->Run(context, find(measure->from.home),
                    {find(measure->to.home), measure->to.layout.dtype()});
        continue;
      }
      auto [task, homes] = std::get<Call>(step);
      const base::Home* home = homes.data();
      for (base::Stack* stack : {&task.a, &task.b, &task.c, &task.d}) {
        if (stack->rows > 0) stack->data = find(*home);
        ++home;
      }
      solver_.Run(context, tasks++, task);
    }
  }

 private:
  void PlanNorms(const Measure& measure) {
    const auto rank = static_cast<std::int64_t>(measure.to.layout.ndim());
    Dims dims;
    if (measure.to.rows() == 1) dims.push_back(rank - 2);
    if (measure.to.columns() == 1) dims.push_back(rank - 1);
    norms_.emplace_back(math::Recipe{Statistic::kNorm, measure.order}, measure.from.layout, dims,
                        &measure.to.layout, nullptr, workspace_);
  }

  base::Program program_;
  Device device_;
  core::Workspace workspace_;
  std::vector<typename Engines::Map> maps_;
  std::vector<ReductionStep<Engines>> norms_;
  typename Engines::Solver solver_;
};

}  // namespace infini::ops::inline triops_abi::lowering
