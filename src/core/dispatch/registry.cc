#include "infini/ops/registry.h"

#include <map>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "core/dispatch/lowerings.h"
#include "core/runtime/fail.h"

namespace infini::ops::inline triops_abi {
namespace {

struct Implementation {
  Registry::Factory factory;
  bool is_lowering;
};

struct Backend {
  std::unique_ptr<Runtime> runtime;
  std::map<std::string, std::map<std::size_t, Implementation>, std::less<>> operators;
};

template <class Map>
std::vector<typename Map::key_type> KeysOf(const Map& map) {
  std::vector<typename Map::key_type> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

}  // namespace

struct Registry::Tables {
  // `who` asks for a backend that must be there.
  Backend& Find(std::string_view who, Device::Type type) {
    const auto found = backends.find(type);
    if (found != backends.end()) return found->second;
    const auto reason = unavailable.find(type);
    core::Fail(who, "there is no {} backend{}; the backends are: {}", Device::NameOf(type),
               reason == unavailable.end() ? "" : " (" + reason->second + ")", Names());
  }

  std::string Names() const {
    std::vector<std::string> names;
    for (const Device::Type type : KeysOf(backends)) names.push_back(Device::NameOf(type));
    return fmt::format("{}", fmt::join(names, ", "));
  }

  std::shared_mutex mutex;
  std::map<Device::Type, Backend> backends;
  std::map<Device::Type, std::string> unavailable;
};

Registry::Registry() : tables_(std::make_unique<Tables>()) {}
Registry::~Registry() = default;

void Registry::AddRuntime(Device::Type type, std::unique_ptr<Runtime> runtime) {
  if (!runtime) core::Fail("registry", "the runtime for {} is null", Device::NameOf(type));
  const std::unique_lock lock(tables_->mutex);
  const auto [backend, is_new] = tables_->backends.try_emplace(type);
  if (!is_new)
    core::Fail("registry", "{} already has a runtime; the backends are: {}", Device::NameOf(type),
               tables_->Names());
  backend->second.runtime = std::move(runtime);
}

void Registry::NoteUnavailable(Device::Type type, const std::string& reason) {
  const std::unique_lock lock(tables_->mutex);
  tables_->unavailable[type] = reason;
}

std::string Registry::Names() const {
  const std::shared_lock lock(tables_->mutex);
  return tables_->Names();
}

void Registry::AddFactory(std::string_view op, Device::Type type, std::size_t implementation_index,
                          Factory factory) {
  const std::unique_lock lock(tables_->mutex);
  auto& implementations = tables_->Find(op, type).operators[std::string(op)];
  const bool is_lowering = core::LoweringScope::IsActive();
  const auto [entry, is_new] =
      implementations.emplace(implementation_index, Implementation{factory, is_lowering});
  const bool gives_way = is_lowering && !entry->second.is_lowering;
  if (!is_new && !gives_way) {
    core::Fail(op, "implementation {} for {} is already registered; taken are: {}",
               implementation_index, Device::NameOf(type),
               fmt::join(KeysOf(implementations), ", "));
  }
}

Runtime& Registry::FindRuntime(Device device) const {
  const std::shared_lock lock(tables_->mutex);
  Runtime& runtime = *tables_->Find("device", device.type()).runtime;
  if (device.index() < 0 || device.index() >= runtime.DeviceCount()) {
    core::Fail("device", "{} is not present; this machine has {} of that type", device.ToString(),
               runtime.DeviceCount());
  }
  return runtime;
}

Registry::Factory Registry::FindFactory(std::string_view op, Device::Type type,
                                        std::size_t implementation_index) const {
  const std::shared_lock lock(tables_->mutex);
  const auto& operators = tables_->Find(op, type).operators;
  const auto implementations = operators.find(op);
  if (implementations == operators.end()) {
    core::Fail<UnsupportedError>(op, "the {} backend lacks this operator; it has: {}",
                                 Device::NameOf(type), fmt::join(KeysOf(operators), ", "));
  }
  const auto found = implementations->second.find(implementation_index);
  if (found == implementations->second.end()) {
    core::Fail<UnsupportedError>(op, "the {} backend has no implementation {}; it has: {}",
                                 Device::NameOf(type), implementation_index,
                                 fmt::join(KeysOf(implementations->second), ", "));
  }
  return found->second.factory;
}

std::vector<BackendInfo> Registry::Describe() const {
  const std::shared_lock lock(tables_->mutex);
  std::vector<BackendInfo> infos;
  for (const auto& [type, backend] : tables_->backends) {
    BackendInfo info{type, Device::NameOf(type), {}, KeysOf(backend.operators)};
    for (int i = 0; i < backend.runtime->DeviceCount(); ++i)
      info.devices.push_back(backend.runtime->DeviceName(i));
    infos.push_back(std::move(info));
  }
  return infos;
}

}  // namespace infini::ops::inline triops_abi
