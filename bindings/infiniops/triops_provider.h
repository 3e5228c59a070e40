// What the generated adapters share: InfiniOps' arguments as values of triops.h, and a plan that is
// made at construction and run in a call. It is C++17, and compiles with nvcc too.
//
// It sees InfiniOps' headers and none of Triops's C++ headers, which have the same paths.

#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <limits>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "operator.h"
#include "triops.h"

namespace infini::ops::triops_provider {

// What an adapter throws, from its constructor or from a call.
class Error : public std::runtime_error {
 public:
  Error(triops_status status, const std::string& message, bool is_deferred = false)
      : std::runtime_error(message), status_(status), is_deferred_(is_deferred) {}

  triops_status status() const { return status_; }

  // Whether a GPU met bad data in an earlier call. The call that threw has then done nothing.
  bool is_deferred() const { return is_deferred_; }

 private:
  triops_status status_;
  bool is_deferred_;
};

inline void Check(triops_status status) {
  if (status != TRIOPS_OK)
    throw Error(status, triops_last_error(), triops_last_error_is_deferred());
}

inline triops_device Convert(const Device& device) {
  if (device.type() == Device::Type::kCpu) return {TRIOPS_CPU, 0};
  if (device.type() == Device::Type::kNvidia) return {TRIOPS_NVIDIA, device.index()};
  throw Error(TRIOPS_UNSUPPORTED,
              "triops: the device is " + device.ToString() + "; expected cpu or nvidia");
}

// InfiniOps has no bool. Triops takes uint8 for masks and for the results of comparisons.
inline triops_dtype Convert(DataType dtype) {
  switch (dtype) {
    case DataType::kInt8:
      return {TRIOPS_INT, 8, 1};
    case DataType::kInt16:
      return {TRIOPS_INT, 16, 1};
    case DataType::kInt32:
      return {TRIOPS_INT, 32, 1};
    case DataType::kInt64:
      return {TRIOPS_INT, 64, 1};
    case DataType::kUInt8:
      return {TRIOPS_UINT, 8, 1};
    case DataType::kUInt16:
      return {TRIOPS_UINT, 16, 1};
    case DataType::kUInt32:
      return {TRIOPS_UINT, 32, 1};
    case DataType::kUInt64:
      return {TRIOPS_UINT, 64, 1};
    case DataType::kFloat16:
      return {TRIOPS_FLOAT, 16, 1};
    case DataType::kBFloat16:
      return {TRIOPS_BFLOAT, 16, 1};
    case DataType::kFloat32:
      return {TRIOPS_FLOAT, 32, 1};
    case DataType::kFloat64:
      return {TRIOPS_FLOAT, 64, 1};
  }
  throw Error(TRIOPS_UNSUPPORTED, "triops: the provider does not know InfiniOps' dtype number " +
                                      std::to_string(static_cast<int>(dtype)));
}

// The result points into `tensor`.
inline triops_tensor Convert(const Tensor& tensor) {
  static_assert(std::is_same_v<std::make_signed_t<Tensor::Size>, std::int64_t>);
  return {const_cast<void*>(tensor.data()),
          Convert(tensor.device()),
          static_cast<std::int32_t>(tensor.ndim()),
          Convert(tensor.dtype()),
          reinterpret_cast<const std::int64_t*>(tensor.shape().data()),
          tensor.strides().data(),
          0};
}

// Waits for the stream, and throws the bad data that its kernels have recorded.
inline void Synchronize(const Device& device, void* stream = nullptr) {
  Check(triops_synchronize(Convert(device), stream));
}

// Refuses a use of an overload that Triops cannot serve.
inline void Require(bool is_served, const char* message) {
  if (!is_served) throw Error(TRIOPS_UNSUPPORTED, message);
}

// FlashAttention's window leaves out the query's own position, and is -1 if there is none.
inline std::int64_t WindowOf(std::int64_t left) {
  return left < 0 || left == std::numeric_limits<std::int64_t>::max() ? 0 : left + 1;
}

// FlashAttention's [batch, queries, heads, head size], viewed as [tokens, heads, head size].
class Tokens {
 public:
  Tokens(const char* op, const char* name, const Tensor& tensor) : view_(Convert(tensor)) {
    const std::int64_t* const shape = view_.shape;
    const std::int64_t* const strides = view_.strides;
    if (view_.ndim != 4 || (shape[0] > 1 && shape[1] > 1 && strides[0] != shape[1] * strides[1])) {
      throw Error(TRIOPS_UNSUPPORTED, std::string(op) + ": " + name +
                                          " has another layout; expected 4 dimensions, of which "
                                          "the first two can be viewed as one");
    }
    shape_ = {shape[0] * shape[1], shape[2], shape[3]};
    strides_ = {strides[shape[1] > 1 ? 1 : 0], strides[2], strides[3]};
  }

