#include "library.h"

#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "core/tensor/dlpack.h"
#include "infini/ops/error.h"

namespace infini::ops::inline triops_abi::python {
namespace {

nb::handle Keep(nb::handle owner, const char* name) { return nb::getattr(owner, name).release(); }

// The GIL guards the statics here. Calls into Python may release it, so none is initialised by one.
nb::handle Helper(nb::handle& kept, const char* name) {
  if (!kept) kept = Keep(nb::module_::import_("triops._libraries"), name);
  return kept;
}

const Library& LibraryOf(nb::handle adapter) {
  static std::deque<Library> libraries;
  for (const Library& library : libraries) {
    if (library.adapter.is(adapter)) return library;
  }
  return libraries.emplace_back(adapter);
}

// This calls the attribute's descriptor, which spares the search through the tensor's classes.
bool RequiresGrad(const Library& library, nb::handle array) {
  PyObject* const descriptor = library.requires_grad.ptr();
  return Checked(Py_TYPE(descriptor)->tp_descr_get(descriptor, array.ptr(), nullptr)).is(Py_True);
}

// An adapter shares an array in one of the three ways that `Library.read` tells.
Tensor ViewOfShared(nb::handle shared, bool is_written) {
  if (PyCapsule_CheckExact(shared.ptr())) return ViewOfCapsule(shared, is_written);
  if (PyTuple_CheckExact(shared.ptr())) {
    const Tensor bits = ViewOfCapsule(shared[0], is_written);
    return {bits.data(), bits.shape(), DataType::kBFloat16, bits.device(), bits.strides()};
  }
  const ExchangeApi* const exchange = ArrayTypeOf(shared).exchange;
  if (exchange == nullptr) throw Error("has no exchange functions of DLPack 1");
  return ViewThrough(*exchange, shared);
}

}  // namespace

Library::Library(nb::handle adapter)
    : adapter(adapter.inc_ref()),
      dtypes(Keep(adapter, "dtypes")),
      read(Keep(adapter, "read")),
      write(Keep(adapter, "write")),
      note_write(Keep(adapter, "note_write")),
      empty_on_host(Keep(adapter, "empty_on_host")),
      empty_on_gpu(Keep(adapter, "empty_on_gpu")),
      stream(Keep(adapter, "stream")),
      name_results(Keep(adapter, "name_results")),
      usual_state(Keep(adapter, "usual_state")),
      is_neg(Keep(adapter, "is_neg")),
      data_ptr(Keep(adapter, "data_ptr")),
      storage_offset(Keep(adapter, "storage_offset")),
      requires_grad(Keep(adapter, "requires_grad")),
      is_grad_enabled(Keep(adapter, "is_grad_enabled")),
      intercepts(Keep(adapter, "intercepts")),
      counts_bytes(nb::cast<bool>(adapter.attr("counts_bytes"))),
      is_guest(nb::cast<bool>(adapter.attr("is_guest"))),
      is_immutable(nb::cast<bool>(adapter.attr("is_immutable"))) {}

nb::object Library::Empty(const Tensor& layout, nb::object& arguments) const {
  const Device device = layout.device();
  if (is_immutable) return OwnedArray({layout.shape(), layout.dtype()}, device);

  if (!arguments) {
    const nb::object shape = TupleOf(layout.shape());
    const nb::object steps = TupleOf(
        layout.strides(), counts_bytes ? static_cast<Tensor::Stride>(layout.element_size()) : 1);
    const nb::handle dtype = PyTuple_GetItem(dtypes.ptr(), static_cast<Py_ssize_t>(layout.dtype()));
    arguments = device.IsHost() ? nb::make_tuple(shape, steps, dtype)
                                : nb::make_tuple(shape, steps, dtype, device.index());
  }
  const nb::handle empty = device.IsHost() ? empty_on_host : empty_on_gpu;
  return Checked(PyObject_Call(empty.ptr(), arguments.ptr(), nullptr));
}

void* Library::Stream(Device device) const {
  return reinterpret_cast<void*>(nb::cast<std::uintptr_t>(stream(device.index())));
}

Library::Mode Library::CurrentMode() const {
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(usual_state.ptr()); ++i) {
    PyObject* const pair = PyList_GET_ITEM(usual_state.ptr(), i);
    if (CallDirectly(PyTuple_GET_ITEM(pair, 0)).is(PyTuple_GET_ITEM(pair, 1))) continue;
    const nb::object mode = adapter.attr("enter")();
    return {static_cast<DataType>(nb::cast<int>(mode[0])), nb::cast<bool>(mode[1])};
  }
  return {};
}

