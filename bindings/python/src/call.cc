// One call from Python, for every operator: converts the arguments, which have been matched by
// type, to the catalogue's values, and gives the inferred results their memory.

#include <algorithm>
#include <memory>
#include <span>

#include "call_cache.h"
#include "core/dispatch/plan_cache.h"
#include "core/runtime/fail.h"
#include "core/tensor/promotion.h"
#include "core/tensor/shape.h"
#include "frame.h"
#include "ops/values.h"

namespace infini::ops::inline triops_abi::python {
namespace {

using catalogue::Form;
using catalogue::Type;
using catalogue::Value;

// What `Convert` has in place of a `Frame` when there are only layouts to infer results from.
class LayoutReader {
 public:
  LayoutReader(const Overload& overload, DataType default_float)
      : overload_(overload), outer_float_(core::ExchangeDefaultFloat(default_float)) {}
  LayoutReader(const LayoutReader&) = delete;
  LayoutReader& operator=(const LayoutReader&) = delete;
  ~LayoutReader() { core::ExchangeDefaultFloat(outer_float_); }

  const std::string& op() const { return overload_.name; }
  static bool may_divert() { return false; }

  static Tensor Import(std::string_view /*name*/, nb::handle layout, bool /*is_written*/) {
    Tensor::Shape shape;
    Tensor::Strides strides;
    for (const nb::handle size : layout[0]) shape.push_back(nb::cast<Tensor::Size>(size));
    for (const nb::handle stride : layout[1]) strides.push_back(nb::cast<Tensor::Stride>(stride));
    const int gpu = nb::cast<int>(layout[3]);
    return {nullptr, shape, DtypeOf(layout[2]).value(),
            gpu < 0 ? Device() : Device(Device::Type::kNvidia, gpu), strides};
  }
  static Tensor ImportWritten(std::string_view name, nb::handle layout) {
    return Import(name, layout, true);
  }

