#pragma once

#include <string>

#include "infini/ops/registry.h"

namespace infini::ops::inline triops_abi {

// It rises whenever a backend that was built before would no longer work.
inline constexpr int kBackendVersion = 2;

// What a backend's entry point returns. `version` will always be the first member.
struct BackendEntry {
  int version;
  void (*add_to)(Registry& registry);
};

// Loads the shared library at `path`, and lets it add to the global registry. It is never unloaded.
// Throws `Error` if it cannot be loaded, is no backend, has another version, or adds what is there
// already.
//
// The first use of the library also loads each libtriops_*.so in the directories of the variable
// TRIOPS_BACKEND_PATH, which colons separate.
void LoadBackend(const std::string& path);

}  // namespace infini::ops::inline triops_abi

// Defines the entry point of a backend, at global scope. `add_to` is a `void(Registry&)`.
#define TRIOPS_BACKEND(name, add_to)                                                               \
  extern "C" [[gnu::visibility("default")]] const ::infini::ops::BackendEntry* TRIOPS_ENTRY_POINT( \
      name)() {                                                                                    \
    static constexpr ::infini::ops::BackendEntry kEntry{::infini::ops::kBackendVersion, add_to};   \
    return &kEntry;                                                                                \
  }

// Backends that are linked into one program need names of their own.
#ifdef TRIOPS_STATIC_BACKEND
#define TRIOPS_ENTRY_POINT(name) triops_backend_##name
#else
#define TRIOPS_ENTRY_POINT(name) triops_backend
#endif
