#pragma once

// The instruction sets of the CPU's vector code. Include this before any header of Highway, as the
// macros at its end choose Highway's targets. Each target costs as much time and space again.
//
// On x86-64, vector code is compiled for AVX-512, AVX2 and the baseline of the build, and the
// processor decides at run time.
//
// On aarch64 the baseline is NEON, and there is no other. Highway's SVE stays off even if the flags
// allow it: its vectors have no size when compiling, and the kernels keep vectors in arrays.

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

// Whether the target being compiled is AVX-512, AVX2 or NEON, and not Highway's portable code.
// Those three have instructions for fused multiply-adds, and for converting float16.
#define TRIOPS_HAS_SIMD (HWY_TARGET != HWY_EMU128 && HWY_TARGET != HWY_SCALAR)

#if defined(__x86_64__)
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_EMU128 | HWY_SCALAR))
#else
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#define HWY_COMPILE_ONLY_STATIC
#endif
