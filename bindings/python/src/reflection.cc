// Shows the catalogue's forms to Python, with the parameters of their Python functions.
// triops/_core.pyi describes each function here.

#include "reflection.h"

#include <nanobind/stl/string.h>

#include <algorithm>
#include <map>
#include <string>

#include "library.h"

namespace infini::ops::inline triops_abi::python {
namespace {

using catalogue::Form;

// The types of PyTorch's schemas, by `Kind`. An array or a number is one of the two in each form,
// unless the form itself takes both. A device goes by its name, because `torch.jit.trace` cannot
// record one.
constexpr const char* kSchemaTypes[] = {
    "Tensor", "Tensor[]", "Tensor?[]", "Tensor | Scalar", "",    "Scalar", "SymInt",
    "float",  "bool",     "int[]",     "ScalarType",      "str", "str"};

struct NumberedForm {
  const Overload* overload;
  const Form* form;
};

struct Tables {
  std::map<std::string, const Function*> functions;
  std::vector<NumberedForm> forms;
};

// The arguments of a call, from a tuple and a dictionary that outlive it.
class Unpacked {
 public:
  Unpacked(const nb::tuple& positional, const nb::dict& keywords)
      : count_(positional.size()), names_(keywords.keys()) {
    for (const nb::handle value : positional) values_.push_back(value.ptr());
    for (const auto [name, value] : keywords) values_.push_back(value.ptr());
  }

  Given given() const { return {values_.data(), count_, names_.ptr()}; }

 private:
  std::size_t count_;
  nb::tuple names_;
  InlineVector<PyObject*> values_;
};

nb::tuple DescribeParameter(const Overload& overload, const Form& form, std::size_t position) {
  const Overload::Parameter& parameter = overload.parameters[position];
  Kind kind = parameter.kind;
  bool may_be_out = false, is_written = false;
  if (const auto source = std::ranges::find(overload.sources, position);
      source != overload.sources.end()) {
    const catalogue::Parameter& input = form.parameters[source - overload.sources.begin()];
    if (kind == Kind::kArrayOrNumber && !input.takes_number)
      kind = input.type == catalogue::Type::kTensor ? Kind::kArray : Kind::kNumber;
    may_be_out = input.is_model || input.role == schema::Role::kElementwise ||
                 input.role == schema::Role::kElementwiseOrNone;
    is_written = input.role == schema::Role::kInOut;
  }
  return nb::make_tuple(parameter.name, kSchemaTypes[static_cast<int>(kind)], parameter.is_optional,
                        parameter.default_text, position >= overload.positional, may_be_out,
                        is_written);
}

nb::tuple Describe(const Overload& overload, const Form& form) {
  nb::list parameters, results;
  for (std::size_t i = 0; i + 1 < overload.parameters.size(); ++i)
    parameters.append(DescribeParameter(overload, form, i));
  for (const catalogue::Parameter& result : form.results()) {
    results.append(nb::make_tuple(result.condition != nullptr ? result.condition : "",
                                  result.is_complex, result.type == catalogue::Type::kAllocator));
  }
  return nb::make_tuple(overload.result_key, overload.entry->family, parameters, results,
                        overload.returns_columns);
}

nb::tuple Match(const Tables& tables, const std::string& name, const Unpacked& call) {
  Matched arguments;
  const Overload& overload = tables.functions.at(name)->Match(call.given(), arguments);
  const Form& form = PickForm(overload, arguments);
  const auto found = std::ranges::find_if(tables.forms, [&](const NumberedForm& other) {
    return other.overload == &overload && other.form == &form;
  });
  nb::dict given;
  for (std::size_t i = 0; i < overload.parameters.size(); ++i) {
    if (arguments[i]) given[overload.parameters[i].key] = arguments[i];
  }
  return nb::make_tuple(found - tables.forms.begin(), given);
}

nb::list Infer(const NumberedForm& numbered, const nb::dict& given, nb::handle default_float) {
  const Overload& overload = *numbered.overload;
  Matched arguments;
  for (std::size_t i = 0; i < overload.parameters.size(); ++i)
    arguments[i] = PyDict_GetItem(given.ptr(), overload.parameters[i].key.ptr());
  return InferLayouts(overload, *numbered.form, arguments, DtypeOf(default_float).value());
}

}  // namespace

void DefineReflection(nb::module_& core, const std::vector<const Function*>& functions) {
  static Tables tables;
  for (const Function* function : functions) {
    tables.functions[function->overloads[0].name] = function;
    for (const Overload& overload : function->overloads) {
      for (const Form* form : overload.forms) tables.forms.push_back({&overload, form});
    }
  }
  core.def("forms", [] {
    nb::list all;
    for (const auto& [overload, form] : tables.forms) all.append(Describe(*overload, *form));
    return all;
  });
  core.def("match", [](const std::string& name, const nb::tuple& args, const nb::dict& kwargs) {
    return Match(tables, name, {args, kwargs});
  });
  core.def("run", [](const std::string& name, const nb::tuple& args, const nb::dict& kwargs) {
    Matched arguments;
    const Unpacked call(args, kwargs);
    const Overload& overload = tables.functions.at(name)->Match(call.given(), arguments);
    return Call(overload, arguments, /*may_divert=*/false);
  });
  core.def("infer", [](std::size_t form, const nb::dict& given, nb::handle default_float) {
    return Infer(tables.forms.at(form), given, default_float);
  });
}

}  // namespace infini::ops::inline triops_abi::python
