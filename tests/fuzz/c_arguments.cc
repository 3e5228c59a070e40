#include "fuzz/c_arguments.h"

#include <infini/ops/dlpack.h>

#include <algorithm>
#include <optional>

namespace infini::ops::testing {
namespace {

triops_dtype DtypeOf(DataType dtype) {
  const auto& [type, name, size, kind] = kDataTypes[static_cast<std::size_t>(dtype)];
  const int code = name == "bool"              ? TRIOPS_BOOL
                   : name == "bfloat16"        ? TRIOPS_BFLOAT
                   : name.starts_with("float") ? TRIOPS_FLOAT
                   : name.starts_with("uint")  ? TRIOPS_UINT
                                               : TRIOPS_INT;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size), 1};
}

void* CallAllocator(void* allocator, const triops_tensor* wanted) {
  const auto found = std::ranges::find_if(kDataTypes, [wanted](const DataTypeTraits& traits) {
    const triops_dtype dtype = DtypeOf(traits.dtype);
    return dtype.code == wanted->dtype.code && dtype.bits == wanted->dtype.bits;
  });
  return (*static_cast<Allocator*>(allocator))(
      {{wanted->shape, wanted->shape + wanted->ndim}, found->dtype});
}

}  // namespace

CArguments::CArguments(const std::vector<catalogue::Value>& values) {
  for (const catalogue::Value& value : values) values_.push_back(Add(value));
}

const triops_tensor* CArguments::AddTensor(const Tensor& tensor) {
  triops_output& made = tensors_.emplace_back();
  std::ranges::copy(tensor.shape(), made.shape);
  std::ranges::copy(tensor.strides(), made.strides);
  made.tensor = {tensor.data(),
                 {DlpackTypeOf(tensor.device().type()), tensor.device().index()},
                 static_cast<std::int32_t>(tensor.ndim()),
                 DtypeOf(tensor.dtype()),
                 made.shape,
                 made.strides,
                 0};
  return &made.tensor;
}

triops_value CArguments::Add(const catalogue::Value& value) {
  const auto list_of = [this](const std::vector<std::optional<Tensor>>& tensors) -> triops_value {
    std::vector<const triops_tensor*>& list = lists_.emplace_back();
    for (const std::optional<Tensor>& item : tensors)
      list.push_back(item ? AddTensor(*item) : nullptr);
    return {TRIOPS_TENSORS, {.tensors = {list.data(), list.size()}}};
  };
  if (const auto* tensor = std::get_if<Tensor>(&value))
    return {TRIOPS_TENSOR, {.tensor = AddTensor(*tensor)}};
  if (const auto* list = std::get_if<std::vector<Tensor>>(&value))
    return list_of({list->begin(), list->end()});
  if (const auto* list = std::get_if<std::vector<std::optional<Tensor>>>(&value))
    return list_of(*list);
  if (const auto* dims = std::get_if<Dims>(&value))
    return {TRIOPS_DIMS, {.dims = {dims->data(), dims->size()}}};
  if (const auto* dtype = std::get_if<DataType>(&value))
    return {TRIOPS_DTYPE, {.dtype = DtypeOf(*dtype)}};
  if (const auto* text = std::get_if<std::string_view>(&value))
    return {TRIOPS_TEXT, {.text = texts_.emplace_back(*text).c_str()}};
  if (const auto* allocator = std::get_if<Allocator>(&value))
    return {TRIOPS_ALLOCATOR, {.allocator = {CallAllocator, const_cast<Allocator*>(allocator)}}};
  const auto* const number = std::get_if<Scalar>(&value);
  if (number == nullptr) return {TRIOPS_NONE, {}};
  return number->Visit([]<class T>(T x) -> triops_value {
    if constexpr (std::is_same_v<T, bool>) return {TRIOPS_FLAG, {.flag = x}};
    if constexpr (std::is_same_v<T, double>) return {TRIOPS_REAL, {.real = x}};
    return {std::is_signed_v<T> ? TRIOPS_INTEGER : TRIOPS_UNSIGNED,
            {.unsigned_integer = static_cast<std::uint64_t>(x)}};
  });
}

const triops_form* CFormOf(const catalogue::Form& form) {
  const triops_operator* op = nullptr;
  triops_find_operator(form.op, &op);
  return op->forms[&form - catalogue::Find(form.op).forms.data()];
}

}  // namespace infini::ops::testing
