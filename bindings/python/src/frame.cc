#include "frame.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/copy.h"
#include "base/extremes.h"
#include "core/dispatch/plan_cache.h"
#include "core/dispatch/plan_state.h"
#include "core/runtime/fail.h"
#include "core/tensor/promotion.h"
#include "errors.h"
#include "infini/ops/buffer.h"
#include "infini/ops/registry.h"
#include "infini/ops/stream.h"

namespace infini::ops::inline triops_abi::python {

Settings& Settings::Global() {
  static Settings settings;
  return settings;
}

Frame::Frame(const Overload& overload, const Matched& arguments, bool may_divert)
    : overload_(overload), arguments_(arguments), may_divert_(may_divert) {}

Frame::~Frame() {
  if (outer_float_) core::ExchangeDefaultFloat(*outer_float_);
  for (PyObject* object : kept_) Py_DECREF(object);
}

nb::handle Frame::Keep(nb::object object) {
  if (object) kept_.push_back(object.ptr());
  return object.release();
}

const Library& Frame::library() const {
  if (library_ == nullptr) core::Fail(op(), "no argument is an array; expected at least one");
  // The libraries' allocators and streams are those of the built-in backends.
  return device_.type() > Device::Type::kAmd && !library_->is_immutable ? AnyLibrary() : *library_;
}

void Frame::Join(const Library& own) {
  library_ = &own;
  const Library::Mode mode = own.CurrentMode();
  if (mode.is_intercepted && may_divert_) throw Diverted();
  const DataType outer = core::ExchangeDefaultFloat(mode.default_float);
  if (!outer_float_ && outer != mode.default_float) outer_float_ = outer;
}

Tensor Frame::Import(std::string_view name, nb::handle array, bool is_written) {
  const ArrayType type = ArrayTypeOf(array);
  const Library* const own = type.library;
  const bool leads = library_ == nullptr || library_->is_guest;
  if (!leads && own != library_ && !own->is_guest) {
    core::Fail(op(), "the arrays are from {} and {}; expected one library, and NumPy",
               nb::str(library_->adapter.attr("name")).c_str(),
               nb::str(own->adapter.attr("name")).c_str());
  }
  try {
    if (leads && own != library_) Join(*own);
    nb::object keeper;
    Tensor tensor = View(array, type, is_written, may_divert_, keeper);
    Keep(std::move(keeper));
    NoteArray(array, tensor.device());
    return tensor;
  } catch (const Error& error) {
    core::Fail(op(), "{} {}", name, error.what());
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    const nb::str message(error.value());
    const std::string_view text = message.c_str();
    // PyTorch appends its stack.
    core::Fail(op(), "{} {}{}", name, error.matches(ErrorType()) ? "" : "cannot be shared: ",
               text.substr(0, text.find('\n')));
  }
}

Tensor Frame::ImportWritten(std::string_view name, nb::handle array) {
  Tensor tensor = Import(name, array, true);
  NoteWritten(array);
  return tensor;
}

void Frame::NoteArray(nb::handle array, Device device) {
  if (device.IsHost() && overload_.non_blocking != Overload::kAbsent)
    host_arrays_.push_back(array.ptr());
  if (device_.IsHost()) device_ = device;
}

void Frame::NoteWritten(nb::handle array) {
  if (!ArrayTypeOf(array).library->note_write.is_none()) unnoted_.push_back(array.ptr());
}

std::optional<DataType> Frame::Locate() {
  const nb::handle dtype = argument(overload_.like - 2), device = argument(overload_.like - 1);
  const nb::handle like = argument(overload_.like);
  std::optional<DataType> asked = dtype.is_none() ? std::nullopt : DtypeOf(dtype);
  if (!like.is_none() && !device.is_none())
    core::Fail(op(), "both device and like are given; expected at most one");
  if (!like.is_none()) Import("like", like, false);
  if (like.is_none() && (out().is_none() || !device.is_none()))
    Import("device", Keep(ModelFor(op().c_str(), dtype, device, out(), may_divert_)), false);
  if (out().is_none()) return asked;
  const std::optional<Device> place = library_ != nullptr ? std::optional(device_) : std::nullopt;
  const Tensor given = Import("out", out(), true);
  if (place.value_or(given.device()) != given.device())
    core::Fail(op(), "out is on {}; expected {}", given.device().ToString(), place->ToString());
  if (asked.value_or(given.dtype()) != given.dtype())
    core::Fail(op(), "out has dtype {}; expected {}", ToString(given.dtype()), ToString(*asked));
  return given.dtype();
}

nb::handle Frame::Allocate(Tensor& layout, nb::object* kept_arguments) {
  const Library& holder = library();
  if (holder.is_immutable) layout = {nullptr, layout.shape(), layout.dtype(), layout.device()};
  nb::object arguments;
  const nb::handle array =
      Keep(holder.Empty(layout, kept_arguments != nullptr ? *kept_arguments : arguments));
  nb::object keeper;
  layout = layout.WithData(AddressOfNew(holder, array, keeper));
  Keep(std::move(keeper));
  return array;
}

void Frame::ExpectResults(std::size_t count) {
  results_.resize(count);
  if (out().is_none()) return;
  if (const std::size_t given = IsList(out()) ? nb::len(out()) : 1; given != count)
    core::Fail(op(), "out has {} arrays; expected {}", given, count);
}

void Frame::PlaceResult(std::size_t slot, Tensor& layout, bool is_complex,
                        nb::object* kept_arguments) {
  is_complex_ = is_complex;
  nb::handle array = out();
  if (array.is_none()) {
    results_[slot] = Allocate(layout, kept_arguments).ptr();
    if (library().is_immutable && IsInteger(layout.dtype()) && layout.element_size() == 8)
      wide_results_.push_back(layout);
    return;
  }
  const Tensor::Shape& shape = layout.shape();
  if (IsList(array)) array = Keep(array[slot]);
  results_[slot] = array.ptr();
  const Library& owner = *ArrayTypeOf(array).library;
  if (is_complex) array = Keep(owner.adapter.attr("pairs")(op().c_str(), array, TupleOf(shape)));
  Tensor tensor = ImportWritten("out", array);
  if (tensor.numel() == 0 && tensor.shape() != shape && !IsInput(results_[slot])) {
    owner.adapter.attr("resize")(array, TupleOf(shape));
    tensor = Import("out", array, true);
  }
  if (tensor.shape() != shape) {
    core::Fail(op(), "out has shape {}; expected {}", core::Bracketed(tensor.shape()),
               core::Bracketed(shape));
  }
  layout = std::move(tensor);
}

bool Frame::IsInput(nb::handle array) const {
  for (std::size_t i = 0; i + 1 < overload_.parameters.size(); ++i) {
    if (arguments_[i].is(array)) return true;
  }
  return false;
}

void* Frame::LateResult(std::size_t slot, const TensorSpec& spec) {
  const nb::gil_scoped_acquire gil;
  Tensor layout(nullptr, spec.shape, spec.dtype, device_);
  if (out().is_none()) {
    PlaceResult(slot, layout, false);
  } else {
    Allocate(layout);
    staged_.emplace_back(slot, layout);
  }
  return layout.data();
}

void Frame::Run(const detail::PlanState& plan, const detail::Invocation& invocation,
                RunOptions options) {
  const bool waits = !device_.IsHost() && library().is_immutable;
  Handle handle;
  if (!device_.IsHost()) {
    handle.set_stream(library().Stream(device_));
    // The library's allocator is quicker than a pool, holds the spare memory, and knows its graphs.
    if (const std::size_t size = plan.workspace_size(); size > 0 && !waits) {
      Tensor bytes(nullptr, {size}, DataType::kUInt8, device_);
      Allocate(bytes);
      handle.set_workspace(bytes.data());
      handle.set_workspace_size_in_bytes(size);
    }
  }
  // Only now, so that a call that is refused for its shapes or dtypes leaves autograd at peace.
  for (PyObject* array : unnoted_)
    CallDirectly(ArrayTypeOf(array).library->note_write, nb::make_tuple(nb::handle(array)));
  unnoted_.resize(0);
  const auto is_eager_on_gpu = [&] {
    return !device_.IsHost() &&
           !Registry::Global().FindRuntime(device_).IsCapturing(handle.stream());
  };
  {
    const nb::gil_scoped_release no_gil;
    plan.Run(handle, invocation);
    // JAX cannot be told that a stream still uses its arrays.
    if (waits || (options.raises && is_eager_on_gpu())) Synchronize(device_, handle.stream());
  }
  if (options.holds_host_arrays && !waits && !host_arrays_.empty() && is_eager_on_gpu()) {
    nb::list arrays;
    for (PyObject* array : host_arrays_) arrays.append(nb::handle(array));
    library_->adapter.attr("hold")(arrays, device_.index());
  }
}

void Frame::CheckFitsIn32Bits(const Tensor& result) const {
  if (result.numel() == 0) return;
  std::int64_t ends[2];
  const Buffer memory(sizeof(ends), result.device());
  const Tensor both = memory.View({2}, result.dtype());
  Amin::Call(result, both.Select(0, 0));
  Amax::Call(result, both.Select(0, 1));
  memory.CopyToHost(ends, sizeof(ends));
  const auto fits = [&](std::int64_t end) {
    return IsUnsigned(result.dtype()) ? std::in_range<std::uint32_t>(end)
                                      : std::in_range<std::int32_t>(end);
  };
  if (!std::ranges::all_of(ends, fits))
    core::Fail(op(),
               "the result does not fit the 32 bits that JAX would keep; expected jax_enable_x64");
}

nb::object Frame::Finish() {
  for (const auto& [slot, staged] : staged_) {
    Tensor to = staged;
    PlaceResult(slot, to, false);
    if (to.dtype() != staged.dtype() || to.device() != staged.device())
      core::Fail(op(), "out is {}; expected {}", to.ToString(), staged.ToString());
    static const catalogue::Form& copy = catalogue::Find(Copy::kName).forms[0];
    const catalogue::Value arguments[] = {staged, Scalar(false), to};
    copy.Visit(arguments, [this](const detail::Invocation& invocation) {
      Run(*detail::FindPlan(Settings::Global().config, invocation), invocation, {});
    });
  }
  for (const Tensor& wide : wide_results_) {
    if (nb::cast<bool>(library().adapter.attr("narrows")())) CheckFitsIn32Bits(wide);
  }
  const auto result = [this](std::size_t i) {
    nb::object array = nb::borrow(results_[i]);
    if (!out().is_none()) return array;
    const Library& holder = library();
    if (holder.is_immutable) array = holder.adapter.attr("adopt")(array);
    return is_complex_ ? holder.adapter.attr("as_complex")(array) : array;
  };
  if (results_.size() <= 1) return results_.empty() ? nb::none() : result(0);
  nb::list all;
  for (std::size_t i = 0; i < results_.size(); ++i) all.append(result(i));
  return overload_.fields.empty() ? nb::tuple(all)
                                  : library().name_results(overload_.result_key, all);
}

nb::object Frame::FinishAsColumns(std::size_t count) {
  const nb::object rows = Finish();
  return library().adapter.attr("columns")(rows, count);
}

}  // namespace infini::ops::inline triops_abi::python
