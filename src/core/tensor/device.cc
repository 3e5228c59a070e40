#include "infini/ops/device.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <vector>

#include "core/runtime/fail.h"
#include "infini/ops/dlpack.h"

namespace infini::ops::inline triops_abi {
namespace {

// DLPack's `DLDeviceType`.
enum DlpackType : int {
  kDlCpu = 1,
  kDlCuda = 2,
  kDlCudaHost = 3,
  kDlRocm = 10,
  kDlRocmHost = 11,
  kDlCudaManaged = 13
};

constexpr std::size_t kBuiltInTypes = 3;

struct TypeNames {
  std::mutex mutex;
  std::vector<std::string> names{"cpu", "nvidia", "amd"};
  std::vector<int> dlpack_types{kDlCpu, kDlCuda, kDlRocm};
};

TypeNames& Types() {
  static auto* const types = new TypeNames;  // Never destroyed: users' destructors may need it.
  return *types;
}

std::optional<Device> BuiltInDevice(int code, int index) {
  if (code == kDlCpu || code == kDlCudaHost || code == kDlRocmHost) return Device();
  if (code == kDlCuda || code == kDlCudaManaged) return Device(Device::Type::kNvidia, index);
  if (code == kDlRocm) return Device(Device::Type::kAmd, index);
  return std::nullopt;
}

}  // namespace

Device::Type Device::TypeNamed(std::string_view name) {
  if (name.empty()) core::Fail("device", "a type's name is empty");
  auto& [mutex, names, codes] = Types();
  const std::lock_guard lock(mutex);
  auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) found = names.emplace(names.end(), name);
  codes.resize(names.size(), kDlpackExtension);
  return static_cast<Type>(found - names.begin());
}

std::string Device::NameOf(Type type) {
  auto& [mutex, names, codes] = Types();
  const std::lock_guard lock(mutex);
  const auto index = static_cast<std::size_t>(type);
  return index < names.size() ? names[index] : fmt::format("type{}", static_cast<int>(type));
}

std::string Device::ToString() const { return fmt::format("{}:{}", NameOf(type_), index_); }

void SetDlpackType(Device::Type type, int code) {
  auto& [mutex, names, codes] = Types();
  const std::lock_guard lock(mutex);
  const auto index = static_cast<std::size_t>(type);
  if (index < kBuiltInTypes || index >= codes.size())
    core::Fail("device", "type {} is not a plugin's; expected one from TypeNamed", index);
  if (BuiltInDevice(code, 0))
    core::Fail("device", "DLPack's type {} is a built-in backend's; expected another", code);
  codes[index] = code;
}

int DlpackTypeOf(Device::Type type) {
  if (type == Device::Type::kCpu) return kDlCpu;
  if (type == Device::Type::kNvidia) return kDlCuda;
  auto& [mutex, names, codes] = Types();
  const std::lock_guard lock(mutex);
  const auto index = static_cast<std::size_t>(type);
  return index < codes.size() ? codes[index] : kDlpackExtension;
}

Device DeviceOfDlpack(int code, int index) {
  if (const std::optional<Device> device = BuiltInDevice(code, index)) return *device;
  auto& [mutex, names, codes] = Types();
  const std::lock_guard lock(mutex);
  const auto first = std::find(codes.begin(), codes.end(), code);
  if (first == codes.end()) {
    throw Error(fmt::format(
        "is on DLPack's device type {}; expected the CPU, CUDA, ROCm or a loaded plugin's", code));
  }
  if (const auto second = std::find(first + 1, codes.end(), code); second != codes.end()) {
    throw Error(fmt::format(
        "is on DLPack's device type {}, which both {} and {} have; expected one of them to call "
        "SetDlpackType",
        code, names[first - codes.begin()], names[second - codes.begin()]));
  }
  return {static_cast<Device::Type>(first - codes.begin()), index};
}

}  // namespace infini::ops::inline triops_abi
