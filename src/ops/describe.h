#pragma once

// Turns schemas into entries of the catalogue. Each family's validation.cc ends by listing its
// operators:
//
//   std::vector<Entry> catalogue::IndexFamily() { return Describe<Gather, Take>("index"); }

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "infini/ops/catalogue.h"

namespace infini::ops::inline triops_abi::catalogue {

std::vector<Entry> AttentionFamily();
std::vector<Entry> CopyFamily();
std::vector<Entry> CreateFamily();
std::vector<Entry> ElementwiseFamily();
std::vector<Entry> IndexFamily();
std::vector<Entry> LinalgFamily();
std::vector<Entry> MaskFamily();
std::vector<Entry> MatmulFamily();
std::vector<Entry> MoeFamily();
std::vector<Entry> NormalizeFamily();
std::vector<Entry> RaggedFamily();
std::vector<Entry> RandomFamily();
std::vector<Entry> ReduceFamily();
std::vector<Entry> SamplingFamily();
std::vector<Entry> ScanFamily();
std::vector<Entry> ScatterFamily();
std::vector<Entry> SearchFamily();
std::vector<Entry> SelectFamily();
std::vector<Entry> SetsFamily();
std::vector<Entry> SortFamily();
std::vector<Entry> SubscriptFamily();

// Gives each result of `arguments` its spec, with the strides and the device that the form asks
// for. Results beyond the specs are counts: 0-dim and int64.
void LayOutResults(const Form& form, std::span<const TensorSpec> specs, std::span<Value> arguments);

namespace describing {

// The plain type that a parameter's C++ type holds, and whether that may be absent.
template <class T>
struct Unwrap {
  using Plain = T;
  static constexpr bool kIsOptional = std::is_same_v<T, Dims>;
};
template <class T>
struct Unwrap<schema::Exactly<T>> : Unwrap<T> {};
template <class T, bool kMayBeAbsent>
struct Unwrap<schema::Held<T, kMayBeAbsent>> : Unwrap<T> {
  static constexpr bool kIsOptional = kMayBeAbsent;
};
template <class T>
  requires requires(const T& optional) { optional.has_value(); }
struct Unwrap<T> : Unwrap<typename T::value_type> {
  static constexpr bool kIsOptional = true;
};

// A parameter that takes a tensor or a number, such as `PerRow`.
template <class T>
concept TensorOrNumber = std::is_constructible_v<T, Tensor> && std::is_constructible_v<T, Scalar>;
template <TensorOrNumber T>
struct Unwrap<T> : Unwrap<Tensor> {};

// In the order of `Type`.
using PlainTypes =
    FormList<Tensor, std::vector<Tensor>, std::vector<std::optional<Tensor>>, Scalar, std::int64_t,
             double, bool, Dims, DataType, std::string_view, Allocator>;

template <class Plain>
decltype(auto) Get(const Value& value) {
  if constexpr (std::is_arithmetic_v<Plain>) {
    return std::get_if<Scalar>(&value)->Visit([](auto x) { return static_cast<Plain>(x); });
  } else {
    return *std::get_if<Plain>(&value);
  }
}

// The argument for a parameter of type `T`, from a value that it accepts. Tensors are not copied.
template <class T, bool kEmptyMeansNone>
decltype(auto) As(const Value& value) {
  using Plain = typename Unwrap<T>::Plain;
  if constexpr (std::is_same_v<T, Dims>) {
    if (value.index() == 0) return Dims();
    return kEmptyMeansNone && Get<Dims>(value).empty() ? Dims::None() : Dims(Get<Dims>(value));
  } else if constexpr (Unwrap<T>::kIsOptional) {
    return T(value.index() == 0 ? std::nullopt : std::optional<Plain>(Get<Plain>(value)));
  } else if constexpr (TensorOrNumber<T>) {
    return std::holds_alternative<Tensor>(value) ? T(Get<Tensor>(value)) : T(Get<Scalar>(value));
  } else if constexpr (std::is_same_v<T, Plain>) {
    return Get<T>(value);
  } else {
    return T(Get<Plain>(value));
  }
}

template <class P>
decltype(auto) ArgumentFor(const Value& value) {
  return As<typename P::Type, P::kTraits.empty_means_none>(value);
}

template <class P>
Parameter DescribeParameter() {
  using Held = Unwrap<typename P::Type>;
  Parameter parameter{P::kParameter,
                      P::kTraits,
                      static_cast<Type>(detail::IndexOf<typename Held::Plain>(PlainTypes{})),
                      Held::kIsOptional,
                      std::nullopt,
                      TensorOrNumber<typename P::Type>};
  if constexpr (P::kHasDefault) {
    if constexpr (std::is_null_pointer_v<decltype(P::kDefault)>) {
      parameter.default_value.emplace();
    } else if constexpr (std::is_arithmetic_v<decltype(P::kDefault)>) {
      parameter.default_value.emplace(Scalar(P::kDefault));
    } else {
      parameter.default_value.emplace(std::string_view(P::kDefault));
    }
  }
  return parameter;
}

inline std::span<const TensorSpec> Specs(const TensorSpec& spec) { return {&spec, 1}; }
inline std::span<const TensorSpec> Specs(std::span<const TensorSpec> specs) { return specs; }

// A form as constants, which is quicker to compile than code that builds it.
struct FormData {
  std::span<Parameter (*const)()> parameters;
  bool is_cpp_only;
  decltype(Form::infer) infer;
  decltype(Form::visit) visit;
};

template <class Key, class Declared, class All = typename Declared::Parameters,
          class Inputs = detail::SliceOf<Declared, 0, detail::Counts<All>::kInputs>,
          class Positions = std::make_index_sequence<detail::Counts<All>::kAll>,
          class InputPositions = std::make_index_sequence<detail::Counts<All>::kInputs>>
struct Erased;

template <class Key, class Declared, class... P, class... Inputs, std::size_t... kAll,
          std::size_t... kInput>
struct Erased<Key, Declared, schema::List<P...>, schema::List<Inputs...>,
              std::index_sequence<kAll...>, std::index_sequence<kInput...>> {
  static void Pass(const Form::Use& use, const typename P::Type&... arguments) {
    const void* const pointers[] = {&arguments...};
    use({detail::FormTraits<Key, Declared>::Info(), pointers});
  }

  static void Visit(const Value* arguments, const Form::Use& use) {
    Pass(use, ArgumentFor<P>(arguments[kAll])...);
  }

  static void Infer(const Form& form, std::span<Value> arguments) {
    LayOutResults(form, Specs(Key::InferOutput(ArgumentFor<Inputs>(arguments[kInput])...)),
                  arguments);
  }

  // Every form needs an `InferOutput`, except one that is only for C++ and has no input tensor.
  static constexpr decltype(Form::infer) Inference() {
    if constexpr (!Declared::kIsCppOnly || (std::is_same_v<typename Inputs::Type, Tensor> || ...)) {
      return Infer;
    } else {
      return nullptr;
    }
  }

  static constexpr Parameter (*kParameters[])() = {DescribeParameter<P>...};
  static constexpr FormData kData{kParameters, Declared::kIsCppOnly, Inference(), Visit};
};

struct EntryData {
  const char* name;
  const char* doc;
  bool raises;
  std::span<const FormData> forms;
};

template <class Key, class Forms = typename Schema<Key>::Forms>
struct ErasedEntry;

template <class Key, class... Forms>
struct ErasedEntry<Key, FormList<Forms...>> {
  static constexpr FormData kForms[] = {Erased<Key, Forms>::kData...};
  static constexpr bool kRaises = requires { requires Schema<Key>::kRaises; };
  static constexpr EntryData kData{Key::kName, Schema<Key>::kDoc, kRaises, kForms};
};

std::vector<Entry> Build(const char* family, std::span<const EntryData> entries);

}  // namespace describing

template <class... Keys>
std::vector<Entry> Describe(const char* family) {
  static constexpr describing::EntryData kEntries[] = {describing::ErasedEntry<Keys>::kData...};
  return describing::Build(family, kEntries);
}

}  // namespace infini::ops::inline triops_abi::catalogue
