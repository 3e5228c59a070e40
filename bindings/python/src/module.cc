// The extension `triops._core`. triops/_core.pyi has its types.

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstdlib>
#include <exception>
#include <vector>

#include "core/dispatch/used_devices.h"
#include "core/runtime/fault.h"
#include "core/runtime/shared_library.h"
#include "errors.h"
#include "frame.h"
#include "functions.h"
#include "infini/ops/dlpack.h"
#include "infini/ops/plugin.h"
#include "infini/ops/registry.h"
#include "infini/ops/stream.h"
#include "reflection.h"

namespace infini::ops::inline triops_abi::python {
namespace {

nb::list DescribeBackends() {
  nb::list all;
  for (const BackendInfo& backend : Backends())
    all.append(nb::make_tuple(backend.name, backend.devices, backend.operators));
  return all;
}

void SynchronizeUsed() {
  const nb::gil_scoped_release no_gil;
  for (const Device device : core::UsedDevices()) Synchronize(device);
}

// It runs once the interpreter has ended, so the program has closed its files.
void FailIfUncollected() {
  try {
    for (const Device device : core::UsedDevices()) Synchronize(device);
  } catch (const Error& error) {
    if (!error.is_deferred()) return;  // A lost device is no bad data.
    core::PrintUncollected(error);
    std::exit(EXIT_FAILURE);
  }
}

void Define(nb::module_& core) {
  nb::register_exception_translator(Translate);
  Py_AtExit(FailIfUncollected);
  core.attr("__version__") = TRIOPS_VERSION;
  core.def("backends", DescribeBackends);
  core.def("load_backend", [](const nb::bytes& path) { LoadBackend({path.c_str(), path.size()}); });
  core.def("add_library_folder",
           [](const nb::bytes& path) { core::AddLibraryFolder({path.c_str(), path.size()}); });
  core.def("synchronize", SynchronizeUsed);
  core.def("column_of_owned", ColumnOfOwned);
  core.def("owned_as_complex", OwnedAsComplex);
  core.def("set_deterministic",
           [](bool flag) { Settings::Global().config.set_deterministic(flag); });
  core.def("is_deterministic", [] { return Settings::Global().config.deterministic(); });

  DefineReflection(core, PublishFunctions());
}

}  // namespace
}  // namespace infini::ops::inline triops_abi::python

NB_MODULE(_core, core) { infini::ops::python::Define(core); }
