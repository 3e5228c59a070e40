#pragma once

#include <nanobind/nanobind.h>

#include <exception>

#include "infini/ops/error.h"

namespace infini::ops::inline triops_abi::python {

namespace nb = nanobind;

// A class of triops/_errors.py.
inline nb::object ErrorType(const char* name = "Error") {
  return nb::module_::import_("triops._errors").attr(name);
}

// Sets Python's error for one of ours, and throws any other again.
inline void Translate(const std::exception_ptr& thrown, void* /*payload*/ = nullptr) {
  const auto raise = [](const char* type, const Error& error) {
    const nb::object raised = ErrorType(type)(nb::steal(PyUnicode_FromFormat("%s", error.what())));
    if (error.is_deferred()) raised.attr("is_deferred") = true;
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const IndexError& error) {
    raise("IndexError", error);
  } catch (const LinAlgError& error) {
    raise("LinAlgError", error);
  } catch (const UnsupportedError& error) {
    raise("UnsupportedError", error);
  } catch (const Error& error) {
    raise("Error", error);
  }
}

}  // namespace infini::ops::inline triops_abi::python
