// Operators are plain built-in functions, and not nanobind's: their parameters are data, so that
// one more costs next to nothing to compile, and a refusal can name the argument.

#include "functions.h"

#include <new>
#include <string>
#include <vector>

#include "core/runtime/fail.h"
#include "errors.h"
#include "library.h"

namespace infini::ops::inline triops_abi::python {
namespace {

// A built-in function whose `self` is a module prints and pickles as a plain function does. So each
// has a module of its own, whose state points at its `Function`.
PyModuleDef holder{PyModuleDef_HEAD_INIT,
                   "triops",
                   nullptr,
                   sizeof(Function*),
                   nullptr,
                   nullptr,
                   nullptr,
                   nullptr,
                   nullptr};

const Function*& FunctionOf(PyObject* self) {
  return *static_cast<const Function**>(PyModule_GetState(self));
}

nb::object CallThroughPyTorch(const Overload& overload, const Given& given) {
  nb::list positional;
  nb::dict keywords;
  std::size_t i = 0;
  while (i < given.positional) positional.append(nb::handle(given.values[i++]));
  if (given.keywords != nullptr) {
    for (const nb::handle key : nb::handle(given.keywords))
      keywords[key] = nb::handle(given.values[i++]);
  }
  return nb::module_::import_("triops._dispatcher")
      .attr("call")(overload.name.c_str(), *positional, **keywords);
}

nb::object Dispatch(const Function& function, const Given& given) {
  Matched arguments;
  const Overload& overload = function.Match(given, arguments);
  try {
    return Call(overload, arguments, /*may_divert=*/true);
  } catch (const Diverted&) {
    return CallThroughPyTorch(overload, given);
  }
}

PyObject* Enter(PyObject* self, PyObject* const* values, Py_ssize_t positional,
                PyObject* keywords) {
  try {
    try {
      const Given given{values, static_cast<std::size_t>(positional), keywords};
      return Dispatch(*FunctionOf(self), given).release().ptr();
    } catch (const Error&) {
      Translate(std::current_exception());
    }
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

// Python takes `inspect.signature` from the part before "--", and stubs.py reads the rest.
std::string Docstring(const std::string& name, const std::vector<Overload>& overloads) {
  std::string doc = overloads.size() == 1 ? name + overloads[0].Signature(false) + "\n--\n\n" : "";
  for (const Overload& overload : overloads) doc += name + overload.Signature(true) + "\n";
  return doc + "\n" + overloads[0].entry->doc;
}

nb::module_ ModuleNamed(const std::string& name) {
  PyObject* const module = PyImport_AddModule(name.c_str());
  if (module == nullptr) throw nb::python_error();
  return nb::borrow<nb::module_>(module);
}

}  // namespace

const Overload& Function::Match(const Given& given, Matched& arguments) const {
  for (const Overload& overload : overloads) {
    if (overload.Match(given, arguments, nullptr)) return overload;
  }
  std::string message;
  for (const Overload& overload : overloads) {
    std::string why;
    overload.Match(given, arguments, &why);
    message += fmt::format("{}{}{}: {}", message.empty() ? "" : "\n", overload.name,
                           overloads.size() > 1 ? overload.Signature(false) : "", why);
  }
  PyErr_SetString(PyExc_TypeError, message.c_str());
  throw nb::python_error();
}

std::vector<const Function*> PublishFunctions() {
  std::vector<const Function*> functions;
  const nb::module_ operators = ModuleNamed("triops._operators");
  for (const catalogue::Entry& entry : catalogue::Operators()) {
    Function& function = *new Function{OverloadsOf(entry), {}, {}};  // As long as the process.
    const std::string path = entry.name;
    const std::size_t dot = path.find('.');
    const char* const name = entry.name + (dot + 1);
    nb::module_ home = operators;
    std::string package = "triops";
    if (dot != std::string::npos) {
      package = fmt::format("triops.{}", path.substr(0, dot));
      home = ModuleNamed(package);
      operators.attr(path.substr(0, dot).c_str()) = home;
    }
    function.doc = Docstring(name, function.overloads);
    function.method = {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(Enter)),
                       METH_FASTCALL | METH_KEYWORDS, function.doc.c_str()};
    const nb::object self = nb::steal(PyModule_Create(&holder));
    if (!self) throw nb::python_error();
    FunctionOf(self.ptr()) = &function;
    const nb::object callable =
        nb::steal(PyCFunction_NewEx(&function.method, self.ptr(), nb::str(package.c_str()).ptr()));
    if (!callable) throw nb::python_error();
    home.attr(name) = callable;
    functions.push_back(&function);
  }
  return functions;
}

}  // namespace infini::ops::inline triops_abi::python
