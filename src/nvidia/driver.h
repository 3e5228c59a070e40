#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

namespace infini::ops::inline triops_abi::nvidia {

// Looks up a function of the driver at run time, so that nothing links to it. Returns null if that
// fails.
template <class Function>
Function* FindInDriver(const char* name) {
  constexpr unsigned kSignaturesOfVersion = 12000;
  void* function = nullptr;
  const cudaError_t status = cudaGetDriverEntryPointByVersion(name, &function, kSignaturesOfVersion,
                                                              cudaEnableLegacyStream);
  return status == cudaSuccess ? reinterpret_cast<Function*>(function) : nullptr;
}

}  // namespace infini::ops::inline triops_abi::nvidia

#define TRIOPS_FIND_IN_DRIVER(function) FindInDriver<decltype(function)>(#function)
