#include "infini/ops/device.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "core/runtime/fail.h"

namespace infini::ops::inline triops_abi {
namespace {

struct TypeNames {
  std::mutex mutex;
  std::vector<std::string> names{"cpu", "nvidia", "amd"};
};

TypeNames& Types() {
  static auto* const types = new TypeNames;  // Never destroyed: users' destructors may need it.
  return *types;
}

}  // namespace

Device::Type Device::TypeNamed(std::string_view name) {
  if (name.empty()) core::Fail("device", "a type's name is empty");
  auto& [mutex, names] = Types();
  const std::lock_guard lock(mutex);
  auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) found = names.emplace(names.end(), name);
  return static_cast<Type>(found - names.begin());
}

std::string Device::NameOf(Type type) {
  auto& [mutex, names] = Types();
  const std::lock_guard lock(mutex);
  const auto index = static_cast<std::size_t>(type);
  return index < names.size() ? names[index] : fmt::format("type{}", static_cast<int>(type));
}

std::string Device::ToString() const { return fmt::format("{}:{}", NameOf(type_), index_); }

}  // namespace infini::ops::inline triops_abi
