#pragma once

// Include this before any header of Highway. Vector code is compiled for AVX-512, AVX2 and the
// baseline of the build: each further target would cost as much time and space again.

#if defined(__x86_64__)
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_EMU128 | HWY_SCALAR))
#else
#define HWY_COMPILE_ONLY_STATIC
#endif

#include <type_traits>

namespace infini::ops::inline triops_abi::cpu {

enum class Isa { kBaseline, kAvx2, kAvx512 };

// The best instruction set that the processor has, unless TRIOPS_CPU_ISA names a lower one.
Isa ChosenIsa();
const char* NameOf(Isa isa);

bool IsIntel();

template <class Function>
Function* ForIsa(Function* baseline, std::type_identity_t<Function*> avx2,
                 std::type_identity_t<Function*> avx512) {
  const Isa isa = ChosenIsa();
  if (isa >= Isa::kAvx512 && avx512 != nullptr) return avx512;
  return isa >= Isa::kAvx2 && avx2 != nullptr ? avx2 : baseline;
}

}  // namespace infini::ops::inline triops_abi::cpu

// Picks the version of a function in `HWY_NAMESPACE` for `ChosenIsa()`. Unlike `HWY_EXPORT`, it
// takes templates, and does not affect the process's other users of Highway.
#define TRIOPS_DISPATCH(function) \
  ForIsa(&HWY_STATIC_DISPATCH(function), HWY_CHOOSE_AVX2(function), HWY_CHOOSE_AVX3(function))
