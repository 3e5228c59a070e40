#include "core/dispatch/plan_state.h"

#include <typeinfo>

#include "core/dispatch/lowerings.h"
#include "core/dispatch/plan_log.h"
#include "core/dispatch/profiler.h"
#include "core/dispatch/scopes.h"
#include "core/dispatch/used_devices.h"
#include "core/runtime/fail.h"
#include "infini/ops/registry.h"

namespace infini::ops::inline triops_abi::detail {
namespace {

// The caller's handle, with pooled memory if the plan needs a workspace and the handle has none.
class WorkspaceScope {
 public:
  WorkspaceScope(Runtime& runtime, const Handle& handle, std::size_t size)
      : pool_(size > 0 && handle.workspace() == nullptr ? &runtime : nullptr), handle_(handle) {
    if (pool_ == nullptr) return;
    handle_.set_workspace(pool_->AllocateScratch(size, handle.stream()));
    handle_.set_workspace_size_in_bytes(size);
  }
  WorkspaceScope(const WorkspaceScope&) = delete;
  WorkspaceScope& operator=(const WorkspaceScope&) = delete;
  ~WorkspaceScope() {
    if (pool_ == nullptr) return;
    pool_->FreeScratch(handle_.workspace(), handle_.workspace_size_in_bytes(), handle_.stream());
  }

  const Handle& handle() const { return handle_; }

 private:
  Runtime* pool_;
  Handle handle_;
};

Runtime& FindRuntime(const char* op, Device device) {
  try {
    return Registry::Global().FindRuntime(device);
  } catch (const Error& error) {
    core::Fail(op, "{}", error.what());
  }
}

[[noreturn]] void FailWithout(const core::MissingEngineError& engine, const char* op,
                              Device device) {
  core::Fail<UnsupportedError>(op, "the {} backend lacks the engine {}",
                               Device::NameOf(device.type()), engine.what());
}

}  // namespace

PlanState::PlanState(const Config& config, const Invocation& call)
    : name_(call.form.op), config_(config), signature_(call) {
  const Device device = signature_.device();
  const Registry::Factory factory =
      Registry::Global().FindFactory(name_, device.type(), config.implementation_index());
  runtime_ = &FindRuntime(name_, device);
  runtime_->Prepare(device.index());
  core::NoteUsed(device);
  const core::DeviceScope selected(*runtime_, device.index());
  const core::CurrentScope current(config);
  const core::Notes notes;
  try {
    op_ = factory(call);
  } catch (const core::MissingEngineError& engine) {
    FailWithout(engine, name_, device);
  }
  if (!op_)
    core::Fail(name_, "the {} backend is older than this form; rebuild it",
               Device::NameOf(device.type()));
  workspace_size_ = op_->workspace_size_in_bytes();
  if (!core::LogsPlans()) return;
  static std::atomic<std::uint64_t> plans = 0;
  unlogged_ = ++plans;
  const OperatorBase& op = *op_;
  core::Notes::Add(typeid(op).name());
  notes.Log(fmt::format("plan {}: {}({}), with {} bytes of workspace, by", unlogged_.load(), name_,
                        signature_.ToString(), workspace_size_));
}

void PlanState::Run(const Handle& handle, const Invocation& call) const try {
  const void* const given = workspace_size_ > 0 ? handle.workspace() : nullptr;
  if (given != nullptr && handle.workspace_size_in_bytes() < workspace_size_) {
    core::Fail(name_, "the workspace has {} bytes; expected at least {}",
               handle.workspace_size_in_bytes(), workspace_size_);
  }
  signature_.CheckPointers(call, given, workspace_size_);
  const core::DeviceScope device(*runtime_, signature_.device().index());
  runtime_->ThrowRecorded(handle.stream());
  const WorkspaceScope workspace(*runtime_, handle, workspace_size_);
  const core::CurrentScope current(workspace.handle());
  const core::ProfiledScope profiled(name_);
  const std::uint64_t number = unlogged_ == 0 ? 0 : unlogged_.exchange(0);
  if (number == 0) return call.form.invoke(*op_, call.arguments);
  const core::Notes notes;
  call.form.invoke(*op_, call.arguments);
  notes.Log(fmt::format("plan {} launched", number));
} catch (const core::MissingEngineError& engine) {
  FailWithout(engine, name_, signature_.device());
}

std::shared_ptr<const PlanState> MakePlan(const Config& config, const Invocation& call) {
  return std::make_shared<const PlanState>(config, call);
}

std::size_t WorkspaceSize(const PlanState& plan) { return plan.workspace_size(); }

void RunPlan(const PlanState& plan, const Handle& handle, const Invocation& call) {
  if (!plan.signature().Matches(call)) plan.signature().ThrowMismatch(call);
  plan.Run(handle, call);
}

}  // namespace infini::ops::inline triops_abi::detail
