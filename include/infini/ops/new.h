#pragma once

// Calls that allocate their results, for every operator:
//
//   const OwnedTensor sums = New<Sum>(x, {0, 1});
//   const auto [values, indices] = New<Topk>(stream, x, 5);
//   const Tensor later = New<Exp>(program, x);
//
// Like `Call`, they are plain overloads that come from the schema, so `{0, 1}` is an argument.

#include <array>
#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "infini/ops/catalogue.h"
#include "infini/ops/owned_tensor.h"
#include "infini/ops/program.h"

namespace infini::ops::inline triops_abi {

// Where `New` runs a call. Only an operator with no input tensor needs to be told the device.
struct Queue {
  Queue(Device device) : device(device) {}
  Queue(const Stream& stream) : device(stream.device()), handle(stream.handle()) {}
  Queue(const Handle& handle, std::optional<Device> device = {}) : device(device), handle(handle) {}

  std::optional<Device> device;
  Handle handle;
};

namespace detail {

// Replaces the results among `arguments` by new tensors, and makes the call.
std::vector<OwnedTensor> CallNew(const Queue& queue, const catalogue::Form& form,
                                 std::vector<catalogue::Value> arguments);

template <class T>
catalogue::Value ToValue(const T& argument) {
  if constexpr (requires { argument.has_value(); }) {
    return argument.has_value() ? ToValue(*argument) : catalogue::Value();
  } else if constexpr (requires { argument.number(); }) {
    return argument.number() ? ToValue(*argument.number()) : ToValue(argument.tensor());
  } else if constexpr (std::is_same_v<T, Dims>) {
    return argument.MeansAll() ? catalogue::Value() : argument;
  } else {
    using Held = std::conditional_t<std::is_arithmetic_v<T>, Scalar, T>;
    return catalogue::Value(std::in_place_type<Held>, argument);
  }
}
template <class T>
catalogue::Value ToValue(const schema::Exactly<T>& argument) {
  return Scalar(static_cast<T>(argument));
}
template <class T, bool kMayBeAbsent>
catalogue::Value ToValue(const schema::Held<T, kMayBeAbsent>& argument) {
  const std::conditional_t<kMayBeAbsent, std::optional<T>, T> plain = argument;
  return ToValue(plain);
}

// A form's entry in the catalogue, and its arguments as the catalogue takes them.
template <class Key, class Form>
struct Catalogued {
  static const catalogue::Form& Entry() {
    static const catalogue::Form& form =
        catalogue::Find(Schema<Key>::kName).forms[IndexOf<Form>(typename Schema<Key>::Forms{})];
    return form;
  }

