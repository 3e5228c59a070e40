#pragma once

// Which form of the catalogue serves one of ATen's overloads, and where its arguments are. They are
// matched by name, so that no operator needs a line here.

#include <ATen/core/function_schema.h>
#include <triops.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

namespace triops_torch {

inline constexpr int kAbsent = -1;

struct Route {
  const triops_form* form;
  // For each parameter, its position among ATen's arguments. An input that is absent takes its
  // default, and a result that is absent is allocated.
  std::vector<int> sources;
};

inline bool IsWritten(const c10::Argument& argument) {
  return argument.alias_info() != nullptr && argument.alias_info()->isWrite();
}

inline int PositionOf(const c10::FunctionSchema& schema, std::string_view name) {
  const auto& arguments = schema.arguments();
  const auto found = std::ranges::find_if(arguments, [name](const c10::Argument& argument) {
    return !argument.is_out() && argument.name() == name;
  });
  return found == arguments.end() ? kAbsent : static_cast<int>(found - arguments.begin());
}

inline std::optional<Route> RouteTo(const triops_form& form, const c10::FunctionSchema& schema) {
  if (!form.is_in_pytorch || form.parameter_count - form.input_count != schema.returns().size())
    return std::nullopt;
  Route route{&form, {}};
  for (std::size_t i = 0; i < form.input_count; ++i) {
    const triops_parameter& input = *form.parameters[i];
    const std::string_view name = input.name;
    int source = PositionOf(schema, name);
    if (source == kAbsent && name == "input") source = PositionOf(schema, "self");
    if (source == kAbsent && input.default_value.kind == TRIOPS_DEFAULT) return std::nullopt;
    route.sources.push_back(source);
  }
  // The results are `self` in place, or the `out` arguments.
  for (int i = 0; i < static_cast<int>(schema.arguments().size()); ++i) {
    if (IsWritten(schema.arguments()[i])) route.sources.push_back(i);
    if (std::ranges::count(route.sources, i) == 0) return std::nullopt;
  }
  route.sources.resize(form.parameter_count, kAbsent);
  return route;
}

// Several may differ only in which inputs are numbers. A call's arguments then pick one.
inline std::vector<Route> RoutesOf(const triops_operator& op, const c10::FunctionSchema& schema) {
  std::vector<Route> routes;
  for (std::size_t i = 0; i < op.form_count; ++i) {
    if (auto route = RouteTo(*op.forms[i], schema)) routes.push_back(*std::move(route));
  }
  return routes;
}

}  // namespace triops_torch