  // The result points into this.
  triops_tensor view() const {
    return {view_.data, view_.device, 3, view_.dtype, shape_.data(), strides_.data(), 0};
  }

 private:
  triops_tensor view_;
  std::array<std::int64_t, 3> shape_{}, strides_{};
};

// Stands for a parameter of Triops that the overload of InfiniOps lacks.
struct Default {};

// One argument as a `triops_value`. It points into itself and into what it was made from.
class Argument {
 public:
  template <class T>
  Argument(const T& given) {
    Set(given);
  }
  Argument(const Argument&) = delete;
  Argument& operator=(const Argument&) = delete;

  const triops_value& value() const { return value_; }
  bool is_float_tensor() const {
    return value_.kind == TRIOPS_TENSOR &&
           (tensor_.dtype.code == TRIOPS_FLOAT || tensor_.dtype.code == TRIOPS_BFLOAT);
  }

 private:
  auto& Become(std::int32_t kind) {
    value_.kind = kind;
    return value_.as;
  }

  void Set(Default /*unused*/) { Become(TRIOPS_DEFAULT); }
  void Set(DataType dtype) { Become(TRIOPS_DTYPE).dtype = Convert(dtype); }
  void Set(const std::string& text) {
    if (text.find('\0') != std::string::npos)
      throw Error(TRIOPS_ERROR, "triops: a string argument holds a null character");
    Become(TRIOPS_TEXT).text = text.c_str();
  }
  void Set(const std::vector<std::int64_t>& dims) {
    Become(TRIOPS_DIMS).dims = {dims.data(), dims.size()};
  }
  void Set(const Tensor& tensor) { Become(TRIOPS_TENSOR).tensor = &(tensor_ = Convert(tensor)); }
  void Set(const Tokens& tokens) { Become(TRIOPS_TENSOR).tensor = &(tensor_ = tokens.view()); }

  template <class T>
  std::enable_if_t<std::is_arithmetic_v<T>> Set(T number) {
    if constexpr (std::is_same_v<T, bool>) {
      Become(TRIOPS_FLAG).flag = number;
    } else if constexpr (std::is_floating_point_v<T>) {
      Become(TRIOPS_REAL).real = number;
    } else if (std::is_signed_v<T> || static_cast<std::int64_t>(number) >= 0) {
      Become(TRIOPS_INTEGER).integer = static_cast<std::int64_t>(number);
    } else {
      Become(TRIOPS_UNSIGNED).unsigned_integer = static_cast<std::uint64_t>(number);
    }
  }

  template <class T>
  void Set(const std::optional<T>& given) {
    Become(TRIOPS_NONE);
    if (given) Set(*given);
  }

  // A list of tensors, or of optional ones.
  template <class Item>
  void Set(const std::vector<Item>& list) {
    listed_.reserve(list.size());
    pointers_.reserve(list.size());
    for (const Item& item : list) pointers_.push_back(Keep(item));
    Become(TRIOPS_TENSORS).tensors = {pointers_.data(), pointers_.size()};
  }
  const triops_tensor* Keep(const Tensor& item) { return &listed_.emplace_back(Convert(item)); }
  const triops_tensor* Keep(const std::optional<Tensor>& item) {
    return item ? Keep(*item) : nullptr;
  }

