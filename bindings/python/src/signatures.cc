// Python's signatures, from the catalogue. All that is particular to one operator is in
// `kPyTorchNames`, `AddOwnParameters` and `WhereOfCondition`.

#include <algorithm>
#include <cstring>
#include <numeric>
#include <string_view>
#include <utility>

#include "core/runtime/fail.h"
#include "overload.h"

namespace infini::ops::inline triops_abi::python {
namespace {

using catalogue::Form;
using catalogue::Type;

// Where PyTorch's name is not that of C++, which follows InfiniOps.
struct Renaming {
  std::string_view op, from;
  const char* to;
};
constexpr Renaming kPyTorchNames[] = {
    {"linalg.eigh", "eigvals", "eigenvalues"}, {"linalg.eigh", "eigvecs", "eigenvectors"},
    {"linalg.vector_norm", "input", "x"},      {"max", "max", "values"},
    {"max", "max_indices", "indices"},         {"min", "min", "values"},
    {"min", "min_indices", "indices"},         {"sort_key_value", "out_keys", "keys"},
    {"sort_key_value", "out_values", "values"}};

const char* NameOf(const Form& form, const catalogue::Parameter& parameter) {
  for (const auto& [op, from, to] : kPyTorchNames) {
    if (op == form.op && from == parameter.name) return to;
  }
  return parameter.name;
}

Kind KindOf(Type type) {
  constexpr Kind kByType[] = {Kind::kArray, Kind::kArrays, Kind::kArraysOrNones, Kind::kNumber,
                              Kind::kInt,   Kind::kFloat,  Kind::kBool,          Kind::kDims,
                              Kind::kDtype, Kind::kText};
  return kByType[static_cast<int>(type)];
}

std::string LiteralOf(const catalogue::Value& value) {
  if (const auto* const text = std::get_if<std::string_view>(&value))
    return fmt::format("'{}'", *text);
  const auto* const number = std::get_if<Scalar>(&value);
  if (number == nullptr) return "None";
  return number->Visit([](auto x) { return std::string(nb::repr(nb::cast(x)).c_str()); });
}

bool HasTensors(const catalogue::Parameter& parameter) {
  return parameter.type <= Type::kTensorOrNoneList;
}

// Whether one signature serves both, with "an array or a number" where they differ. Optional ones
// stay apart, as the bounds of `clamp` must be of one kind.
bool DifferOnlyInNumbers(const Form& a, const Form& b) {
  return std::ranges::equal(a.parameters, b.parameters, [](const auto& x, const auto& y) {
    const auto is_operand = [](const catalogue::Parameter& p) {
      return !p.is_optional && (p.type == Type::kTensor || p.type == Type::kNumber);
    };
    return std::strcmp(x.name, y.name) == 0 &&
           (x.type == y.type || (is_operand(x) && is_operand(y)));
  });
}

// The inputs of the forms, in PyTorch's order.
void AddInputs(Overload& overload) {
  const Form& form = *overload.forms[0];
  std::vector<std::size_t> order(form.input_count);
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t i = 0; i < order.size(); ++i) {
    if (const int position = form.parameters[i].position; position >= 0)
      std::rotate(&order[position], &order[i], &order[i] + 1);
  }
  overload.sources.resize(order.size());
  for (const std::size_t i : order) {
    const catalogue::Parameter& input = form.parameters[i];
    const auto differs = [&](const Form* other) { return other->parameters[i].type != input.type; };
    overload.sources[i] = overload.parameters.size();
    overload.positional += input.is_keyword_only ? 0 : 1;
    overload.parameters.push_back(
        {NameOf(form, input),
         input.takes_number || std::ranges::any_of(overload.forms, differs) ? Kind::kArrayOrNumber
                                                                            : KindOf(input.type),
         input.is_optional, input.default_value ? LiteralOf(*input.default_value) : ""});
  }
}

void AddOwnParameters(Overload& overload) {
  const auto add = [&](const char* name, Kind kind, std::string_view literal) {
    overload.parameters.push_back({name, kind, literal == "None", std::string(literal)});
    return overload.parameters.size() - 1;
  };
  overload.non_blocking = overload.Find("non_blocking");
  // With no array to follow, these pick the library and the device. They come after `dtype`.
  if (std::ranges::none_of(overload.forms[0]->inputs(), HasTensors)) {
    add("device", Kind::kDevice, "None");
    overload.like = add("like", Kind::kArray, "None");
  }
  if (overload.entry->family == std::string_view("linalg"))
    overload.check_errors = add("check_errors", Kind::kBool, "True");
  if (overload.name == "nonzero") {
    overload.as_tuple = add("as_tuple", Kind::kBool, "False");
    overload.returns = "Any";
  }
}

void AddResults(Overload& overload) {
  const Form& form = *overload.forms[0];
  Kind kind = Kind::kArray;
  if (form.results().empty()) {
    overload.returns = "None";
  } else if (std::ranges::any_of(form.results(), &catalogue::Parameter::condition)) {
    overload.returns = "Any";
    kind = Kind::kArrayOrArrays;
  } else if (form.results().size() > 1) {
    for (const auto& result : form.results()) overload.fields.emplace_back(NameOf(form, result));
    overload.returns = fmt::format("({})", fmt::join(overload.fields, ", "));
    kind = Kind::kArrays;
  }
  overload.parameters.push_back({"out", kind, true, "None"});
  nb::list key;
  key.append(overload.name.c_str());
  for (const std::string& field : overload.fields) key.append(field.c_str());
  overload.result_key = nb::tuple(key).release();
}

// `where(condition)` is `nonzero(condition, as_tuple=True)`.
Overload WhereOfCondition() {
  Overload overload = OverloadsOf(catalogue::Find("nonzero"))[0];
  overload.name = "where";
  overload.parameters[0].name = "condition";
  overload.parameters.erase(overload.parameters.begin() + 1);
  overload.as_tuple = Overload::kAbsent;
  overload.returns_columns = true;
  overload.returns = "tuple[Array, ...]";
  return overload;
}

}  // namespace

std::vector<Overload> OverloadsOf(const catalogue::Entry& entry) {
  std::vector<Overload> overloads;
  for (const Form& form : entry.forms) {
    if (form.is_cpp_only) continue;
    const auto same = std::ranges::find_if(overloads, [&](const Overload& other) {
      return DifferOnlyInNumbers(*other.forms[0], form);
    });
    Overload& overload = same != overloads.end() ? *same : overloads.emplace_back();
    overload.forms.push_back(&form);
  }
  for (Overload& overload : overloads) {
    overload.name = entry.name;
    overload.entry = &entry;
    std::ranges::stable_sort(overload.forms, std::greater(), [](const Form* form) {
      return std::ranges::count_if(form->inputs(), HasTensors);
    });
    AddInputs(overload);
    AddOwnParameters(overload);
    AddResults(overload);
  }
  if (entry.name == std::string_view("where")) overloads.push_back(WhereOfCondition());
  for (Overload& overload : overloads) {
    for (Overload::Parameter& parameter : overload.parameters)
      parameter.key = PyUnicode_InternFromString(parameter.name.c_str());
  }
  return overloads;
}

}  // namespace infini::ops::inline triops_abi::python
