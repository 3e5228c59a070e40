// Fills the global registry: with the backends that were built, and then with plugins.

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <set>
#include <sstream>

#include "built_backends.h"  // Generated: `kBuiltBackends` and `kSdkId`.
#include "core/runtime/fail.h"
#include "infini/ops/plugin.h"
#include "infini/ops/registry.h"

namespace infini::ops::inline triops_abi {
namespace {

namespace fs = std::filesystem;

constexpr const char* kWho = "backend";

// A backend may have a folder of fallback dependencies, such as `libtriops_cpu.spare` with a
// wheel's copy of the OpenMP runtime. They are loaded only if the backend does not load without
// them, since the program's or the system's copies come first.
void* OpenWithSpares(const fs::path& path) {
  const auto open = [](const fs::path& file) {
    return dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  };
  if (void* const library = open(path)) return library;
  const std::string name = path.filename();
  const fs::path spares = path.parent_path() / (name.substr(0, name.find('.')) + ".spare");
  std::error_code ignored;
  for (const fs::directory_entry& spare : fs::directory_iterator(spares, ignored)) open(spare);
  return open(path);
}

const BackendEntry& Open(const Registry& registry, const fs::path& path) {
  // A bare name would make the loader search its own directories.
  void* const library = OpenWithSpares(fs::absolute(path));
  if (library == nullptr) {
    const std::string reason = dlerror();
    // The loader refuses a plugin of another release before its version can be read.
    const bool lacks_our_symbol = reason.find("6infini3ops") != std::string::npos;
    core::Fail(kWho, "could not load {}: {}{}; the backends are: {}", path.string(), reason,
               lacks_our_symbol ? ": rebuild it against this release" : "", registry.Names());
  }
  const auto entry_point =
      reinterpret_cast<const BackendEntry* (*)()>(dlsym(library, "triops_backend"));
  const BackendEntry* const entry = entry_point != nullptr ? entry_point() : nullptr;
  if (entry == nullptr)
    core::Fail(kWho, "{} has no entry point triops_backend; expected one from TRIOPS_BACKEND",
               path.string());
  if (entry->version != kBackendVersion) {
    core::Fail(kWho, "{} has version {}; expected {}: rebuild it against this release",
               path.string(), entry->version, kBackendVersion);
  }
  // A plugin that uses only the public headers has no such symbol.
  const auto sdk_id = reinterpret_cast<const char* (*)()>(dlsym(library, "triops_sdk_id"));
  if (sdk_id != nullptr && sdk_id() != kSdkId) {
    core::Fail(kWho, "{} was built with the SDK {}; expected {}: rebuild it against this release",
               path.string(), sdk_id(), kSdkId);
  }
  return *entry;
}

void Load(Registry& registry, const fs::path& path) {
  const BackendEntry& entry = Open(registry, path);
  try {
    entry.add_to(registry);
  } catch (const Error& error) {
    core::Fail(kWho, "could not add {}: {}", path.string(), error.what());
  }
}

fs::path OwnDirectory() {
  Dl_info library{};
  // A fully static program has no libraries, and needs none.
  if (dladdr(reinterpret_cast<const void*>(&OwnDirectory), &library) == 0) return {};
  std::error_code ignored;
  return fs::absolute(library.dli_fname, ignored).parent_path();
}

// The directory of this library. `kEarlyHome` finds it when the library is loaded, since its path
// may be relative and the program may change its working directory.
const fs::path& Home() {
  static const auto* const home = new fs::path(OwnDirectory());
  return *home;
}
[[maybe_unused]] const fs::path& kEarlyHome = Home();

// Shared backends are loaded and not linked, so that a program starts without a vendor's libraries.
void AddBuilt(Registry& registry, const BuiltBackend& backend) {
  try {
    if (backend.entry_point != nullptr) return backend.entry_point()->add_to(registry);
    Load(registry, Home() / backend.file);
  } catch (const Error& error) {
    registry.NoteUnavailable(Device::TypeNamed(backend.name), error.what());
  }
}

// Returns the plugins in the order of their names.
std::set<fs::path> PluginsIn(const fs::path& directory) {
  std::error_code error;
  const fs::directory_iterator files(directory, error);
  if (error)
    core::Fail(kWho, "could not read {} of TRIOPS_BACKEND_PATH: {}", directory.string(),
               error.message());
  std::set<fs::path> plugins;
  for (const fs::directory_entry& entry : files) {
    const fs::path& file = entry.path();
    if (file.extension() == ".so" && file.filename().string().starts_with("libtriops_") &&
        file.stem() != "libtriops_core")
      plugins.insert(file);
  }
  return plugins;
}

bool IsBuilt(const fs::path& plugin) {
  for (const BuiltBackend& backend : kBuiltBackends) {
    if (plugin.stem() == std::string("libtriops_") + backend.name) return true;
  }
  return false;
}

}  // namespace

Registry& Registry::Global() {
  // Never destroyed: users' static destructors may still free buffers.
  static Registry* const global = [] {
    auto registry = std::make_unique<Registry>();
    for (const BuiltBackend& backend : kBuiltBackends) AddBuilt(*registry, backend);
    const char* const variable = std::getenv("TRIOPS_BACKEND_PATH");
    std::istringstream directories(variable != nullptr ? variable : "");
    std::set<fs::path> loaded;
    for (std::string directory; std::getline(directories, directory, ':');) {
      if (directory.empty()) continue;
      for (const fs::path& plugin : PluginsIn(directory)) {
        if (!IsBuilt(plugin) && loaded.insert(fs::weakly_canonical(plugin)).second)
          Load(*registry, plugin);
      }
    }
    return registry.release();
  }();
  return *global;
}

void LoadBackend(const std::string& path) {
  if (path.empty()) core::Fail(kWho, "the path is empty");
  Load(Registry::Global(), path);
}

std::vector<BackendInfo> Backends() { return Registry::Global().Describe(); }

Device BestDevice() {
  for (const BackendInfo& backend : Backends()) {
    if (backend.type != Device::Type::kCpu && !backend.devices.empty()) return {backend.type};
  }
  return {};
}

}  // namespace infini::ops::inline triops_abi
