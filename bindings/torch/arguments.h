#pragma once

// From the dispatcher's boxed arguments to the values of triops.h.

#include <c10/util/SmallVector.h>
#include <triops.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "boxed.h"
#include "route.h"

namespace triops_torch {

inline constexpr std::pair<at::ScalarType, triops_dtype> kDtypes[] = {
    {at::kFloat, {TRIOPS_FLOAT, 32, 1}},     {at::kLong, {TRIOPS_INT, 64, 1}},
    {at::kBFloat16, {TRIOPS_BFLOAT, 16, 1}}, {at::kBool, {TRIOPS_BOOL, 8, 1}},
    {at::kHalf, {TRIOPS_FLOAT, 16, 1}},      {at::kDouble, {TRIOPS_FLOAT, 64, 1}},
    {at::kInt, {TRIOPS_INT, 32, 1}},         {at::kShort, {TRIOPS_INT, 16, 1}},
    {at::kChar, {TRIOPS_INT, 8, 1}},         {at::kByte, {TRIOPS_UINT, 8, 1}},
    {at::kUInt16, {TRIOPS_UINT, 16, 1}},     {at::kUInt32, {TRIOPS_UINT, 32, 1}},
    {at::kUInt64, {TRIOPS_UINT, 64, 1}}};

inline const triops_dtype* DtypeOf(at::ScalarType type) {
  const auto* const found = std::ranges::find(kDtypes, type, [](auto& pair) { return pair.first; });
  return found == std::end(kDtypes) ? nullptr : &found->second;
}

inline at::ScalarType ScalarTypeOf(triops_dtype dtype) {
  return std::ranges::find_if(kDtypes,
                              [dtype](const auto& pair) {
                                return pair.second.code == dtype.code &&
                                       pair.second.bits == dtype.bits;
                              })
      ->first;
}

// PyTorch calls AMD's GPUs CUDA too.
inline constexpr int kGpu = TRIOPS_TORCH_ON_ROCM ? TRIOPS_AMD : TRIOPS_NVIDIA;

// Whether the tensor's memory holds its values as they are, with no lazy negation, on a device and
// in a dtype that Triops has.
inline bool IsPlain(const at::Tensor& tensor) {
  constexpr c10::DispatchKeySet kLazy({c10::DispatchKey::Negative, c10::DispatchKey::ZeroTensor});
  // Some releases have no named tensors.
  const auto has_names = [](const auto& any) {
    if constexpr (requires { any.has_names(); }) return any.has_names();
    return false;
  };
  return !tensor.key_set().has_any(kLazy) && !has_names(tensor) &&
         (tensor.is_cpu() || tensor.is_cuda()) && DtypeOf(tensor.scalar_type()) != nullptr;
}

// A copy-on-write tensor is materialised only if `is_written`.
inline triops_tensor ViewOf(const at::Tensor& tensor, bool is_written = false) {
  return {
      is_written ? tensor.mutable_data_ptr() : const_cast<void*>(tensor.const_data_ptr()),
      tensor.is_cpu() ? triops_device{TRIOPS_CPU, 0} : triops_device{kGpu, tensor.device().index()},
      static_cast<std::int32_t>(tensor.dim()),
      *DtypeOf(tensor.scalar_type()),
      tensor.sizes().data(),
      tensor.strides().data(),
      0};
}

// One value for each parameter of a form. They point into the boxed arguments.
class Arguments {
 public:
  // Converts the inputs. False if the form does not take them.
  bool Take(const Route& route, Boxed boxed) {
    for (std::size_t i = 0; i < route.form->input_count; ++i) {
      values_[i].kind = TRIOPS_DEFAULT;
      const int source = route.sources[i];
      if (source != kAbsent && !Take(i, *route.form->parameters[i], boxed[source])) return false;
    }
    return true;
  }

  triops_value* values() { return values_; }
  bool has_long_list() const { return list_.size() > kMaxShortList; }

  void SetTensor(std::size_t i, const at::Tensor& tensor, bool is_written = false) {
    tensors_[i] = ViewOf(tensor, is_written);
    values_[i] = {TRIOPS_TENSOR, {.tensor = &tensors_[i]}};
  }

 private:
  static constexpr std::size_t kMaxShortList = 4;

  bool Take(std::size_t i, const triops_parameter& parameter, const c10::IValue& given) {
    triops_value& value = values_[i];
    if (IsAbsent(given)) {
      if (parameter.is_optional) value.kind = TRIOPS_NONE;
      return parameter.is_optional || parameter.default_value.kind != TRIOPS_DEFAULT;
    }
    switch (parameter.kind) {
      case TRIOPS_TENSOR:
        if (!given.isTensor() || !IsPlain(given.toTensor()) || IsNumber(given.toTensor()))
          return false;
        SetTensor(i, given.toTensor());
        return true;
      case TRIOPS_TENSORS:
        return given.isList() && TakeList(given.toListRef(), value);
      case TRIOPS_DIMS:
        if (!given.isIntList()) return given.isInt() && TakeNumber(given, value);
        for (const c10::IValue& dim : given.toListRef()) dims_.push_back(dim.toInt());
        value = {TRIOPS_DIMS,
                 {.dims = {dims_.end() - given.toListRef().size(), given.toListRef().size()}}};
        return true;
      case TRIOPS_DTYPE: {
        const triops_dtype* const dtype = DtypeOf(given.toScalarType());
        if (dtype != nullptr) value = {TRIOPS_DTYPE, {.dtype = *dtype}};
        return dtype != nullptr;
      }
      case TRIOPS_TEXT:
        if (given.isString()) value = {TRIOPS_TEXT, {.text = given.toStringRef().c_str()}};
        return given.isString();
      default:
        if (!given.isTensor()) return TakeNumber(given, value);
        return IsNumber(given.toTensor()) && TakeNumber(given.toTensor().item(), value);
    }
  }

  static bool TakeNumber(const c10::IValue& given, triops_value& value) {
    if (given.isInt()) value = {TRIOPS_INTEGER, {.integer = given.toInt()}};
    if (given.isBool()) value = {TRIOPS_FLAG, {.flag = given.toBool()}};
    if (given.isDouble()) value = {TRIOPS_REAL, {.real = given.toDouble()}};
    return value.kind != TRIOPS_DEFAULT;
  }

  // A form has at most one list.
  bool TakeList(Boxed items, triops_value& value) {
    listed_.resize(items.size());
    list_.resize(items.size());
    for (std::size_t i = 0; i < items.size(); ++i) {
      list_[i] = nullptr;
      if (IsAbsent(items[i])) continue;
      if (!IsPlain(items[i].toTensor())) return false;
      list_[i] = &(listed_[i] = ViewOf(items[i].toTensor()));
    }
    value = {TRIOPS_TENSORS, {.tensors = {list_.data(), list_.size()}}};
    return true;
  }

  triops_value values_[TRIOPS_MAX_PARAMETERS];
  triops_tensor tensors_[TRIOPS_MAX_PARAMETERS];
  c10::SmallVector<std::int64_t, 8> dims_;
  c10::SmallVector<triops_tensor, kMaxShortList> listed_;
  c10::SmallVector<const triops_tensor*, kMaxShortList> list_;
};

}  // namespace triops_torch
