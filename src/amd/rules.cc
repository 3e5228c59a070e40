// Finds what would make ROCm crash or fail without naming the cause. TRIOPS_AMD_ARCHITECTURES is
// CMAKE_HIP_ARCHITECTURES, with commas.

#include <link.h>

#include <algorithm>
#include <atomic>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/runtime/status.h"
#include "vendor_rules.h"

namespace infini::ops::inline triops_abi::amd {
namespace {

std::vector<std::string> Split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

// Whether code for `target` may run on a GPU that has these parts in its name. A name is a
// processor and its features, as in "gfx942:sramecc+:xnack-", and a target may leave features out.
bool MayRun(const std::string& target, const std::vector<std::string>& gpu) {
  // Only the runtime knows which GPUs "gfx11-generic", "amdgcnspirv" or "native" cover.
  if (!target.starts_with("gfx") || target.find("generic") != std::string::npos) return true;
  return std::ranges::all_of(Split(target, ':'), [&](const std::string& part) {
    return std::ranges::count(gpu, part) > 0;
  });
}

// How many libraries the process has ever loaded.
unsigned long long CountLoads() {
  unsigned long long loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* result) {
        *static_cast<unsigned long long*>(result) = library->dlpi_adds;
        return 1;  // Every entry has the same count.
      },
      &loads);
  return loads;
}

std::vector<std::string> LoadedRuntimes() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* result) {
        const std::string_view path = library->dlpi_name;
        if (path.substr(path.rfind('/') + 1).starts_with("libamdhip64"))
          static_cast<std::vector<std::string>*>(result)->emplace_back(path);
        return 0;
      },
      &paths);
  return paths;
}

}  // namespace

// HIP has no query for this. So it makes the `hipMemset` that a new handle would make, of no bytes,
// and sees whether that fails.
bool RuntimeRules::IsAnyStreamCapturing() {
  const hipError_t status = hipMemset(nullptr, 0, 0);
  return !Succeeded(status) && status == hipErrorStreamCaptureImplicit;
}

// Each copy of the runtime knows only its own streams and memory, and the second may find no GPU.
void RuntimeRules::CheckProcess() {
  static std::atomic<unsigned long long> checked_loads = 0;
  const unsigned long long loads = CountLoads();
  if (loads == checked_loads) return;
  if (const std::vector<std::string> paths = LoadedRuntimes(); paths.size() > 1) {
    const std::string reason =
        "the process has two HIP runtimes, " + paths[0] + " and " + paths[1] +
        "; load the library that brings its own, such as PyTorch, before Triops, and build Triops "
        "with the same major version of ROCm";
    core::ThrowVendorError(kBackendName, "use the GPU", reason.c_str());
  }
  checked_loads = loads;
}

void RuntimeRules::CheckDevice(int device) {
  DeviceProperties properties{};
  Check(hipGetDeviceProperties(&properties, device), "query the device");
  const std::string name = properties.gcnArchName;
  const std::vector<std::string> gpu = Split(name, ':');
  if (std::ranges::any_of(Split(TRIOPS_AMD_ARCHITECTURES, ','),
                          [&](const std::string& target) { return MayRun(target, gpu); }))
    return;
  const std::string action = "use device " + std::to_string(device);
  const std::string reason = "it is a " + name +
                             ", and the backend has code only for " TRIOPS_AMD_ARCHITECTURES
                             "; build again with -DCMAKE_HIP_ARCHITECTURES=" +
                             name.substr(0, name.find(':'));
  core::ThrowVendorError(kBackendName, action.c_str(), reason.c_str());
}

}  // namespace infini::ops::inline triops_abi::amd
