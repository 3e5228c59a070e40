// Backends, and waiting for their devices.

#include <algorithm>
#include <vector>

#include "infini/ops/dlpack.h"
#include "infini/ops/plugin.h"
#include "infini/ops/registry.h"
#include "infini/ops/stream.h"
#include "status.h"

namespace infini::ops::inline triops_abi::c {
namespace {

Device DeviceOf(const char* who, triops_device device) {
  Registry::Global();  // It loads the plugins that may know the type.
  try {
    return DeviceOfDlpack(device.type, device.index);
  } catch (const Error& error) {
    core::Fail(who, "the stream {}", error.what());
  }
}

}  // namespace

extern "C" {

triops_status triops_find_backend(const char* name, int32_t* type, int32_t* device_count) {
  return Guard([&, who = __func__] {
    const std::vector<BackendInfo> backends = Backends();
    const auto found =
        std::ranges::find(backends, std::string(NotNull(who, "name", name)), &BackendInfo::name);
    if (found == backends.end()) {
      core::Fail<UnsupportedError>(who, "there is no backend \"{}\"; there are: {}", name,
                                   Registry::Global().Names());
    }
    *NotNull(who, "type", type) = DlpackTypeOf(found->type);
    *NotNull(who, "device_count", device_count) = static_cast<int32_t>(found->devices.size());
  });
}

triops_status triops_load_backend(const char* path) {
  return Guard([&, who = __func__] { LoadBackend(NotNull(who, "path", path)); });
}

triops_status triops_synchronize(triops_device device, void* stream) {
  return Guard([&, who = __func__] {
    const Device own = DeviceOf(who, device);
    stream == TRIOPS_ALL_STREAMS ? Synchronize(own) : Synchronize(own, stream);
  });
}

triops_status triops_check_errors(triops_device device, void* stream) {
  return Guard([&, who = __func__] {
    const Device own = DeviceOf(who, device);
    stream == TRIOPS_ALL_STREAMS ? CheckErrors(own) : CheckErrors(own, stream);
  });
}

}  // extern "C"
}  // namespace infini::ops::inline triops_abi::c
