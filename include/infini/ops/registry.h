#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "infini/ops/device.h"
#include "infini/ops/invocation.h"
#include "infini/ops/operator.h"
#include "infini/ops/runtime.h"

namespace infini::ops::inline triops_abi {

// A backend that is part of this program.
struct BackendInfo {
  Device::Type type;
  std::string name;
  std::vector<std::string> devices;    // The name of each device that is present, by index.
  std::vector<std::string> operators;  // Sorted.
};

// Maps (operator, device type, implementation index) to a factory, and a device type to its
// runtime. It is safe across threads. Backends fill it from their entry point, never from static
// initialisers, which static linking drops.
class Registry {
 public:
  using Factory = std::unique_ptr<OperatorBase> (*)(const detail::Invocation& call);

  Registry();
  ~Registry();

  // The registry of `Make` and `Call`, which starts out with the backends that were built.
  static Registry& Global();

  // Both throw `Error` if that entry is already registered.
  void AddRuntime(Device::Type type, std::unique_ptr<Runtime> runtime);
  template <class Key, class Concrete>
  void Add(Device::Type type, std::size_t implementation_index = 0) {
    AddEither<Key, Concrete, Concrete>(type, implementation_index);
  }
  // `Special` serves the calls for which its static `Serves` holds. That takes the constructor's
  // arguments, before they are validated.
  template <class Key, class Special, class General>
  void AddEither(Device::Type type, std::size_t implementation_index = 0) {
    static_assert(std::is_base_of_v<Key, Special> && std::is_base_of_v<Key, General>);
    AddFactory(Key::kName, type, implementation_index, [](const detail::Invocation& call) {
      return Construct<Key, Special, General>(typename Schema<Key>::Forms{}, call);
    });
  }

  // Says why a backend that was built is not here, for the error of whoever asks for it.
  void NoteUnavailable(Device::Type type, const std::string& reason);

  // If there is no such entry, both throw an `Error` that lists those that exist.
  Runtime& FindRuntime(Device device) const;
  Factory FindFactory(std::string_view op, Device::Type type,
                      std::size_t implementation_index) const;

  std::vector<BackendInfo> Describe() const;
  // "cpu, nvidia"
  std::string Names() const;

 private:
  template <class Key, class Special, class General, class... Forms>
  static std::unique_ptr<OperatorBase> Construct(FormList<Forms...> /*list*/,
                                                 const detail::Invocation& call) {
    std::unique_ptr<OperatorBase> op;
    const auto make = [&op](const auto&... arguments) {
      if constexpr (!std::is_same_v<Special, General>) {
        if (Special::Serves(arguments...)) op = std::make_unique<Special>(arguments...);
      }
      if (op == nullptr) op = std::make_unique<General>(arguments...);
    };
    std::size_t index = 0;
    ((index++ == call.form.index ? detail::FormTraits<Key, Forms>::Unpack(make, call.arguments)
                                 : void()),
     ...);
    return op;
  }

  void AddFactory(std::string_view op, Device::Type type, std::size_t implementation_index,
                  Factory factory);

  struct Tables;
  std::unique_ptr<Tables> tables_;
};

// The backends that were built or loaded, their devices and their operators.
std::vector<BackendInfo> Backends();

// The first GPU that is present, or else the CPU.
Device BestDevice();

}  // namespace infini::ops::inline triops_abi
