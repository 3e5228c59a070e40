#include "arguments.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "core/tensor/dlpack.h"
#include "status.h"

namespace infini::ops::inline triops_abi::c {
namespace {

using catalogue::Type;
using catalogue::Value;

// Indexed by the kind.
constexpr const char* kKindNames[] = {
    "TRIOPS_DEFAULT", "TRIOPS_NONE",     "TRIOPS_TENSOR",   "TRIOPS_TENSORS", "TRIOPS_FLAG",
    "TRIOPS_INTEGER", "TRIOPS_UNSIGNED", "TRIOPS_REAL",     "TRIOPS_NUMBER",  "TRIOPS_DIMS",
    "TRIOPS_DTYPE",   "TRIOPS_TEXT",     "TRIOPS_ALLOCATOR"};
static_assert(std::size(kKindNames) == TRIOPS_ALLOCATOR + 1);

// The messages in here lack their subject, which `ConvertOne` puts in front.
template <class T>
T* Present(T* pointer) {
  if (pointer == nullptr) throw Error("is null");
  return pointer;
}

// Converts to a `Tensor` within a variant, which saves a copy.
template <class Make>
struct InPlace {
  operator Tensor() const { return make(); }
  Make make;
};

bool HasLayout(const triops_tensor& given, const triops_output& layout) {
  const triops_tensor& planned = layout.tensor;
  if (given.ndim != planned.ndim || (given.shape == nullptr && given.ndim > 0) ||
      std::memcmp(&given.dtype, &planned.dtype, sizeof(planned.dtype)) != 0 ||
      std::memcmp(&given.device, &planned.device, sizeof(planned.device)) != 0)
    return false;
  std::int64_t row_major = 1;
  for (int d = planned.ndim; d-- > 0; row_major *= layout.shape[d]) {
    const std::int64_t stride = given.strides != nullptr ? given.strides[d] : row_major;
    if (given.shape[d] != layout.shape[d] || stride != layout.strides[d]) return false;
  }
  return true;
}

// Reads the flag as a byte, since another language may pass one other than 0 or 1.
bool FlagOf(const triops_value& value) {
  return *reinterpret_cast<const unsigned char*>(&value.as.flag) != 0;
}

// A quick comparison of flags and integers. For other kinds it returns false, and the plan then
// compares the arguments in full.
bool IsSameAttribute(const triops_value& a, const triops_value& b) {
  if (a.kind != b.kind) return false;
  if (a.kind == TRIOPS_FLAG) return FlagOf(a) == FlagOf(b);
  if (a.kind == TRIOPS_INTEGER) return a.as.integer == b.as.integer;
  return a.kind == TRIOPS_DEFAULT || a.kind == TRIOPS_NONE;
}

template <class Item>
std::vector<Item> ListOf(const triops_tensor* const* items, std::size_t count) {
  std::vector<Item> list;
  list.reserve(count);
  for (const triops_tensor* item : std::span(count == 0 ? items : Present(items), count)) {
    if (item != nullptr) {
      list.emplace_back(core::FromDlpack(*item));
    } else if constexpr (std::is_default_constructible_v<Item>) {
      list.emplace_back();
    } else {
      throw Error(fmt::format("has null at {}; expected a tensor", list.size()));
    }
  }
  return list;
}

Dims DimsOf(const std::int64_t* items, std::size_t count) {
  if (count > Tensor::kMaxRank)
    throw Error(fmt::format("has {} items; expected at most {}", count, Tensor::kMaxRank));
  Dims dims;
  for (const std::int64_t dim : std::span(count == 0 ? items : Present(items), count))
    dims.push_back(dim);
  return dims;
}

// A result is on the first device among the inputs that is not the host.
Device DeviceOfResults(std::span<const Value> values) {
  for (const Value& value : values) {
    const auto* const tensor = std::get_if<Tensor>(&value);
    if (tensor != nullptr && !tensor->device().IsHost()) return tensor->device();
  }
  return {};
}

[[noreturn]] void RefuseKind(const catalogue::Parameter& parameter, std::int32_t kind) {
  const bool is_known = kind >= 0 && kind <= TRIOPS_ALLOCATOR;
  throw Error(fmt::format(
      "has the kind {}; expected {}{}{}", is_known ? kKindNames[kind] : std::to_string(kind),
      parameter.type == Type::kNumber ? "one of a number" : kKindNames[KindOf(parameter.type)],
      parameter.takes_number ? " or one of a number" : "",
      parameter.is_optional ? " or TRIOPS_NONE" : ""));
}

void ConvertOne(const catalogue::Form& form, std::size_t position, const triops_value& given,
                std::span<Value> values) try {
  const catalogue::Parameter& parameter = form.parameters[position];
  if (!Takes(parameter, given)) RefuseKind(parameter, given.kind);
  Value& value = values[position];
  const auto& as = given.as;
  switch (given.kind) {
    case TRIOPS_DEFAULT:
      value = *parameter.default_value;
      return;
    case TRIOPS_TENSOR:
      value.emplace<Tensor>(InPlace{[&] { return core::FromDlpack(*Present(as.tensor)); }});
      return;
    case TRIOPS_TENSORS:
      if (parameter.type == Type::kTensorList) {
        value = ListOf<Tensor>(as.tensors.items, as.tensors.count);
      } else {
        value = ListOf<std::optional<Tensor>>(as.tensors.items, as.tensors.count);
      }
      return;
    case TRIOPS_FLAG:
      value = Scalar(FlagOf(given));
      return;
    case TRIOPS_INTEGER:
      if (parameter.type == Type::kDims) {
        value = Dims(as.integer);
      } else {
        value = Scalar(as.integer);
      }
      return;
    case TRIOPS_UNSIGNED:
      value = Scalar(as.unsigned_integer);
      return;
    case TRIOPS_REAL:
      value = Scalar(as.real);
      return;
    case TRIOPS_DIMS:
      value = DimsOf(as.dims.items, as.dims.count);
      return;
    case TRIOPS_DTYPE:
      value = core::FromDlpack(as.dtype);
      return;
    case TRIOPS_TEXT:
      value = std::string_view(Present(as.text));
      return;
    case TRIOPS_ALLOCATOR:
      Present(as.allocator.allocate);
      value = [op = form.op, name = parameter.name, allocator = as.allocator,
               device = DeviceOfResults(values)](const TensorSpec& spec) {
        return Allocate(op, name, allocator, {nullptr, spec.shape, spec.dtype, device});
      };
      return;
  }
} catch (const Error& error) {
  core::Fail(form.op, "{} {}", form.parameters[position].name, error.what());
}

void CheckCount(const catalogue::Form& form, const triops_value* arguments, std::size_t count,
                std::size_t needed) {
  if (count != needed && count != form.parameters.size())
    core::Fail(form.op, "got {} arguments; expected {}", count, form.parameters.size());
  NotNull(form.op, "arguments", arguments);
}

}  // namespace

std::int32_t KindOf(Type type) {
  switch (type) {
    case Type::kTensor:
      return TRIOPS_TENSOR;
    case Type::kTensorList:
    case Type::kTensorOrNoneList:
      return TRIOPS_TENSORS;
    case Type::kNumber:
      return TRIOPS_NUMBER;
    case Type::kInteger:
      return TRIOPS_INTEGER;
    case Type::kReal:
      return TRIOPS_REAL;
    case Type::kFlag:
      return TRIOPS_FLAG;
    case Type::kDims:
      return TRIOPS_DIMS;
    case Type::kDtype:
      return TRIOPS_DTYPE;
    case Type::kText:
      return TRIOPS_TEXT;
    case Type::kAllocator:
      break;
  }
  return TRIOPS_ALLOCATOR;
}

bool Takes(const catalogue::Parameter& parameter, const triops_value& value) {
  const std::int32_t kind = KindOf(parameter.type);
  const bool takes_number = kind == TRIOPS_NUMBER || kind == TRIOPS_REAL || parameter.takes_number;
  if (takes_number && value.kind >= TRIOPS_FLAG && value.kind <= TRIOPS_REAL) return true;
  if (value.kind == kind && kind != TRIOPS_NUMBER) return true;
  return (value.kind == TRIOPS_DEFAULT && parameter.default_value) ||
         (value.kind == TRIOPS_NONE && parameter.is_optional) ||
         (value.kind == TRIOPS_INTEGER && kind == TRIOPS_DIMS);
}

void Convert(const catalogue::Form& form, const triops_value* arguments, std::size_t count,
             std::span<Value> values) {
  CheckCount(form, arguments, count, values.size());
  for (std::size_t i = 0; i < values.size(); ++i) ConvertOne(form, i, arguments[i], values);
}

PlannedArguments::PlannedArguments(const catalogue::Form& form, const triops_value* arguments,
                                   std::span<const Value> values)
    : form_(form), planned_(values.size()) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    planned_[i].given = arguments[i];
    if (arguments[i].kind != TRIOPS_TENSOR) continue;
    Describe(planned_[i].tensor.emplace(std::get<Tensor>(values[i])), planned_[i].layout);
  }
}

