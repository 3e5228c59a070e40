#pragma once

// The machinery between the typed `Make` and `Call` and the code that serves all operators alike.
// Nothing here is for users.

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "infini/ops/config.h"
#include "infini/ops/handle.h"
#include "infini/ops/schema.h"

namespace infini::ops::inline triops_abi {

class OperatorBase;

namespace detail {

inline constexpr std::size_t kMaxParameters = 16;

// Points at each argument of a call, in the order of its form.
using Arguments = const void* const*;

struct FormInfo {
  const char* op;
  std::size_t index;  // In the operator's `FormList`.
  std::span<const schema::Parameter> parameters;
  void (*invoke)(const OperatorBase& op, Arguments arguments);
};

struct Invocation {
  const FormInfo& form;
  Arguments arguments;
};

class PlanState;
std::shared_ptr<const PlanState> MakePlan(const Config& config, const Invocation& call);
std::size_t WorkspaceSize(const PlanState& plan);
void RunPlan(const PlanState& plan, const Handle& handle, const Invocation& call);
void RunCached(const Handle& handle, const Config& config, const Invocation& call);

template <class Form, class... Forms>
constexpr std::size_t IndexOf(FormList<Forms...> /*list*/) {
  std::size_t index = 0;
  static_cast<void>(((std::is_same_v<Form, Forms> || (++index, false)) || ...));
  return index;
}

template <class Key, class Form>
struct FormTraits;

template <class Key, template <class...> class Kind, class... P>
struct FormTraits<Key, Kind<P...>> {
  static_assert(sizeof...(P) <= kMaxParameters);
  static_assert(
      [] {
        bool is_past_inputs = false;
        return ((is_past_inputs |= P::kParameter.role == schema::Role::kOutput,
                 is_past_inputs == (P::kParameter.role == schema::Role::kOutput)) &&
                ...);
      }(),
      "The outputs must end a form, or their overlaps would go unchecked.");

  // Calls `next` with the arguments of the canonical form.
  template <class Next>
  static decltype(auto) Unpack(const Next& next, Arguments arguments) {
    return Unpack(next, arguments, std::index_sequence_for<P...>{});
  }

  template <class Next, std::size_t... kI>
  static decltype(auto) Unpack(const Next& next, Arguments arguments,
                               std::index_sequence<kI...> /*positions*/) {
    if constexpr (std::is_same_v<Kind<P...>, Form<P...>>) {
      return next(*static_cast<const typename P::Type*>(arguments[kI])...);
    } else {
      return Schema<Key>::Forward(next, *static_cast<const typename P::Type*>(arguments[kI])...);
    }
  }

  static void Invoke(const OperatorBase& op, Arguments arguments) {
    Unpack(static_cast<const Key&>(op), arguments);
  }

  static const FormInfo& Info() {
    static constexpr std::array kParameters{P::kParameter...};
    static constexpr FormInfo kInfo{Schema<Key>::kName,
                                    IndexOf<Kind<P...>>(typename Schema<Key>::Forms{}), kParameters,
                                    &Invoke};
    return kInfo;
  }
};

}  // namespace detail
}  // namespace infini::ops::inline triops_abi
