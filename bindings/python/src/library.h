#pragma once

// The array libraries. What differs between them is written in triops/_libraries.py.

#include <nanobind/nanobind.h>

#include <optional>

#include "dlpack.h"
#include "infini/ops/scalar.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::python {

// The members of a `triops._libraries.Library`, looked up once and kept for good.
struct Library {
  explicit Library(nb::handle adapter);

  // A new array like `layout`, which must be row-major if the library `is_immutable`. It sets
  // `arguments`, those of the library's own function, unless an earlier call for that layout has.
  nb::object Empty(const Tensor& layout, nb::object& arguments) const;
  void* Stream(Device device) const;

  // What the library's global and thread-local settings ask of a call.
  struct Mode {
    DataType default_float = DataType::kFloat32;
    bool is_intercepted = false;  // As by a trace, which must see every call.
  };
  Mode CurrentMode() const;

  nb::handle adapter, dtypes, read, write, note_write, empty_on_host, empty_on_gpu, stream,
      name_results, usual_state;
  nb::handle is_neg, data_ptr, storage_offset, requires_grad, is_grad_enabled,
      intercepts;  // Only PyTorch has these; otherwise None.
  bool counts_bytes, is_guest, is_immutable;
};

// That of arrays which have only `__dlpack__`. It also holds all results on a plugin's device.
const Library& AnyLibrary();

// Thrown to hand a call over to PyTorch's dispatcher, as an operator `triops::<name>`, because
// autograd, a transform or a trace must see it. That operator's kernel makes the call again.
struct Diverted {};

struct ArrayType {
  // Whether its arrays can be viewed without the adapter, if they are plain.
  bool IsViewedDirectly() const {
    return library != nullptr && exchange != nullptr && !library->is_neg.is_none() && !is_refused;
  }

  const Library* library;  // Null for a type that is no array.
  const ExchangeApi* exchange;
  bool is_refused;  // The adapter's `refusal` says why.
};

ArrayType ArrayTypeOf(nb::handle object);
inline bool IsArray(nb::handle object) { return ArrayTypeOf(object).library != nullptr; }

// For a type that `IsViewedDirectly`. False if only the adapter knows what to do with the array.
bool TryView(const ArrayType& type, nb::handle array, triops_tensor& view);
// Whether PyTorch's adapter would share this tensor as it is. Asking it takes twice as long.
bool IsPlain(const Library& library, nb::handle array, const triops_tensor& view, bool may_divert);

// A view of an array, which is valid while `keeper` lives. It throws as `ViewOfCapsule` does,
// or with `may_divert` also `Diverted`.
Tensor View(nb::handle array, const ArrayType& type, bool is_written, bool may_divert,
            nb::object& keeper);
// The memory of an array from `Library::Empty`, likewise.
void* AddressOfNew(const Library& library, nb::handle array, nb::object& keeper);

// A bool, an int or a float; of a NumPy scalar or a 0-dim array too. None for anything else, and
// for a number whose value only PyTorch's dispatcher knows, such as a symbolic size.
nb::object NumberOf(nb::handle object);
// A number of the same kind, for those too. It waits for no device.
nb::object NumberLike(nb::handle object);

inline bool IsList(nb::handle value) {
  return PyTuple_Check(value.ptr()) || PyList_Check(value.ptr());
}

// Of any library, or by name.
std::optional<DataType> DtypeOf(nb::handle object);

// An array of the library and on the device that these arguments ask for. Each may be None.
nb::object ModelFor(const char* op, nb::handle dtype, nb::handle device, nb::handle out,
                    bool may_divert);

// Takes over what a function of Python's C API has returned, or throws its error.
inline nb::object Checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

// For the calls that every operator makes: nanobind's own take longer to pass their arguments. A
// built-in function or method without parameters is entered as the C function that it is.
inline nb::object CallDirectly(nb::handle function) {
  PyObject* const callee = function.ptr();
  if (PyCFunction_CheckExact(callee) && PyCFunction_GET_FLAGS(callee) == METH_NOARGS)
    return Checked(PyCFunction_GET_FUNCTION(callee)(PyCFunction_GET_SELF(callee), nullptr));
  return Checked(PyObject_CallNoArgs(callee));
}
inline nb::object CallDirectly(nb::handle function, nb::handle argument) {
  PyObject* const callee = function.ptr();
  if (Py_IS_TYPE(callee, &PyMethodDescr_Type) &&
      PyObject_TypeCheck(argument.ptr(), PyDescr_TYPE(callee))) {
    const PyMethodDef& method = *reinterpret_cast<PyMethodDescrObject*>(callee)->d_method;
    if (method.ml_flags == METH_NOARGS) return Checked(method.ml_meth(argument.ptr(), nullptr));
  }
  return Checked(PyObject_CallOneArg(callee, argument.ptr()));
}

template <class T>
nb::object TupleOf(const InlineVector<T>& values, T scale = 1) {
  nb::object tuple = Checked(PyTuple_New(static_cast<Py_ssize_t>(values.size())));
  for (std::size_t i = 0; i < values.size(); ++i) {
    nb::object item = Checked(PyLong_FromSsize_t(static_cast<Py_ssize_t>(values[i] * scale)));
    PyTuple_SET_ITEM(tuple.ptr(), i, item.release().ptr());
  }
  return tuple;
}

}  // namespace infini::ops::inline triops_abi::python