  triops_value value_{};
  triops_tensor tensor_{};
  std::vector<triops_tensor> listed_;
  std::vector<const triops_tensor*> pointers_;
};

// One for each parameter of a form, in its order.
using Arguments = std::initializer_list<Argument>;
using Values = std::array<triops_value, TRIOPS_MAX_PARAMETERS>;

// Leaves a fraction, an infinity, NaN and what no 64 bits hold as they are.
inline void MakeIntegerIfWhole(triops_value& value) {
  const double real = value.as.real;
  if (real != std::trunc(real) || real < -0x1p63 || real >= 0x1p64) return;
  if (real < 0x1p63) {
    value.kind = TRIOPS_INTEGER;
    value.as.integer = static_cast<std::int64_t>(real);
  } else {
    value.kind = TRIOPS_UNSIGNED;
    value.as.unsigned_integer = static_cast<std::uint64_t>(real);
  }
}

// InfiniOps declares every number as a double, while in Triops a real number promotes an integer
// tensor to a float. So in a call without a float tensor, a whole number is passed as an integer.
inline Values ValuesOf(const triops_form& form, Arguments arguments) {
  const bool has_floats = std::any_of(arguments.begin(), arguments.end(),
                                      [](const Argument& each) { return each.is_float_tensor(); });
  Values values;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const triops_parameter& parameter = *form.parameters[i];
    triops_value& value = values[i] = arguments.begin()[i].value();
    if (value.kind == TRIOPS_NONE && !parameter.is_optional) value.kind = TRIOPS_DEFAULT;
    if (value.kind == TRIOPS_REAL && parameter.kind == TRIOPS_NUMBER && !has_floats)
      MakeIntegerIfWhole(value);
  }
  return values;
}

// Calls `visit` with each word of what a plan depends on: the layouts and the attributes. A plan
// reads pointers and numbers, such as `alpha`, at each call.
template <class Visitor>
void VisitKey(const triops_form& form, const Values& values, const Visitor& visit) {
  const auto visit_dtype = [&](triops_dtype dtype) { visit(dtype.code << 8 | dtype.bits); };
  const auto visit_list = [&](const auto* items, std::size_t count) {
    visit(static_cast<std::int64_t>(count));
    for (std::size_t i = 0; i < count; ++i) visit(items[i]);
  };
  const auto visit_tensor = [&](const triops_tensor* tensor) {
    visit(tensor != nullptr ? tensor->device.type : 0);
    if (tensor == nullptr) return;
    visit(tensor->device.index);
    visit_dtype(tensor->dtype);
    visit_list(tensor->shape, static_cast<std::size_t>(tensor->ndim));
    visit_list(tensor->strides, static_cast<std::size_t>(tensor->ndim));
  };
  for (std::size_t i = 0; i < form.parameter_count; ++i) {
    const std::int32_t kind = values[i].kind;
    const auto& as = values[i].as;
    if (form.parameters[i]->kind == TRIOPS_NUMBER && kind != TRIOPS_NONE) {
      visit(TRIOPS_NUMBER);
      continue;
    }
    visit(kind);
    if (kind == TRIOPS_TENSOR) {
      visit_tensor(as.tensor);
    } else if (kind == TRIOPS_TENSORS) {
      visit(static_cast<std::int64_t>(as.tensors.count));
      std::for_each(as.tensors.items, as.tensors.items + as.tensors.count, visit_tensor);
    } else if (kind == TRIOPS_DIMS) {
      visit_list(as.dims.items, as.dims.count);
    } else if (kind == TRIOPS_TEXT) {
      visit_list(as.text, std::strlen(as.text));
    } else if (kind == TRIOPS_DTYPE) {
      visit_dtype(as.dtype);
    } else if (kind == TRIOPS_FLAG) {
      visit(as.flag);
    } else if (kind == TRIOPS_INTEGER || kind == TRIOPS_UNSIGNED || kind == TRIOPS_REAL) {
      std::int64_t bits;
      std::memcpy(&bits, &as, sizeof(bits));
      visit(bits);
    }
  }
}

