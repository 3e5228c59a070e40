// Inference, plans and calls. Conversion has checked the types, so they skip `Form::Visit`.

#include <functional>
#include <memory>

#include "arguments.h"
#include "core/dispatch/plan_cache.h"
#include "core/dispatch/plan_state.h"
#include "descriptions.h"
#include "ops/values.h"
#include "status.h"

// NOLINTNEXTLINE(readability-identifier-naming): triops.h declares it.
struct triops_plan {
  infini::ops::c::PlannedArguments arguments;
  std::shared_ptr<const infini::ops::detail::PlanState> state;
};

namespace infini::ops::inline triops_abi::c {
namespace {

Config ConfigOf(const triops_config* given) {
  Config config;
  if (given == nullptr) return config;
  config.set_implementation_index(given->implementation_index);
  config.set_deterministic(!given->nondeterministic);
  return config;
}

// `call` must match the plan.
void Run(const detail::PlanState& plan, const triops_handle* given,
         const detail::Invocation& call) {
  if (given == nullptr) return plan.Run({}, call);
  Handle handle(given->stream);
  handle.set_workspace(given->workspace);
  handle.set_workspace_size_in_bytes(given->workspace_size);
  const std::size_t size = plan.workspace_size();
  if (size > 0 && given->workspace == nullptr && given->workspace_allocator.allocate != nullptr) {
    const Tensor bytes(nullptr, {size}, DataType::kUInt8, plan.signature().device());
    handle.set_workspace(
        Allocate(call.form.op, "the workspace", given->workspace_allocator, bytes));
    handle.set_workspace_size_in_bytes(size);
  }
  plan.Run(handle, call);
}

}  // namespace

extern "C" {

triops_status triops_infer_outputs(const triops_form* form, const triops_value* arguments,
                                   size_t count, triops_output* outputs, size_t output_count) {
  return Guard([&, who = __func__] {
    const catalogue::Form& typed = FormOf(who, form);
    if (output_count != typed.results().size())
      core::Fail(typed.op, "got {} outputs; expected {}", output_count, typed.results().size());
    if (output_count > 0) NotNull(typed.op, "outputs", outputs);
    catalogue::Values values(typed.parameters.size());
    Convert(typed, arguments, count, values.used.first(typed.input_count));
    typed.InferOutputs(values.used);
    for (std::size_t i = 0; i < output_count; ++i)
      Describe(std::get<Tensor>(values.used[typed.input_count + i]), outputs[i]);
  });
}

triops_status triops_plan_create(const triops_form* form, const triops_config* config,
                                 const triops_value* arguments, size_t count, triops_plan** plan) {
  return Guard([&, who = __func__] {
    *NotNull(who, "plan", plan) = nullptr;
    const catalogue::Form& typed = FormOf(who, form);
    catalogue::Values values(typed.parameters.size());
    Convert(typed, arguments, count, values.used);
    typed.visit(values.all, [&](const detail::Invocation& call) {
      *plan = new triops_plan{{typed, arguments, values.used},
                              detail::MakePlan(ConfigOf(config), call)};
    });
  });
}

triops_status triops_plan_workspace_size(const triops_plan* plan, size_t* size) {
  return Guard([&, who = __func__] {
    *NotNull(who, "size", size) = NotNull(who, "plan", plan)->state->workspace_size();
  });
}

triops_status triops_plan_run(const triops_plan* plan, const triops_handle* handle,
                              const triops_value* arguments, size_t count) {
  return Guard([&, who = __func__] {
    const catalogue::Form& form = NotNull(who, "plan", plan)->arguments.form();
    catalogue::Values values(form.parameters.size());
    const bool matches = plan->arguments.Convert(arguments, count, values.used);
    const auto run = [&](const detail::Invocation& call) {
      const core::Signature& signature = plan->state->signature();
      if (!matches && !signature.Matches(call)) signature.ThrowMismatch(call);
      Run(*plan->state, handle, call);
    };
    form.visit(values.all, std::cref(run));  // A reference needs no allocation.
  });
}

void triops_plan_destroy(triops_plan* plan) { delete plan; }

triops_status triops_call(const triops_form* form, const triops_config* config,
                          const triops_handle* handle, const triops_value* arguments,
                          size_t count) {
  return Guard([&, who = __func__] {
    const catalogue::Form& typed = FormOf(who, form);
    catalogue::Values values(typed.parameters.size());
    Convert(typed, arguments, count, values.used);
    typed.visit(values.all, [config, handle](const detail::Invocation& call) {
      Run(*detail::FindPlan(ConfigOf(config), call), handle, call);
    });
  });
}

}  // extern "C"
}  // namespace infini::ops::inline triops_abi::c
