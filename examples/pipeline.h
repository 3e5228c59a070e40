#pragma once

// What the examples share.

#include <infini/ops.h>

#include <cstdio>
#include <functional>
#include <memory>
#include <vector>

#include "example.h"

namespace example {

using namespace infini::ops;

// A sequence of planned calls, which owns their tensors and workspaces.
class Pipeline {
 public:
  explicit Pipeline(Device device) : device_(device) {}

  Tensor Allocate(const TensorSpec& spec) {
    return memory_.emplace_back(spec.size_in_bytes(), device_).View(spec);
  }

  Tensor Upload(void* data, const TensorSpec& spec) {
    Tensor tensor = Allocate(spec);
    Copy::Call(Tensor{data, spec.shape, spec.dtype}, tensor);
    return tensor;
  }

  // Plans a call, and appends it to the sequence.
  template <class Operator, class... Arguments>
  void Add(const Arguments&... arguments) {
    const std::shared_ptr plan = Operator::Make(arguments...);
    const Tensor workspace = Allocate({{plan->workspace_size_in_bytes()}, DataType::kUInt8});
    steps_.emplace_back([=](Handle handle) {
      handle.set_workspace(workspace.data());
      handle.set_workspace_size_in_bytes(workspace.numel());
      (*plan)(handle, arguments...);
    });
  }

  // Like `Add`, for an operator with one output, which it allocates and returns.
  template <class Operator, class... Arguments>
  Tensor Then(const Arguments&... arguments) {
    Tensor out = Allocate(Operator::InferOutput(arguments...));
    Add<Operator>(arguments..., out);
    return out;
  }

  void operator()(const Handle& handle) const {
    for (const auto& step : steps_) step(handle);
  }

 private:
  Device device_;
  std::vector<Buffer> memory_;
  std::vector<std::function<void(Handle)>> steps_;
};

template <class T>
std::vector<T> Download(const Tensor& tensor) {
  std::vector<T> host(tensor.numel());
  Copy::Call(tensor, Tensor{host.data(), tensor.shape(), tensor.dtype()});
  return host;
}

}  // namespace example
