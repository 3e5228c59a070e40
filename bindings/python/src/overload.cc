// Reads the text of a `Def`, and matches a call's arguments to it by Python's rules and by type.

#include "overload.h"

#include <nanobind/eval.h>

#include <algorithm>
#include <string_view>

#include "core/runtime/fail.h"
#include "library.h"

namespace infini::ops::inline triops_abi::python {
namespace {

struct Wording {
  const char* annotation;
  const char* prose;
};

// By `Kind`.
constexpr Wording kWordings[] = {
    {"Array", "a PyTorch, NumPy, CuPy or JAX array"},
    {"Sequence[Array]", "a list or a tuple of arrays"},
    {"Array | Number", "an array or a number"},
    {"Number", "a number"},
    {"SupportsIndex", "an integer"},
    {"SupportsFloat", "a number"},
    {"bool", "a bool"},
    {"SupportsIndex | Sequence[SupportsIndex]", "an integer, or a list or a tuple of them"},
    {"DType", "the dtype of a bool, an integer or a real number of 16 bits or more"},
    {"str", "a string"},
    {"object", "a device"},
};

std::vector<std::string> Split(std::string_view list) {
  std::vector<std::string> items;
  for (std::size_t end; !list.empty(); list.remove_prefix(std::min(end + 2, list.size()))) {
    end = std::min(list.find(", "), list.size());
    items.emplace_back(list.substr(0, end));
  }
  return items;
}

bool Is(Kind kind, nb::handle value) {
  const auto is_list_of = [value](Kind item_kind) {
    if (!IsList(value)) return false;
    for (const nb::handle item : value) {
      if (!Is(item_kind, item)) return false;
    }
    return true;
  };
  switch (kind) {
    case Kind::kTensor:
      return IsArray(value);
    case Kind::kTensors:
      return is_list_of(Kind::kTensor);
    case Kind::kOperand:
      return IsArray(value) || !NumberOf(value).is_none();
    case Kind::kScalar:
    case Kind::kFloat:
      return !NumberOf(value).is_none();
    case Kind::kInt: {
      const nb::object number = NumberOf(value);
      return PyLong_Check(number.ptr()) && !PyBool_Check(number.ptr());
    }
    case Kind::kBool:
      return PyBool_Check(NumberOf(value).ptr());
    case Kind::kDims:
      return is_list_of(Kind::kInt) || Is(Kind::kInt, value);
    case Kind::kDtype:
      return DtypeOf(value).has_value();
    case Kind::kText:
      return PyUnicode_Check(value.ptr());
    case Kind::kDevice:
      return true;
  }
  return false;
}

template <class... Args>
bool Refuse(std::string* why, fmt::format_string<Args...> format, Args&&... args) {
  if (why != nullptr) *why = fmt::format(format, std::forward<Args>(args)...);
  return false;
}

// PyTorch takes these names of NumPy's too.
std::string Unaliased(nb::handle keyword) {
  const std::string name = nb::str(keyword).c_str();
  return name == "axis" ? "dim" : name == "keepdims" ? "keepdim" : name;
}

}  // namespace

Overload::Overload(const std::string& signature, const char* doc, std::span<const Type> types,
                   Body body)
    : name(signature.substr(0, signature.find('('))),
      doc(doc),
      body(body),
      positional(types.size()) {
  const std::size_t arrow = std::min(signature.find(" -> "), signature.size());
  if (arrow < signature.size()) returns = signature.substr(arrow + 4);
  if (returns.front() == '(') fields = Split(returns.substr(1, returns.size() - 2));
  nb::list key;
  key.append(name.c_str());
  for (const std::string& field : fields) key.append(field.c_str());
  result_key = nb::tuple(key).release();

  std::vector<std::string> items =
      Split(signature.substr(name.size() + 1, arrow - name.size() - 2));
  if (const auto star = std::find(items.begin(), items.end(), "*"); star != items.end()) {
    positional = static_cast<std::size_t>(star - items.begin());
    items.erase(star);
  }
  if (items.size() != types.size() || items.size() >= detail::kMaxParameters)
    core::Fail(name, "the binding names {} parameters, and takes {}", items.size(), types.size());
  items.emplace_back("out=None");
  for (const std::string& item : items) {
    const std::size_t equals = std::min(item.find('='), item.size());
    Parameter& parameter = parameters.emplace_back();
    parameter.name = item.substr(0, equals);
    parameter.type = parameters.size() <= types.size()
                         ? types[parameters.size() - 1]
                         : Type{fields.empty() ? Kind::kTensor : Kind::kTensors, true};
    parameter.key = PyUnicode_InternFromString(parameter.name.c_str());
    if (equals == item.size()) continue;
    parameter.default_text = item.substr(equals + 1);
    parameter.default_value =
        nb::eval(nb::str(parameter.default_text.c_str()), nb::dict()).release();
  }
}

bool Overload::Match(const Given& given, Matched& matched, std::string* why) const {
  if (given.positional > positional) {
    return Refuse(why, "got {} arguments by position; expected at most {}", given.positional,
                  positional);
  }
  matched.fill({});
  std::copy_n(given.values, given.positional, matched.begin());
  const Py_ssize_t keywords = given.keywords != nullptr ? PyTuple_Size(given.keywords) : 0;
  for (Py_ssize_t k = 0; k < keywords; ++k) {
    const nb::handle key = PyTuple_GetItem(given.keywords, k);
    const auto find = [&](const auto& is) {
      return std::find_if(parameters.begin(), parameters.end(), is);
    };
    auto found = find([key](const Parameter& p) { return p.key.is(key); });
    if (found == parameters.end())
      found = find([name = Unaliased(key)](const Parameter& p) { return p.name == name; });
    if (found == parameters.end())
      return Refuse(why, "there is no parameter {}", nb::str(key).c_str());
    nb::handle& slot = matched[static_cast<std::size_t>(found - parameters.begin())];
    if (slot) return Refuse(why, "{} is given twice", found->name);
    slot = given.values[given.positional + static_cast<std::size_t>(k)];
  }
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Parameter& parameter = parameters[i];
    nb::handle& value = matched[i];
    if (!value) {
      value = parameter.default_value;
      if (!value) return Refuse(why, "{} is missing", parameter.name);
    } else if (value.is_none() ? !parameter.type.is_optional : !Is(parameter.type.kind, value)) {
      if (why == nullptr) return false;
      const nb::str what =
          parameter.type.kind == Kind::kDtype ? nb::repr(value) : nb::inst_name(value);
      return Refuse(why, "{} is {}; expected {}", parameter.name, what.c_str(),
                    kWordings[static_cast<int>(parameter.type.kind)].prose);
    }
  }
  return true;
}

std::string Overload::Signature(bool is_typed) const {
  std::vector<std::string> items;
  for (const Parameter& parameter : parameters) {
    if (items.size() == positional) items.emplace_back("*");
    std::string& item = items.emplace_back(parameter.name);
    if (is_typed) {
      item += fmt::format(": {}{}", kWordings[static_cast<int>(parameter.type.kind)].annotation,
                          parameter.type.is_optional ? " | None" : "");
    }
    if (parameter.default_value) item += (is_typed ? " = " : "=") + parameter.default_text;
  }
  return fmt::format("({}){}", fmt::join(items, ", "), is_typed ? " -> " + returns : "");
}

}  // namespace infini::ops::inline triops_abi::python
