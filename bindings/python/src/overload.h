#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "binding.h"

namespace infini::ops::inline triops_abi::python {

namespace nb = nanobind;

// The arguments of a call, as Python's vectorcall gives them.
struct Given {
  PyObject* const* values;
  std::size_t positional;
  PyObject* keywords;  // Null, or the names of the remaining values.
};

// One for each parameter. `out` is the last.
using Matched = std::array<nb::handle, detail::kMaxParameters>;

// One `Module::Def`. It is never destroyed, and so owns its Python objects by plain handles.
struct Overload {
  struct Parameter {
    std::string name;
    Type type;
    std::string default_text;  // Empty if it is required.
    nb::handle key;
    nb::handle default_value;
  };

  Overload(const std::string& signature, const char* doc, std::span<const Type> types, Body body);

  // Whether it takes these arguments. If not, the reason goes to `why`, unless that is null.
  bool Match(const Given& given, Matched& matched, std::string* why) const;

  // "(input, dim=0, *, out=None)", or with annotations and the result.
  std::string Signature(bool is_typed) const;

  std::string name;
  const char* doc;
  Body body;
  std::vector<Parameter> parameters;
  std::size_t positional;
  std::string returns = "Array";
  std::vector<std::string> fields;  // Empty for one result.
  nb::handle result_key;            // The name and the fields, as a tuple.
};

}  // namespace infini::ops::inline triops_abi::python