 private:
  const Overload& overload_;
  DataType outer_float_;
};

nb::object ReadNumber(const auto& frame, nb::handle value) {
  nb::object number = NumberOf(value);
  if (number.is_none() && frame.may_divert()) throw Diverted();
  return number;
}

Scalar ScalarOf(const auto& frame, const std::string& name, nb::handle value) {
  const nb::object number = ReadNumber(frame, value);
  if (PyBool_Check(number.ptr())) return number.is(Py_True);
  if (PyFloat_Check(number.ptr())) return PyFloat_AsDouble(number.ptr());
  if (std::int64_t integer = 0; nb::try_cast(number, integer)) return integer;
  if (std::uint64_t large = 0; nb::try_cast(number, large)) return large;
  core::Fail(frame.op(), "{} is {}; expected an integer of 64 bits", name,
             nb::repr(number).c_str());
}

std::int64_t IntegerOf(const auto& frame, const std::string& name, nb::handle value) {
  if (std::int64_t integer = 0; nb::try_cast(ReadNumber(frame, value), integer)) return integer;
  core::Fail(frame.op(), "{} is {}; expected one that fits in int64", name,
             nb::repr(value).c_str());
}

template <class Item>
void ImportList(auto& frame, const std::string& name, nb::handle arrays, Value& value) {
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
void Convert(auto& frame, const std::string& name, const catalogue::Parameter& parameter,
             nb::handle given, Value& value) {
  if (!given) value = *parameter.default_value;
  if (!given || given.is_none()) return;
  switch (parameter.type) {
    case Type::kTensor:
      // To a `LayoutReader` an array is a tuple.
      if (parameter.takes_number && !IsArray(given) && !IsList(given)) {
        value = ScalarOf(frame, name, given);
        return;
      }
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

void ConvertInputs(auto& frame, const Overload& overload, const Form& form,
                   const Matched& arguments, std::span<Value> values) {
  for (std::size_t i = 0; i < form.input_count; ++i) {
    const std::size_t source = overload.sources[i];
    Convert(frame, overload.parameters[source].name, form.parameters[i], arguments[source],
            values[i]);
  }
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

bool IsLate(const catalogue::Parameter& result) { return result.type == Type::kAllocator; }

bool ReturnsColumns(const Overload& overload, const Matched& arguments) {
  return overload.returns_columns || IsSet(arguments, overload.as_tuple, false);
}

// Fills `values` with the inputs, and with the layouts of the results.
void Prepare(Frame& frame, const Overload& overload, const Form& form, const Matched& arguments,
             std::span<Value> values) {
  ConvertInputs(frame, overload, form, arguments, values);
  if (overload.like != Overload::kAbsent) {
    if (const std::optional<DataType> dtype = frame.Locate()) values[form.input_count - 1] = *dtype;
  }
  if (ReturnsColumns(overload, arguments))
    values[0] = core::AtLeastVector(std::get<Tensor>(values[0]));
  // The types have been matched, so this skips the checks of `InferOutputs` and `Visit`. A result
  // that comes from an allocator needs no layout yet.
  if (!std::ranges::all_of(form.results(), IsLate)) form.infer(form, values);
}

void PlaceResults(Frame& frame, const Overload& overload, const Form& form, std::span<Value> values,
                  CachedCall* cached) {
  const auto is_wanted = [&](const auto& result) { return IsWanted(form, result, values); };
  frame.ExpectResults(std::ranges::count_if(form.results(), is_wanted));
  for (std::size_t i = form.input_count, slot = 0; i < values.size(); ++i) {
    const catalogue::Parameter& result = form.parameters[i];
    const std::size_t own = slot;
    slot += is_wanted(result) ? 1 : 0;
    if (IsLate(result)) {
      values[i] = [&frame, own](const TensorSpec& spec) { return frame.LateResult(own, spec); };
    } else if (own < slot) {
      Tensor& layout = std::get<Tensor>(values[i]);
      if (overload.like != Overload::kAbsent)
        layout = {nullptr, layout.shape(), layout.dtype(), frame.device()};
      frame.PlaceResult(own, layout, result.is_complex,
                        cached != nullptr ? &cached->empty_arguments[own] : nullptr);
    }
  }
}

// Runs a call whose `values` have been prepared. If it is `cached`, that keeps what a repeat can
// use again.
nb::object Execute(Frame& frame, const Overload& overload, const Form& form,
                   const Matched& arguments, std::span<Value> values, CachedCall* cached) {
  PlaceResults(frame, overload, form, values, cached);
  const Frame::RunOptions options{
      .raises = overload.entry->raises && IsSet(arguments, overload.check_errors, true),
      .holds_host_arrays = IsSet(arguments, overload.non_blocking, false)};
  const auto run = [&](const detail::Invocation& call) {
    const Config& config = Settings::Global().config;
    // The key of a cached call does not have the layout of `out`, which the plan depends on.
    if (cached == nullptr || !frame.out().is_none())
      return frame.Run(*detail::FindPlan(config, call), call, options);
    if (!cached->plan) cached->plan = detail::FindPlan(config, call);
    frame.Run(*cached->plan, call, options);
  };
  form.visit(values.data(), std::cref(run));
  return ReturnsColumns(overload, arguments)
             ? frame.FinishAsColumns(std::get<Tensor>(values[0]).ndim())
             : frame.Finish();
}

nb::object CallRepeated(Frame& frame, const Overload& overload, const Matched& arguments,
                        const CallKey& key) {
  CallCache& cache = CallCache::Global();
  std::unique_ptr<CachedCall> call = cache.Take(key);
  if (call) {
    call->Rebind(frame, key);
  } else {
    call = std::make_unique<CachedCall>();
    call->form = &PickForm(overload, arguments);
    call->values.resize(call->form->parameters.size());
    call->empty_arguments.resize(call->form->results().size());
    Prepare(frame, overload, *call->form, arguments, call->values);
  }
  nb::object result = Execute(frame, overload, *call->form, arguments, call->values, call.get());
  cache.Put(key, overload, arguments, std::move(call));
  return result;
}

}  // namespace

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

nb::object Call(const Overload& overload, const Matched& arguments, bool may_divert) {
  Frame frame(overload, arguments, may_divert);
  const unsigned flags =
      (frame.out().is_none() ? 0 : 1) | (ReturnsColumns(overload, arguments) ? 2 : 0);
  const CallKey key(frame, overload, arguments, flags);
  if (key.is_complete() && CallCache::Global().IsRepeated(key) && key.HasPlainArrays(may_divert))
    return CallRepeated(frame, overload, arguments, key);

  const Form& form = PickForm(overload, arguments);
  catalogue::Values values(form.parameters.size());
  Prepare(frame, overload, form, arguments, values.used);
  return Execute(frame, overload, form, arguments, values.used, nullptr);
}

nb::list InferLayouts(const Overload& overload, const Form& form, const Matched& arguments,
                      DataType default_float) {
  const LayoutReader reader(overload, default_float);
  catalogue::Values values(form.parameters.size());
  ConvertInputs(reader, overload, form, arguments, values.used);
  form.InferOutputs(values.used);
  nb::list layouts;
  for (const Value& value : values.used.subspan(form.input_count)) {
    const auto& result = std::get<Tensor>(value);
    const std::string dtype(ToString(result.dtype()));
    layouts.append(nb::make_tuple(TupleOf(result.shape()), TupleOf(result.strides()), dtype.c_str(),
                                  result.device().IsHost() ? -1 : result.device().index()));
  }
  return layouts;
}

}  // namespace infini::ops::inline triops_abi::python
