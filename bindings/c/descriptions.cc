// The catalogue as C structs, and the functions that search it.

#include "descriptions.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "arguments.h"
#include "infini/ops/registry.h"
#include "status.h"

namespace infini::ops::inline triops_abi::c {
namespace {

triops_value DescribeDefault(const catalogue::Value& value) {
  if (const auto* const text = std::get_if<std::string_view>(&value))
    return {TRIOPS_TEXT, {.text = text->data()}};  // Defaults are string literals.
  const auto* const number = std::get_if<Scalar>(&value);
  if (number == nullptr) return {TRIOPS_NONE, {}};
  return number->Visit([]<class T>(T x) -> triops_value {
    if constexpr (std::is_same_v<T, bool>) return {TRIOPS_FLAG, {.flag = x}};
    if constexpr (std::is_same_v<T, double>) return {TRIOPS_REAL, {.real = x}};
    return {TRIOPS_INTEGER, {.integer = static_cast<std::int64_t>(x)}};
  });
}

triops_parameter Describe(const catalogue::Parameter& parameter) {
  return {.name = parameter.name,
          .kind = KindOf(parameter.type),
          .default_value =
              parameter.default_value ? DescribeDefault(*parameter.default_value) : triops_value{},
          .is_optional = parameter.is_optional,
          .has_gaps = parameter.type == catalogue::Type::kTensorOrNoneList,
          .is_written = parameter.is_result || parameter.role == schema::Role::kInOut,
          .is_complex = parameter.is_complex,
          .is_ignored = parameter.is_ignored,
          .condition = parameter.condition,
          .takes_number = parameter.takes_number};
}

// Structs, and the list of pointers to them that C gets. Neither moves, as the size is reserved.
template <class T>
struct Table {
  explicit Table(std::size_t size) {
    items.reserve(size);
    pointers.reserve(size);
  }

  void Add(const T& item) { pointers.push_back(&items.emplace_back(item)); }
  const T* const* Last(std::size_t count) const { return pointers.data() + items.size() - count; }

  std::vector<T> items;
  std::vector<const T*> pointers;
};

struct Descriptions {
  explicit Descriptions(std::vector<const catalogue::Form*> all)
      : typed(std::move(all)),
        parameters(typed.size() * TRIOPS_MAX_PARAMETERS),
        forms(typed.size()),
        operators(catalogue::Operators().size()) {
    static_assert(TRIOPS_MAX_PARAMETERS == detail::kMaxParameters);
    for (const catalogue::Entry& entry : catalogue::Operators()) {
      for (const catalogue::Form& form : entry.forms) {
        for (const catalogue::Parameter& each : form.parameters) parameters.Add(Describe(each));
        const std::size_t count = form.parameters.size();
        forms.Add({form.op, parameters.Last(count), count, form.input_count, form.CanInfer(),
                   !form.is_cpp_only});
      }
      const std::size_t count = entry.forms.size();
      operators.Add({entry.name, entry.family, entry.doc, forms.Last(count), count});
    }
  }

  std::vector<const catalogue::Form*> typed;  // One for each of `forms`.
  Table<triops_parameter> parameters;
  Table<triops_form> forms;
  Table<triops_operator> operators;
};

// Never destroyed, so that a call from an `atexit` handler works.
const Descriptions& All() {
  static const auto* const all = [] {
    Registry::Global();  // It loads the plugins whose devices the arguments may name.
    std::vector<const catalogue::Form*> forms;
    for (const catalogue::Entry& entry : catalogue::Operators()) {
      for (const catalogue::Form& form : entry.forms) forms.push_back(&form);
    }
    return new Descriptions(std::move(forms));
  }();
  return *all;
}

const triops_operator& FindOperator(const char* who, const char* name) {
  const catalogue::Entry& entry = catalogue::Find(NotNull(who, "name", name));
  return All().operators.items[static_cast<std::size_t>(&entry - catalogue::Operators().data())];
}

// "(input, diagonal, out)"
std::string NamesOf(const catalogue::Form& form) {
  std::vector<const char*> names(form.parameters.size());
  std::ranges::transform(form.parameters, names.begin(), &catalogue::Parameter::name);
  return fmt::format("({})", fmt::join(names, ", "));
}

}  // namespace

const catalogue::Form& FormOf(std::string_view who, const triops_form* described) {
  const Descriptions& all = All();
  const std::size_t place = (reinterpret_cast<std::uintptr_t>(NotNull(who, "form", described)) -
                             reinterpret_cast<std::uintptr_t>(all.forms.items.data())) /
                            sizeof(triops_form);
  if (place >= all.typed.size() || all.forms.pointers[place] != described)
    core::Fail(who,
               "form is not from the catalogue; expected the pointer that it gave, not a copy");
  return *all.typed[place];
}

extern "C" {

triops_status triops_list_operators(const triops_operator* const** operators, size_t* count) {
  return Guard([&, who = __func__] {
    *NotNull(who, "operators", operators) = All().operators.pointers.data();
    *NotNull(who, "count", count) = All().operators.pointers.size();
  });
}

triops_status triops_find_operator(const char* name, const triops_operator** found) {
  return Guard([&, who = __func__] {
    *NotNull(who, "found", found) = nullptr;
    *found = &FindOperator(who, name);
  });
}

triops_status triops_find_form(const char* name, const triops_value* arguments, size_t count,
                               const triops_form** found) {
  return Guard([&, who = __func__] {
    *NotNull(who, "found", found) = nullptr;
    const triops_operator& op = FindOperator(who, name);
    NotNull(who, "arguments", arguments);
    const auto takes = [&](const triops_form* form) {
      return form->parameter_count == count &&
             std::ranges::equal(FormOf(who, form).parameters, std::span(arguments, count), Takes);
    };
    const std::span forms(op.forms, op.form_count);
    if (const auto first = std::ranges::find_if(forms, takes); first != forms.end()) {
      *found = *first;
      return;
    }
    std::vector<std::string> expected(forms.size());
    std::ranges::transform(catalogue::Find(name).forms, expected.begin(), NamesOf);
    core::Fail(name, "no form takes {} values of these kinds; expected {}", count,
               fmt::join(expected, " or "));
  });
}

}  // extern "C"
}  // namespace infini::ops::inline triops_abi::c