const Library& AnyLibrary() {
  static nb::handle any_library;
  return LibraryOf(Helper(any_library, "ANY_LIBRARY"));
}

ArrayType ArrayTypeOf(nb::handle object) {
  // A program has a handful, and searching them is quicker than hashing. One that keeps making
  // subclasses starts the list afresh now and then, which lets those be freed.
  constexpr std::size_t kMaxTypes = 32;
  static auto& types = *new std::vector<std::pair<nb::object, ArrayType>>;
  const nb::handle type = object.type();
  for (const auto& [known, found] : types) {
    if (known.is(type)) return found;
  }
  static nb::handle library_of;
  const nb::object adapter = Helper(library_of, "library_of")(type);
  const Library* const library = adapter.is_none() ? nullptr : &LibraryOf(adapter);
  const ArrayType made{library, ExchangeApiOf(type),
                       library != nullptr && nb::len(library->adapter.attr("refusal")(type)) > 0};
  // Freeing a type may run Python code, so that happens only at the end.
  const auto dropped =
      types.size() < kMaxTypes ? std::decay_t<decltype(types)>() : std::exchange(types, {});
  types.emplace_back(nb::borrow(type), made);
  return made;
}

bool TryView(const ArrayType& type, nb::handle array, triops_tensor& view) {
  if (type.exchange->view(array.ptr(), &view) == 0) return true;
  PyErr_Clear();
  return false;
}

bool IsPlain(const Library& library, nb::handle array, const triops_tensor& view, bool may_divert) {
  // Without memory, a tensor's address is just its offset. Most real addresses are far higher.
  const auto address = reinterpret_cast<std::uintptr_t>(view.data) + view.byte_offset;
  if (address >> 40 == 0 &&
      address == nb::cast<std::size_t>(CallDirectly(library.storage_offset, array)) *
                     (view.dtype.bits / 8))
    return false;
  const bool is_float = view.dtype.code == TRIOPS_FLOAT || view.dtype.code == TRIOPS_BFLOAT;
  if (is_float && may_divert && RequiresGrad(library, array) &&
      CallDirectly(library.is_grad_enabled).is(Py_True))
    return false;
  return view.dtype.code == TRIOPS_BOOL || CallDirectly(library.is_neg, array).is(Py_False);
}

Tensor View(nb::handle array, const ArrayType& type, bool is_written, bool may_divert,
            nb::object& keeper) {
  const Library& library = *type.library;
  if (triops_tensor view; type.IsViewedDirectly() && TryView(type, array, view) &&
                          IsPlain(library, array, view, may_divert))
    return core::FromDlpack(view);
  if (may_divert && !library.intercepts.is_none() && library.intercepts(array).is(Py_True))
    throw Diverted();
  if (type.is_refused) throw Error(nb::str(library.adapter.attr("refusal")(array.type())).c_str());
  keeper = CallDirectly(is_written ? library.write : library.read, array);
  return ViewOfShared(keeper, is_written);
}

void* AddressOfNew(const Library& library, nb::handle array, nb::object& keeper) {
  if (!library.data_ptr.is_none())
    return PyLong_AsVoidPtr(CallDirectly(library.data_ptr, array).ptr());
  keeper = library.is_immutable ? array.attr("__dlpack__")() : CallDirectly(library.read, array);
  return PyCapsule_CheckExact(keeper.ptr()) ? AddressInCapsule(keeper)
                                            : ViewOfShared(keeper, false).data();
}

nb::object NumberOf(nb::handle object) {
  if (PyLong_Check(object.ptr()) || PyFloat_Check(object.ptr())) return nb::borrow(object);
  static nb::handle number_of;
  return Helper(number_of, "number_of")(object);
}

nb::object NumberLike(nb::handle object) {
  if (PyLong_Check(object.ptr()) || PyFloat_Check(object.ptr())) return nb::borrow(object);
  static nb::handle number_like;
  return Helper(number_like, "number_like")(object);
}

std::optional<DataType> DtypeOf(nb::handle object) {
  static nb::handle dtype_of;
  const nb::object index = Helper(dtype_of, "dtype_of")(object);
  if (index.is_none()) return std::nullopt;
  return static_cast<DataType>(nb::cast<int>(index));
}

nb::object ModelFor(const char* op, nb::handle dtype, nb::handle device, nb::handle out,
                    bool may_divert) {
  static nb::handle model_for;
  nb::object model = Helper(model_for, "model_for")(op, dtype, device, out, may_divert);
  if (model.is_none()) throw Diverted();
  return model;
}

}  // namespace infini::ops::inline triops_abi::python
