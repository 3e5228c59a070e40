// Matches a call's arguments to a signature, by Python's rules and by type.

#include "overload.h"

#include <algorithm>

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
    {"Array", "a PyTorch, NumPy, CuPy, JAX or DLPack array"},
    {"Sequence[Array]", "a list or a tuple of arrays"},
    {"Sequence[Array | None]", "a list or a tuple of arrays and None"},
    {"Array | Number", "an array or a number"},
    {"Array | Sequence[Array]", "an array, or a list or a tuple of them"},
    {"Number", "a number"},
    {"SupportsIndex", "an integer"},
    {"SupportsFloat", "a number"},
    {"bool", "a bool"},
    {"SupportsIndex | Sequence[SupportsIndex]", "an integer, or a list or a tuple of them"},
    {"DType", "the dtype of a bool, an integer or a real number of 16 bits or more"},
    {"str", "a string"},
    {"object", "a device"},
};

bool Is(Kind kind, nb::handle value) {
  const auto is_list_of = [value](Kind item_kind, bool takes_none = false) {
    if (!IsList(value)) return false;
    const nb::object items = Checked(PySequence_Fast(value.ptr(), "expected a list"));
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(items.ptr()); ++i) {
      const nb::object item = nb::borrow(PySequence_Fast_GET_ITEM(items.ptr(), i));
      if (!(takes_none && item.is_none()) && !Is(item_kind, item)) return false;
    }
    return true;
  };
  switch (kind) {
    case Kind::kArray:
      return IsArray(value);
    case Kind::kArrays:
      return is_list_of(Kind::kArray);
    case Kind::kArraysOrNones:
      return is_list_of(Kind::kArray, /*takes_none=*/true);
    case Kind::kArrayOrArrays:
      return IsArray(value) || is_list_of(Kind::kArray);
    case Kind::kArrayOrNumber:
      return IsArray(value) || !NumberLike(value).is_none();
    case Kind::kNumber:
    case Kind::kFloat:
      return !NumberLike(value).is_none();
    case Kind::kInt: {
      const nb::object number = NumberLike(value);
      return PyLong_Check(number.ptr()) && !PyBool_Check(number.ptr());
    }
    case Kind::kBool:
      return PyBool_Check(NumberLike(value).ptr());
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

// What an argument is that is not of its `kind`. Of a list, it names the first wrong item.
std::string Describe(Kind kind, nb::handle value) {
  if (kind == Kind::kDtype) return nb::repr(value).c_str();
  std::string text = nb::inst_name(value).c_str();
  if (!IsList(value) || !Is(kind, nb::list())) return text;
  for (const nb::handle item : value) {
    if (!Is(kind, nb::make_tuple(item)))
      return fmt::format("{} with an item of {}", text, nb::inst_name(item).c_str());
  }
  return text;
}

// PyTorch takes these names of NumPy's too.
std::string Unaliased(const std::string& name) {
  return name == "axis" ? "dim" : name == "keepdims" ? "keepdim" : name;
}

}  // namespace

std::size_t Overload::Find(const char* parameter) const {
  const auto found = std::ranges::find(parameters, parameter, &Parameter::name);
  return found == parameters.end() ? kAbsent : static_cast<std::size_t>(found - parameters.begin());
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
    if (found == parameters.end()) {
      const std::string name = nb::str(key).c_str();
      found = find([&name](const Parameter& p) { return p.name == name; });
      if (found == parameters.end())
        found = find([alias = Unaliased(name)](const Parameter& p) { return p.name == alias; });
    }
    if (found == parameters.end())
      return Refuse(why, "there is no parameter {}", nb::str(key).c_str());
    nb::handle& slot = matched[static_cast<std::size_t>(found - parameters.begin())];
    if (slot) return Refuse(why, "{} is given twice", found->name);
    slot = given.values[given.positional + static_cast<std::size_t>(k)];
  }
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Parameter& parameter = parameters[i];
    const nb::handle value = matched[i];
    if (!value) {
      if (parameter.default_text.empty()) return Refuse(why, "{} is missing", parameter.name);
    } else if (value.is_none() ? !parameter.is_optional : !Is(parameter.kind, value)) {
      if (why == nullptr) return false;
      return Refuse(why, "{} is {}; expected {}", parameter.name, Describe(parameter.kind, value),
                    kWordings[static_cast<int>(parameter.kind)].prose);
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
      item += fmt::format(": {}{}", kWordings[static_cast<int>(parameter.kind)].annotation,
                          parameter.is_optional ? " | None" : "");
    }
    if (!parameter.default_text.empty()) item += (is_typed ? " = " : "=") + parameter.default_text;
  }
  return fmt::format("({}){}", fmt::join(items, ", "), is_typed ? " -> " + returns : "");
}

}  // namespace infini::ops::inline triops_abi::python
