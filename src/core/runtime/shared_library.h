#pragma once

// BLAS and solver libraries are loaded by the first plan that needs one. Linked, they would cost
// every program their start-up and their threads, and keep it from starting where they are missing.

#include <initializer_list>
#include <string>

namespace infini::ops::inline triops_abi::core {

// A further place to look for libraries that the loader does not find by their names.
void AddLibraryFolder(std::string folder);

// It stays loaded until the process ends.
class SharedLibrary {
 public:
  // Takes the first of the `files` that loads, each a path or a name for the loader to find; empty
  // ones are skipped. Otherwise it throws an `UnsupportedError`: "op: needs title, ...".
  SharedLibrary(const char* op, const char* title, std::initializer_list<std::string> files);

  // Throws an `UnsupportedError` if there is no such function.
  template <class Function>
  Function* Find(const char* name) const {
    return reinterpret_cast<Function*>(Address(name));
  }

  bool Has(const char* name) const;

 private:
  void* Address(const char* name) const;

  const char* title_;
  void* handle_ = nullptr;
};

}  // namespace infini::ops::inline triops_abi::core

// The function of that name, with the type that the library's header declares. A name that the
// header defines as a macro is expanded first.
#define TRIOPS_FIND(library, function) TRIOPS_FIND_EXPANDED(library, function)
#define TRIOPS_FIND_EXPANDED(library, function) \
  (library).template Find<decltype(function)>(#function)