// A call may have other arguments than the construction had: InfiniOps lets a caller pass any, and
// its cache compares attributes and optional tensors only by a hash. The call's arguments count.
// If the plan was not made for them, the call takes a plan from the library's cache instead.
class Plan {
 public:
  Plan() = default;
  Plan(const triops_form& form, Arguments arguments) : form_(&form) {
    const Values values = ValuesOf(form, arguments);
    triops_plan* plan = nullptr;
    Check(triops_plan_create(&form, nullptr, values.data(), arguments.size(), &plan));
    plan_.reset(plan);
    Check(triops_plan_workspace_size(plan, &workspace_size_));
    VisitKey(form, values, [this](std::int64_t word) { key_.push_back(word); });
  }

  std::size_t workspace_size() const { return workspace_size_; }

  void Run(const triops_form& form, const triops_handle& handle, Arguments arguments) const {
    const Values values = ValuesOf(form, arguments);
    Check(IsMadeFor(form, values)
              ? triops_plan_run(plan_.get(), &handle, values.data(), arguments.size())
              : triops_call(&form, nullptr, &handle, values.data(), arguments.size()));
  }

 private:
  struct Destroy {
    void operator()(triops_plan* plan) const { triops_plan_destroy(plan); }
  };

  bool IsMadeFor(const triops_form& form, const Values& values) const {
    bool is_same = &form == form_;
    auto next = key_.begin();
    VisitKey(form, values, [&](std::int64_t word) {
      is_same = is_same && next != key_.end() && *next++ == word;
    });
    return is_same && next == key_.end();
  }

  const triops_form* form_ = nullptr;
  std::unique_ptr<triops_plan, Destroy> plan_;
  std::size_t workspace_size_ = 0;
  std::vector<std::int64_t> key_;
};

struct Parameter {
  const char* name;
  std::int32_t kind;
};

// The form that an adapter was generated for. A later library may have it in another place.
inline const triops_form* FindForm(const char* name, std::initializer_list<Parameter> parameters) {
  Check(triops_check_version(TRIOPS_API_MAJOR, TRIOPS_API_MINOR));
  const triops_operator* found = nullptr;
  Check(triops_find_operator(name, &found));
  const auto is_same = [](const Parameter& expected, const triops_parameter* actual) {
    return expected.kind == actual->kind && std::strcmp(expected.name, actual->name) == 0;
  };
  for (std::size_t i = 0; i < found->form_count; ++i) {
    const triops_form* const form = found->forms[i];
    if (std::equal(parameters.begin(), parameters.end(), form->parameters,
                   form->parameters + form->parameter_count, is_same))
      return form;
  }
  throw Error(TRIOPS_UNSUPPORTED, std::string(name) + ": Triops " + triops_version() +
                                      " lacks the form that the adapter was generated for; run "
                                      "triops-infiniops again");
}

// The base of the adapter for `Key`, which is an abstract operator of InfiniOps.
template <class Key>
class Adapter : public Key {
 public:
  using Key::Key;

  std::size_t workspace_size_in_bytes() const override { return plan_.workspace_size(); }

 protected:
  void MakePlan(const triops_form* form, Arguments arguments) { plan_ = Plan(*form, arguments); }

  // InfiniOps has copied the call's handle into these members.
  void RunPlan(const triops_form* form, Arguments arguments) const {
    triops_handle handle{};
    handle.stream = this->OperatorBase::stream_;
    handle.workspace = this->OperatorBase::workspace_;
    handle.workspace_size = this->OperatorBase::workspace_size_in_bytes_;
    plan_.Run(*form, handle, arguments);
  }

 private:
  Plan plan_;
};

}  // namespace infini::ops::triops_provider
