#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <vector>

#include "overload.h"

namespace infini::ops::inline triops_abi::python {

// An operator's Python function. It is never destroyed.
struct Function {
  // The first overload that takes these arguments. Raises `TypeError` if there is none.
  const Overload& Match(const Given& given, Matched& arguments) const;

  std::vector<Overload> overloads;
  std::string doc;
  PyMethodDef method;
};

// Makes a Python function of each operator in the catalogue, and puts it into
// `triops._operators`, or a module such as `triops.linalg`.
std::vector<const Function*> PublishFunctions();

}  // namespace infini::ops::inline triops_abi::python