bool PlannedArguments::Convert(const triops_value* arguments, std::size_t count,
                               std::span<Value> values) const {
  CheckCount(form_, arguments, count, values.size());
  bool matches = true;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Planned& planned = planned_[i];
    const triops_tensor* const tensor = arguments[i].as.tensor;
    if (planned.tensor && arguments[i].kind == TRIOPS_TENSOR && tensor != nullptr &&
        HasLayout(*tensor, planned.layout)) {
      values[i].emplace<Tensor>(
          InPlace{[&] { return planned.tensor->WithData(core::DataOf(*tensor)); }});
      continue;
    }
    ConvertOne(form_, i, arguments[i], values);
    matches = matches && (form_.parameters[i].role == schema::Role::kReadAtCall ||
                          IsSameAttribute(arguments[i], planned.given));
  }
  return matches;
}

void Describe(const Tensor& layout, triops_output& output) {
  std::ranges::copy(layout.shape(), output.shape);
  std::ranges::copy(layout.strides(), output.strides);
  output.tensor = {.data = nullptr,
                   .device = {DlpackTypeOf(layout.device().type()), layout.device().index()},
                   .ndim = static_cast<std::int32_t>(layout.ndim()),
                   .dtype = core::ToDlpack(layout.dtype()),
                   .shape = output.shape,
                   .strides = output.strides,
                   .byte_offset = 0};
}

void* Allocate(const char* op, const char* name, const triops_allocator& allocator,
               const Tensor& layout) {
  triops_output wanted;
  Describe(layout, wanted);
  void* const memory = allocator.allocate(allocator.context, &wanted.tensor);
  if (memory == nullptr && layout.numel() != 0)
    core::Fail<AllocationError>(op, "the allocator has no {} for {}", layout.ToString(), name);
  return memory;
}

}  // namespace infini::ops::inline triops_abi::c
