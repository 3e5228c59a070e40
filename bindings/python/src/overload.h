#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "infini/ops/catalogue.h"

namespace infini::ops::inline triops_abi::python {

namespace nb = nanobind;

// The arguments of a call, as Python's vectorcall gives them.
struct Given {
  PyObject* const* values;
  std::size_t positional;
  PyObject* keywords;  // Null, or the names of the remaining values.
};

// One for each parameter, and null for one that was not given. `out` is the last.
using Matched = std::array<nb::handle, detail::kMaxParameters>;

// What a parameter takes.
enum class Kind {
  kArray,
  kArrays,
  kArraysOrNones,
  kArrayOrNumber,
  kArrayOrArrays,
  kNumber,
  kInt,
  kFloat,
  kBool,
  kDims,
  kDtype,
  kText,
  kDevice
};

// One Python signature. It is never destroyed, and so owns its Python objects by plain handles.
struct Overload {
  static constexpr std::size_t kAbsent = ~std::size_t{0};

  struct Parameter {
    std::string name;
    Kind kind;
    bool is_optional = false;
    std::string default_text{};  // Empty if it is required.
    nb::handle key{};
  };

  // Whether it takes these arguments. If not, the reason goes to `why`, unless that is null.
  bool Match(const Given& given, Matched& matched, std::string* why) const;

  // "(input, dim=0, *, out=None)", or with annotations and the result.
  std::string Signature(bool is_typed) const;

  // The position of a parameter, or `kAbsent`.
  std::size_t Find(const char* parameter) const;

  std::string name;
  const catalogue::Entry* entry;
  // They differ only in which inputs are tensors and which are numbers. Tensors come first.
  std::vector<const catalogue::Form*> forms;
  std::vector<std::size_t> sources;  // The parameter for each input of those forms.

  std::vector<Parameter> parameters;
  std::size_t positional = 0;
  std::string returns = "Array";
  std::vector<std::string> fields;  // Of a named tuple of results.
  nb::handle result_key;            // The name and the fields, as a tuple.

  // The positions of the parameters that the binding itself acts on; see signatures.cc.
  std::size_t check_errors = kAbsent, as_tuple = kAbsent, non_blocking = kAbsent, like = kAbsent;
  bool returns_columns = false;
};

// The signatures of one operator.
std::vector<Overload> OverloadsOf(const catalogue::Entry& entry);

// The form that has tensors just where the arrays are.
const catalogue::Form& PickForm(const Overload& overload, const Matched& arguments);

// Converts the arguments, allocates the results and runs the operator. With `may_divert` it may
// throw `Diverted` instead, and has then written to no argument.
nb::object Call(const Overload& overload, const Matched& arguments, bool may_divert);

// The layouts of the results, given a layout for each array. That is a tuple of the shape, the
// strides, the dtype's name, and a number for its device, which is -1 for the host.
nb::list InferLayouts(const Overload& overload, const catalogue::Form& form,
                      const Matched& arguments, DataType default_float);

}  // namespace infini::ops::inline triops_abi::python