  static std::vector<catalogue::Value> Values(const auto&... arguments) {
    return {ToValue(arguments)...};
  }
};

template <class Key, class Form>
struct Catalogued<Key, Bundle<Form>> : Catalogued<Key, Form> {
  static std::vector<catalogue::Value> Values(const auto&... arguments) {
    return Schema<Key>::Spread(
        [](const auto&... flat) { return Catalogued<Key, Form>::Values(flat...); }, arguments...);
  }
};

// One result by itself, and several as an array.
template <std::size_t kCount, class T>
auto Unlist(std::vector<T> results) {
  if constexpr (kCount == 1) {
    return std::move(results[0]);
  } else {
    return [&]<std::size_t... kIndex>(std::index_sequence<kIndex...> /*all*/) {
      return std::array<T, kCount>{std::move(results[kIndex])...};
    }(std::make_index_sequence<kCount>{});
  }
}

template <class Key, class Overload>
struct NewCall;

template <class Key, class Form, class... Given, class... Omitted, class... Results>
struct NewCall<Key, Overload<Form, schema::List<Given...>, schema::List<Omitted...>,
                             schema::List<Results...>>> {
  [[nodiscard]] auto operator()(const Queue& queue, const typename Given::Type&... given) const {
    return Unlist<sizeof...(Results)>(
        CallNew(queue, Catalogued<Key, Form>::Entry(), ValuesOf(given...)));
  }

  [[nodiscard]] auto operator()(const typename Given::Type&... given) const {
    return (*this)(Queue(Handle()), given...);
  }

  [[nodiscard]] auto operator()(Program& program, const typename Given::Type&... given) const {
    static_assert((std::is_same_v<typename Results::Type, Tensor> && ...),
                  "The size of this result depends on the data. Append the form with a count.");
    return Unlist<sizeof...(Results)>(
        program.AppendNew(Catalogued<Key, Form>::Entry(), ValuesOf(given...)));
  }

 private:
  static std::vector<catalogue::Value> ValuesOf(const typename Given::Type&... given) {
    const Tensor unknown = OwnedTensor();
    return Catalogued<Key, Form>::Values(given..., Omitted::Value()...,
                                         (static_cast<void>(Results()), unknown)...);
  }
};

template <class Key, class Overload>
struct AppendCall;

template <class Key, class Form, class... Given, class... Omitted, class... Results>
struct AppendCall<Key, Overload<Form, schema::List<Given...>, schema::List<Omitted...>,
                                schema::List<Results...>>> {
  void operator()(Program& program, const typename Given::Type&... given,
                  const typename Results::Type&... results) const {
    program.Append(Catalogued<Key, Form>::Entry(),
                   Catalogued<Key, Form>::Values(given..., Omitted::Value()..., results...));
  }
};

template <class Form, class N = Counts<typename Form::Parameters>>
using ResultsOf = SliceOf<Form, N::kInputs, N::kAll>;

// `New` has the forms that the front ends have. It has a form that is only for C++ too if that
// returns the same results, since otherwise the inputs alone could not tell the two apart.
template <class Form, class... Forms, class... P>
constexpr bool IsNewForm(FormList<Forms...> /*all*/, schema::List<P...> /*parameters*/) {
  if (!Form::kIsCppOnly) return (P::kTraits.is_result || ...);
  return ((!P::kTraits.is_result && std::is_same_v<typename P::Type, Tensor>) || ...) &&
         ((!Forms::kIsCppOnly && std::is_same_v<ResultsOf<Form>, ResultsOf<Forms>>) || ...);
}

template <class Form, std::size_t... kOmitted>
schema::List<Omitting<Form, kOmitted>...> Omissions(std::index_sequence<kOmitted...> counts);

template <class Form, class Forms, class Parameters = typename Form::Parameters>
using NewOverloadsOfForm = decltype(Omissions<Form>(
    std::make_index_sequence<
        IsNewForm<Form>(Forms{}, Parameters{}) ? Counts<Parameters>::kDefaults + 1 : 0>{}));

template <class Key, class... Forms>
auto NewOverloads(FormList<Forms...> list)
    -> decltype((NewOverloadsOfForm<Forms, FormList<Forms...>>{} + ... +
                 BundledOverloads(static_cast<const Schema<Key>*>(nullptr))));

template <template <class, class> class Call, class Key, class Overloads>
struct OverloadSet;

template <template <class, class> class Call, class Key, class... Overloads>
struct OverloadSet<Call, Key, schema::List<Overloads...>> : Call<Key, Overloads>... {
  using Call<Key, Overloads>::operator()...;
};

}  // namespace detail

// Takes the arguments of `Key::Call` without the outputs, and returns those: one tensor, or a
// `std::array` of them. They have the shapes, dtypes and strides that Python's functions give.
//
//   New<Key>([queue,] inputs...)   makes the call, and returns `OwnedTensor`s
//   New<Key>(program, inputs...)   appends the call, and returns `Tensor`s that the program owns
template <class Key>
inline constexpr detail::OverloadSet<
    detail::NewCall, Key, decltype(detail::NewOverloads<Key>(typename Schema<Key>::Forms{}))>
    New{};

// `Append<Key>(program, arguments...)` appends what `Key::Call(arguments...)` would do.
template <class Key>
inline constexpr detail::OverloadSet<detail::AppendCall, Key, detail::OverloadsOf<Key>> Append{};

}  // namespace infini::ops::inline triops_abi
