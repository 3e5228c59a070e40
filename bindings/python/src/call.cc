// One call from Python, for every operator: converts the arguments, which have been matched by
// type, to the catalogue's values, and gives the inferred results their memory.

#include <algorithm>
#include <span>

#include "core/runtime/fail.h"
#include "core/tensor/shape.h"
#include "frame.h"
#include "ops/values.h"

namespace infini::ops::inline triops_abi::python {
namespace {

using catalogue::Form;
using catalogue::Type;
using catalogue::Value;

Scalar ScalarOf(const Frame& frame, const std::string& name, nb::handle value) {
  const nb::object number = NumberOf(value);
  if (PyBool_Check(number.ptr())) return number.is(Py_True);
  if (PyFloat_Check(number.ptr())) return PyFloat_AsDouble(number.ptr());
  if (std::int64_t integer = 0; nb::try_cast(number, integer)) return integer;
  if (std::uint64_t large = 0; nb::try_cast(number, large)) return large;
  core::Fail(frame.op(), "{} is {}; expected an integer of 64 bits", name,
             nb::repr(number).c_str());
}

std::int64_t IntegerOf(const Frame& frame, const std::string& name, nb::handle value) {
  if (std::int64_t integer = 0; nb::try_cast(NumberOf(value), integer)) return integer;
  core::Fail(frame.op(), "{} is {}; expected one that fits in int64", name,
             nb::repr(value).c_str());
}

template <class Item>
void ImportList(Frame& frame, const std::string& name, nb::handle arrays, Value& value) {
  auto& list = value.emplace<std::vector<Item>>();
  list.reserve(nb::len(arrays));
  for (const nb::handle array : arrays) {
    if constexpr (std::is_default_constructible_v<Item>) {
      if (array.is_none()) {
        list.emplace_back();
        continue;
      }
    }
    list.emplace_back(frame.Import(name, array, false));
  }
}

// `value` starts out as none.
void Convert(Frame& frame, const std::string& name, const catalogue::Parameter& parameter,
             nb::handle given, Value& value) {
  if (!given) value = *parameter.default_value;
  if (!given || given.is_none()) return;
  switch (parameter.type) {
    case Type::kTensor:
      value.emplace<Tensor>(parameter.role == schema::Role::kInOut
                                ? frame.ImportWritten(name, given)
                                : frame.Import(name, given, false));
      return;
    case Type::kTensorList:
      return ImportList<Tensor>(frame, name, given, value);
    case Type::kTensorOrNoneList:
      return ImportList<std::optional<Tensor>>(frame, name, given, value);
    case Type::kNumber:
    case Type::kReal:
    case Type::kFlag:
      value = ScalarOf(frame, name, given);
      return;
    case Type::kInteger:
      value = Scalar(IntegerOf(frame, name, given));
      return;
    case Type::kDims: {
      Dims& dims = value.emplace<Dims>();
      if (!IsList(given)) return dims.push_back(IntegerOf(frame, name, given));
      for (const nb::handle dim : given) dims.push_back(IntegerOf(frame, name, dim));
      return;
    }
    case Type::kDtype:
      value = DtypeOf(given).value();
      return;
    case Type::kText:
      value = std::string_view(nb::borrow<nb::str>(given).c_str());
      return;
    case Type::kAllocator:  // Only results have this type.
      return;
  }
}

// The one with tensors just where the arrays are.
const Form& PickForm(const Overload& overload, const Matched& arguments) {
  if (overload.forms.size() == 1) return *overload.forms[0];
  for (const Form* form : overload.forms) {
    bool fits = true;
    for (std::size_t i = 0; i < form->input_count && fits; ++i) {
      const std::size_t source = overload.sources[i];
      fits = overload.parameters[source].kind != Kind::kArrayOrNumber ||
             form->parameters[i].type != Type::kTensor || IsArray(arguments[source]);
    }
    if (fits) return *form;
  }
  core::Fail(overload.name, "both inputs are numbers; expected at least one array");
}

bool IsSet(const Matched& arguments, std::size_t position, bool by_default) {
  if (position == Overload::kAbsent) return false;
  return arguments[position] ? NumberOf(arguments[position]).is(Py_True) : by_default;
}

bool IsWanted(const Form& form, const catalogue::Parameter& result, std::span<const Value> values) {
  if (result.condition == nullptr) return true;
  const auto flag = std::ranges::find(form.parameters, std::string_view(result.condition),
                                      &catalogue::Parameter::name);
  return std::get<Scalar>(values[flag - form.parameters.begin()]).Visit([](auto x) {
    return x != 0;
  });
}

}  // namespace

nb::object Call(const Overload& overload, const Matched& arguments) {
  Frame frame(overload, arguments);
  const Form& form = PickForm(overload, arguments);
  catalogue::Values storage(form.parameters.size());
  const std::span<Value> values = storage.used;
  for (std::size_t i = 0; i < form.input_count; ++i) {
    const std::size_t source = overload.sources[i];
    Convert(frame, overload.parameters[source].name, form.parameters[i], arguments[source],
            values[i]);
  }
  const bool has_no_array = overload.like != Overload::kAbsent;
  if (has_no_array) {
    if (const std::optional<DataType> dtype = frame.Locate()) values[form.input_count - 1] = *dtype;
  }
  const bool returns_columns =
      overload.returns_columns || IsSet(arguments, overload.as_tuple, false);
  if (returns_columns) values[0] = core::AtLeastVector(std::get<Tensor>(values[0]));

  form.InferOutputs(values);
  const auto is_wanted = [&](const auto& result) { return IsWanted(form, result, values); };
  frame.ExpectResults(std::ranges::count_if(form.results(), is_wanted));
  for (std::size_t i = form.input_count, slot = 0; i < values.size(); ++i) {
    const catalogue::Parameter& result = form.parameters[i];
    const std::size_t own = slot;
    slot += is_wanted(result) ? 1 : 0;
    if (result.type == Type::kAllocator) {
      values[i] = [&frame, own](const TensorSpec& spec) { return frame.LateResult(own, spec); };
    } else if (own < slot) {
      Tensor& layout = std::get<Tensor>(values[i]);
      if (has_no_array) layout = {nullptr, layout.shape(), layout.dtype(), frame.device()};
      frame.PlaceResult(own, layout, result.is_complex);
    }
  }

  const Frame::RunOptions options{
      .raises = overload.entry->raises && IsSet(arguments, overload.check_errors, true),
      .holds_host_arrays = IsSet(arguments, overload.non_blocking, false)};
  form.Visit(values,
             [&frame, options](const detail::Invocation& call) { frame.Run(call, options); });
  return returns_columns ? frame.FinishAsColumns(std::get<Tensor>(values[0]).ndim())
                         : frame.Finish();
}

}  // namespace infini::ops::inline triops_abi::python
