#pragma once

// The machinery between the typed `Make` and `Call` and the code that serves all operators alike.
// Nothing here is for users.

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

#include "infini/ops/config.h"
#include "infini/ops/handle.h"
#include "infini/ops/schema.h"

namespace infini::ops::inline triops_abi {

class OperatorBase;

namespace detail {

inline constexpr std::size_t kMaxParameters = 20;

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

void CheckDtypeOfOut(const char* op, const Tensor& out, std::optional<DataType> dtype);

template <class Form, class... Forms>
constexpr std::size_t IndexOf(FormList<Forms...> /*list*/) {
  std::size_t index = 0;
  static_cast<void>(((std::is_same_v<Form, Forms> || (++index, false)) || ...));
  return index;
}

template <std::size_t kIndex, class... Types>
using TypeAt = std::tuple_element_t<kIndex, std::tuple<Types...>>;

// The parameters of a form: inputs, of which the last may have defaults, and then results.
template <class List>
struct Counts;

template <class... P>
struct Counts<schema::List<P...>> {
  static constexpr std::size_t kAll = sizeof...(P);
  static constexpr std::size_t kInputs = (std::size_t{!P::kTraits.is_result} + ... + 0);
  static constexpr std::size_t kDefaults = [] {
    std::size_t count = 0;
    ((count = P::kTraits.may_be_left_out ? count + 1 : P::kTraits.is_result ? count : 0), ...);
    return count;
  }();
};

// One form of `Key`, with all its arguments given.
template <class Key, class Form, class List = typename Form::Parameters>
struct FormTraits;

template <class Key, class Form, class... P>
struct FormTraits<Key, Form, schema::List<P...>> {
  static constexpr std::size_t kInputs = Counts<schema::List<P...>>::kInputs;

  static std::shared_ptr<const PlanState> Make(const Config& config,
                                               const typename P::Type&... arguments) {
    const void* const pointers[] = {&arguments...};
    return MakePlan(config, {Info(), pointers});
  }

  static void Run(const PlanState& plan, const Handle& handle,
                  const typename P::Type&... arguments) {
    const void* const pointers[] = {&arguments...};
    RunPlan(plan, handle, {Info(), pointers});
  }

  static void Call(const Handle& handle, const Config& config,
                   const typename P::Type&... arguments) {
    const void* const pointers[] = {&arguments...};
    RunCached(handle, config, {Info(), pointers});
  }

  // Calls `next` with the arguments that the operator's class takes.
  template <class Next>
  static void Unpack(const Next& next, Arguments arguments) {
    constexpr auto kDtype = static_cast<std::size_t>(
        std::ranges::find_if(kTraits, &schema::Traits::is_dtype_of_out) - kTraits.begin());
    if constexpr (kDtype < kInputs)
      CheckDtypeOfOut(Schema<Key>::kName, At<kInputs>(arguments), At<kDtype>(arguments));
    Pass(next, arguments, std::make_index_sequence<(std::size_t{!P::kTraits.is_ignored} + ...)>{});
  }

  static const FormInfo& Info() {
    static_assert(sizeof...(P) <= kMaxParameters);
    static_assert(std::ranges::is_sorted(kTraits, {}, &schema::Traits::is_result),
                  "The results must end a form.");
    static constexpr std::array kParameters{P::kParameter...};
    static constexpr FormInfo kInfo{
        Schema<Key>::kName, IndexOf<Form>(typename Schema<Key>::Forms{}), kParameters, &Invoke};
    return kInfo;
  }

 private:
  static constexpr std::array<schema::Traits, sizeof...(P)> kTraits{P::kTraits...};

  template <std::size_t kIndex>
  static const auto& At(Arguments arguments) {
    return *static_cast<const typename TypeAt<kIndex, P...>::Type*>(arguments[kIndex]);
  }

  // The position of the `nth` argument that is not ignored.
  static constexpr std::size_t Passed(std::size_t nth) {
    std::size_t position = 0;
    while (kTraits[position].is_ignored || nth-- > 0) ++position;
    return position;
  }

  template <class Next, std::size_t... kNth>
  static void Pass(const Next& next, Arguments arguments, std::index_sequence<kNth...> /*all*/) {
    if constexpr (Form::kIsShorthand) {
      Schema<Key>::Forward(next, At<Passed(kNth)>(arguments)...);
    } else {
      next(At<Passed(kNth)>(arguments)...);
    }
  }

  static void Invoke(const OperatorBase& op, Arguments arguments) {
    Unpack(static_cast<const Key&>(op), arguments);
  }
};

// Stands for a form in an overload that takes some of its parameters as one struct. A schema names
// that overload `Bundled`, and its `Spread(next, arguments...)` calls `next` with the form's own.
template <class Form>
struct Bundle {
  using Parameters = void;
};

template <class Key, class Form>
struct FormTraits<Key, Bundle<Form>, void> {
  using Flat = FormTraits<Key, Form>;

  static auto Make(const Config& config, const auto&... arguments) {
    return Schema<Key>::Spread([&](const auto&... flat) { return Flat::Make(config, flat...); },
                               arguments...);
  }

  static void Run(const PlanState& plan, const Handle& handle, const auto&... arguments) {
    Schema<Key>::Spread([&](const auto&... flat) { Flat::Run(plan, handle, flat...); },
                        arguments...);
  }

  static void Call(const Handle& handle, const Config& config, const auto&... arguments) {
    Schema<Key>::Spread([&](const auto&... flat) { Flat::Call(handle, config, flat...); },
                        arguments...);
  }
};

// One C++ overload of a form: the `Given` parameters, the `Omitted` ones that follow them and take
// their defaults, and the results. With nothing omitted, all parameters count as given.
template <class Form, class Given, class Omitted, class Results>
struct Overload {};

template <std::size_t kFirst, class... P, std::size_t... kIndex>
schema::List<TypeAt<kFirst + kIndex, P...>...> Slice(schema::List<P...> list,
                                                     std::index_sequence<kIndex...> indices);

template <class Form, std::size_t kFirst, std::size_t kEnd>
using SliceOf =
    decltype(Slice<kFirst>(typename Form::Parameters{}, std::make_index_sequence<kEnd - kFirst>{}));

template <class Form, std::size_t kOmitted, class N = Counts<typename Form::Parameters>>
using Omitting =
    Overload<Form, SliceOf<Form, 0, N::kInputs - kOmitted>,
             SliceOf<Form, N::kInputs - kOmitted, N::kInputs>, SliceOf<Form, N::kInputs, N::kAll>>;

template <class Form, std::size_t... kLess>
schema::List<Overload<Form, typename Form::Parameters, schema::List<>, schema::List<>>,
             Omitting<Form, kLess + 1>...>
OverloadsOfForm(std::index_sequence<kLess...> omissions);

template <class... Forms>
auto OverloadsOfForms(FormList<Forms...> list)
    -> decltype((OverloadsOfForm<Forms>(
                     std::make_index_sequence<Counts<typename Forms::Parameters>::kDefaults>{}) +
                 ...));

template <class Declared>
schema::List<typename Declared::Bundled> BundledOverloads(const Declared* declared);
schema::List<> BundledOverloads(const void* declared);

template <class Key>
using OverloadsOf = decltype(OverloadsOfForms(typename Schema<Key>::Forms{}) +
                             BundledOverloads(static_cast<const Schema<Key>*>(nullptr)));

}  // namespace detail
}  // namespace infini::ops::inline triops_abi
