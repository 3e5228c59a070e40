#include "core/runtime/shared_library.h"

#include <dlfcn.h>

#include <mutex>
#include <utility>
#include <vector>

#include "core/runtime/fail.h"

namespace infini::ops::inline triops_abi::core {
namespace {

struct Folders {
  std::mutex mutex;
  std::vector<std::string> paths;
};

Folders& AddedFolders() {
  static auto* const folders = new Folders;
  return *folders;
}

void* Open(const std::string& file) { return dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL); }

void* OpenInAddedFolders(const std::string& name) {
  Folders& folders = AddedFolders();
  const std::lock_guard lock(folders.mutex);
  for (const std::string& path : folders.paths) {
    if (void* const handle = Open(fmt::format("{}/{}", path, name))) return handle;
  }
  return nullptr;
}

}  // namespace

void AddLibraryFolder(std::string folder) {
  Folders& folders = AddedFolders();
  const std::lock_guard lock(folders.mutex);
  folders.paths.push_back(std::move(folder));
}

SharedLibrary::SharedLibrary(const char* op, const char* title,
                             std::initializer_list<std::string> files)
    : title_(title) {
  std::vector<std::string> reasons;
  for (const std::string& file : files) {
    if (file.empty()) continue;
    handle_ = Open(file);
    if (handle_ != nullptr) return;
    reasons.emplace_back(dlerror());
    handle_ = OpenInAddedFolders(file);
    if (handle_ != nullptr) return;
  }
  Fail<UnsupportedError>(op, "needs {}, which did not load: {}", title, fmt::join(reasons, "; "));
}

bool SharedLibrary::Has(const char* name) const { return dlsym(handle_, name) != nullptr; }

void* SharedLibrary::Address(const char* name) const {
  void* const address = dlsym(handle_, name);
  if (address == nullptr)
    Fail<UnsupportedError>(title_, "has no function {}; expected a later version", name);
  return address;
}

}  // namespace infini::ops::inline triops_abi::core
