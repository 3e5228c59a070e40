// A program plans each call when it is appended, and takes its results and its workspace from a
// pool of blocks. The calls run in order on one stream, so a block may serve any later call once
// its holder is done with it: a workspace after its own call, and a result at the end of its scope.

#include "infini/ops/program.h"

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "core/dispatch/plan_cache.h"
#include "core/dispatch/plan_state.h"
#include "core/runtime/fail.h"
#include "host/device_of.h"
#include "infini/ops/buffer.h"

namespace infini::ops::inline triops_abi {

using catalogue::Value;

struct Program::State {
  struct Step {
    const catalogue::Form* form;
    std::vector<Value> arguments;
    std::shared_ptr<const detail::PlanState> plan;
    void* workspace;
  };

  // The smallest free block that is large enough, or else a new one.
  const Buffer* Take(std::size_t size) {
    const auto found = free.lower_bound(size);
    if (found != free.end() && size > 0) return free.extract(found).mapped();
    blocks.emplace_back(size, device);
    size_in_bytes += size;
    return &blocks.back();
  }

  void Release(const Buffer* block) { free.emplace(block->size_in_bytes(), block); }

  void Run(Handle handle) const {
    for (const Step& step : steps) {
      handle.set_workspace(step.workspace);
      handle.set_workspace_size_in_bytes(step.plan->workspace_size());
      step.form->visit(step.arguments.data(),
                       [&](const detail::Invocation& call) { step.plan->Run(handle, call); });
    }
  }

  Device device;
  Config config;
  std::deque<Buffer> blocks;
  std::multimap<std::size_t, const Buffer*> free;  // By size.
  std::vector<const Buffer*> results;              // The blocks in use, oldest first.
  std::vector<OwnedTensor> kept;
  std::deque<std::string> texts;  // The strings among the arguments.
  std::size_t size_in_bytes = 0;
  std::vector<Step> steps;
  std::optional<Graph> graph;
};

Program::Scope::Scope(Program& program)
    : program_(program), outer_results_(program.state_->results.size()) {}

Program::Scope::~Scope() {
  State& state = *program_.state_;
  for (; state.results.size() > outer_results_; state.results.pop_back())
    state.Release(state.results.back());
}

Program::Program(Device device, const Config& config) : state_(std::make_unique<State>()) {
  state_->device = device;
  state_->config = config;
}

Program::Program(Program&& other) noexcept = default;
Program& Program::operator=(Program&& other) noexcept = default;
Program::~Program() = default;

Device Program::device() const { return state_->device; }
std::size_t Program::size() const { return state_->steps.size(); }
std::size_t Program::size_in_bytes() const { return state_->size_in_bytes; }

Tensor Program::Allocate(const Tensor::Shape& shape, DataType dtype) {
  Tensor tensor = Keep(OwnedTensor(shape, dtype, device()));
  state_->size_in_bytes += tensor.numel() * tensor.element_size();
  return tensor;
}

Tensor Program::Keep(OwnedTensor tensor) { return state_->kept.emplace_back(std::move(tensor)); }

void Program::Append(const catalogue::Form& form, std::vector<Value> arguments) {
  host::DeviceOf(form, arguments, device());
  for (Value& argument : arguments) {
    if (auto* const text = std::get_if<std::string_view>(&argument))
      *text = state_->texts.emplace_back(*text);
  }
  std::shared_ptr<const detail::PlanState> plan;
  form.Visit(arguments, [&](const detail::Invocation& call) {
    plan = detail::FindPlan(state_->config, call);
  });
  const Buffer* const workspace = state_->Take(plan->workspace_size());
  state_->Release(workspace);
  state_->steps.push_back({&form, std::move(arguments), std::move(plan), workspace->data()});
  state_->graph.reset();
}

std::vector<Tensor> Program::AppendNew(const catalogue::Form& form, std::vector<Value> inputs) {
  std::vector<Value> arguments = std::move(inputs);
  arguments.resize(form.parameters.size());
  form.InferOutputs(arguments);
  std::vector<Tensor> results;
  for (Value& argument : std::span(arguments).subspan(form.input_count)) {
    const Tensor layout = std::get<Tensor>(argument);
    const Buffer* const block = state_->Take(layout.numel() * layout.element_size());
    state_->results.push_back(block);
    argument = results.emplace_back(block->data(), layout.shape(), layout.dtype(), device(),
                                    layout.strides());
  }
  Append(form, std::move(arguments));
  return results;
}

void Program::Launch(const Stream& stream) {
  if (stream.device() != device()) {
    core::Fail("program", "the stream is on {}; expected {}", stream.device().ToString(),
               device().ToString());
  }
  // The CPU keeps the function, which must go on working if the program is moved.
  if (!state_->graph)
    state_->graph.emplace(stream,
                          [state = state_.get()](const Handle& handle) { state->Run(handle); });
  state_->graph->Launch(stream);
}

void Program::operator()(const Handle& handle) const { state_->Run(handle); }

}  // namespace infini::ops::inline triops_abi
