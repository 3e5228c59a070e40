#pragma once

// Every operator, described at run time: its forms with their types and defaults, a line of
// documentation, and a way to infer outputs and to call it with values whose types are not known
// when compiling. A front end needs no line for any one operator.
//
//   const catalogue::Form& form = catalogue::Find("tril").forms[0];
//   std::vector<catalogue::Value> arguments{input, Scalar(0), {}};
//   form.InferOutputs(arguments);
//   arguments[2] = std::get<Tensor>(arguments[2]).WithData(memory);
//   form.Call(handle, config, arguments);

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "infini/ops/invocation.h"

namespace infini::ops::inline triops_abi::catalogue {

// An argument. The first alternative is none, and a `Scalar` stands for any number or flag.
using Value =
    std::variant<std::monostate, Tensor, std::vector<Tensor>, std::vector<std::optional<Tensor>>,
                 Scalar, Dims, DataType, std::string_view, Allocator>;

enum class Type {
  kTensor,
  kTensorList,
  kTensorOrNoneList,
  kNumber,  // A bool, an integer or a float, which keeps its kind.
  kInteger,
  kReal,
  kFlag,
  kDims,
  kDtype,
  kText,
  kAllocator
};

struct Parameter : schema::Parameter, schema::Traits {
  bool Accepts(const Value& value) const;

  Type type;
  bool is_optional;
  std::optional<Value> default_value;
  bool takes_number = false;  // A tensor, for which a number may stand.
};

// One parameter list, in the order of `Call`. Its functions take a value for each parameter, and
// throw `Error` if one has the wrong type.
struct Form {
  // Replaces the results in `arguments` by tensors without memory, which have the shape, the dtype,
  // the strides and the device to allocate. For a size that depends on the data, that is the upper
  // bound. Throws `Error` unless `CanInfer()`, or if the inputs are not valid.
  void InferOutputs(std::span<Value> arguments) const;
  bool CanInfer() const { return infer != nullptr; }

  // As the operator's `Call`.
  void Call(const Handle& handle, const Config& config, std::span<const Value> arguments) const {
    Visit(arguments,
          [&](const detail::Invocation& call) { detail::RunCached(handle, config, call); });
  }

  // Passes the typed arguments to `use`, for a front end that keeps plans or workspaces itself.
  using Use = std::function<void(const detail::Invocation& call)>;
  void Visit(std::span<const Value> arguments, const Use& use) const;

  std::span<const Parameter> inputs() const { return std::span(parameters).first(input_count); }
  std::span<const Parameter> results() const { return std::span(parameters).subspan(input_count); }

  const char* op;
  std::vector<Parameter> parameters;
  std::size_t input_count;
  bool is_cpp_only;

  // The typed code behind the functions above.
  void (*infer)(const Form& form, std::span<Value> arguments);
  void (*visit)(const Value* arguments, const Use& use);
};

struct Entry {
  const char* name;
  const char* family;  // Its folder in the sources, such as "sort".
  const char* doc;
  // Whether it can fail on its data where PyTorch waits for the device and raises.
  bool raises;
  std::vector<Form> forms;
};

// By family.
std::span<const Entry> Operators();

// Throws `Error` if there is none of that name.
const Entry& Find(std::string_view name);

}  // namespace infini::ops::inline triops_abi::catalogue
