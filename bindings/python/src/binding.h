#pragma once

// All that it takes to bind an operator. It includes nothing of Python, and so compiles quickly.
//
//   module.Def("take(input, index)", "The elements of `input` at the positions `index`.",
//              [](Call& call, const Tensor& input, const Tensor& index) {
//                call.Run<Take>(input, index, call.Out(Take::InferOutput(input, index)));
//              });
//
// The text gives Python's names and defaults, and the lambda their types. `out=` is added.
// "-> (values, indices)" names several results, and "linalg.inv(A)" goes into `triops.linalg`. A
// second `Def` of a name is an overload, and the first that takes the arguments runs.

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "base/sizing.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi::python {

// An array or a number.
using Operand = std::variant<Tensor, Scalar>;

// The array, or a 0-dim view of the number.
Tensor AsTensor(const Operand& operand);

// A parameter that names a device, for `Call::Locate`. It may be None.
struct DeviceName {};

// The types that a parameter may have, each also in a `std::optional`.
enum class Kind {
  kTensor,
  kTensors,
  kOperand,
  kScalar,
  kInt,
  kFloat,
  kBool,
  kDims,
  kDtype,
  kText,
  kDevice
};

struct Type {
  Kind kind;
  bool is_optional = false;
};

constexpr Type TypeOf(const Tensor*) { return {Kind::kTensor}; }
constexpr Type TypeOf(const std::vector<Tensor>*) { return {Kind::kTensors}; }
constexpr Type TypeOf(const Operand*) { return {Kind::kOperand}; }
constexpr Type TypeOf(const Scalar*) { return {Kind::kScalar}; }
constexpr Type TypeOf(const std::int64_t*) { return {Kind::kInt}; }
constexpr Type TypeOf(const double*) { return {Kind::kFloat}; }
constexpr Type TypeOf(const bool*) { return {Kind::kBool}; }
constexpr Type TypeOf(const Dims*) { return {Kind::kDims, true}; }
constexpr Type TypeOf(const DataType*) { return {Kind::kDtype}; }
constexpr Type TypeOf(const std::string*) { return {Kind::kText}; }
constexpr Type TypeOf(const DeviceName*) { return {Kind::kDevice, true}; }
template <class T>
constexpr Type TypeOf(const std::optional<T>*) {
  return {TypeOf(static_cast<const T*>(nullptr)).kind, true};
}

class Frame;

// One call from Python.
class Call {
 public:
  explicit Call(Frame& frame) : frame_(frame) {}

  using Operands = std::initializer_list<const Tensor*>;

  // For a function without an input, whose last parameters are `dtype`, `device` and `like`: lets
  // those and `out` pick the result's library and device. Returns the dtype that they ask for.
  std::optional<DataType> Locate();

  // The next result, in Python's order: the caller's `out`, or a new array. That is row-major, or
  // has its dimensions in the order of the operands', as from PyTorch's pointwise kernels.
  Tensor Out(const TensorSpec& spec, Operands operands = {});
  std::pair<Tensor, Tensor> Out(const TensorSpecPair& specs, Operands operands = {});
  // With the shape, the dtype, the device and the order of `model`.
  Tensor OutLike(const Tensor& model);
  // For a result whose size depends on the data.
  Allocator OutLater();

  // `Key::Call` on the caller's stream, with scratch memory from its allocator, without the GIL.
  template <class Key, class... Arguments>
  void Run(const Arguments&... arguments) {
    Runner<Key, typename Schema<Key>::Forms>::Run(*this, arguments...);
  }

  // Before `Run`: if `is_wanted`, a GPU call waits and raises its bad data, except in a capture.
  void CheckErrors(bool is_wanted);
  // Before `Run`, for a call that may return while a GPU still uses its host arrays.
  void HoldHostArrays();

  // Returns the columns of the one result, as a tuple.
  void ReturnColumns(std::size_t count);

  // Before `Out`: each result ends in (real, imaginary) pairs, which Python sees as complex
  // numbers.
  void ReturnComplex();

  // The argument at `position`.
  template <class T>
  T Get(std::size_t position) {
    if constexpr (requires(T optional) { optional.has_value(); }) {
      return IsNone(position) ? T() : T(Get<typename T::value_type>(position));
    } else {
      return Convert(position, std::type_identity<T>());
    }
  }

 private:
  template <class Key, class Form>
  struct Runner;
  template <class Key, template <class...> class List, class... P>
  struct Runner<Key, List<P...>> {
    static void Run(Call& call, const typename P::Type&... arguments) {
      const void* const pointers[] = {&arguments...};
      call.Invoke({detail::FormTraits<Key, List<P...>>::Info(), pointers});
    }
  };
  template <class Key, class... Forms>
  struct Runner<Key, FormList<Forms...>> : Runner<Key, Forms>... {
    using Runner<Key, Forms>::Run...;
  };

  void Invoke(const detail::Invocation& invocation);

  bool IsNone(std::size_t position) const;
  Tensor Convert(std::size_t position, std::type_identity<Tensor>);
  std::vector<Tensor> Convert(std::size_t position, std::type_identity<std::vector<Tensor>>);
  Operand Convert(std::size_t position, std::type_identity<Operand>);
  Scalar Convert(std::size_t position, std::type_identity<Scalar>);
  std::int64_t Convert(std::size_t position, std::type_identity<std::int64_t>);
  double Convert(std::size_t position, std::type_identity<double>);
  bool Convert(std::size_t position, std::type_identity<bool>);
  Dims Convert(std::size_t position, std::type_identity<Dims>);
  DataType Convert(std::size_t position, std::type_identity<DataType>);
  std::string Convert(std::size_t position, std::type_identity<std::string>);
  DeviceName Convert(std::size_t /*position*/, std::type_identity<DeviceName>) { return {}; }

  Frame& frame_;
};

// A function of any signature, and what calls it with the converted arguments.
struct Body {
  void (*function)();
  void (*call)(void (*function)(), Call& call);
};

class Module {
 public:
  template <class Function>
  void Def(const std::string& signature, const char* doc, Function function) {
    DefPointer(signature, doc, +function);
  }

 private:
  template <class... P>
  void DefPointer(const std::string& signature, const char* doc, void (*function)(Call&, P...)) {
    static constexpr std::array kTypes{TypeOf(static_cast<const std::decay_t<P>*>(nullptr))...};
    const auto call = [](void (*erased)(), Call& call) {
      [&]<std::size_t... kI>(std::index_sequence<kI...>) {
        reinterpret_cast<void (*)(Call&, P...)>(erased)(call, call.Get<std::decay_t<P>>(kI)...);
      }(std::index_sequence_for<P...>());
    };
    Add(signature, doc, kTypes, {reinterpret_cast<void (*)()>(function), call});
  }

  void Add(const std::string& signature, const char* doc, std::span<const Type> types, Body body);
};

// One for each file in operators/.
void BindConstruction(Module& module);
void BindIndexing(Module& module);
void BindLinalg(Module& module);
void BindMasks(Module& module);
void BindPointwise(Module& module);
void BindProducts(Module& module);
void BindScattering(Module& module);
void BindReductions(Module& module);
void BindSorting(Module& module);

}  // namespace infini::ops::inline triops_abi::python
