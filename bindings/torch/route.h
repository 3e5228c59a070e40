#pragma once

// Which form of the catalogue serves one of ATen's overloads, and where its arguments are. They are
// matched by name.

#include <ATen/core/function_schema.h>
#include <triops.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "quirks.h"

namespace triops_torch {

inline constexpr int kAbsent = -1;

struct Route {
  const triops_form* form;
  // For each parameter, its position among ATen's arguments. An input that is absent takes its
  // default, and a result that is absent is allocated.
  std::vector<int> sources;
  Quirks quirks;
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
  if (!form.can_infer || form.parameter_count - form.input_count != schema.returns().size())
    return std::nullopt;
  Route route{&form, {}, QuirksOf(form.op)};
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
  // ATen's internal overloads have forms that Python's function lacks.
  for (const bool is_in_pytorch : {true, false}) {
    for (const triops_form* form : std::span(op.forms, op.form_count)) {
      if (form->is_in_pytorch != is_in_pytorch) continue;
      if (auto route = RouteTo(*form, schema)) routes.push_back(*std::move(route));
    }
    if (!routes.empty()) break;
  }
  return routes;
}

}  // namespace triops_torch
