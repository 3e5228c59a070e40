#include "cpu/runtime/isa.h"

#include <hwy/targets.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "core/runtime/fail.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

Isa Choose() {
  const auto supported = hwy::SupportedTargets();
  const Isa best = (supported & HWY_AVX3) != 0   ? Isa::kAvx512
                   : (supported & HWY_AVX2) != 0 ? Isa::kAvx2
                                                 : Isa::kBaseline;
  const char* const limit = std::getenv("TRIOPS_CPU_ISA");
  if (limit == nullptr || *limit == '\0') return best;
  for (const Isa isa : {Isa::kBaseline, Isa::kAvx2, Isa::kAvx512}) {
    if (std::string_view(limit) == NameOf(isa)) return std::min(isa, best);
  }
  core::Fail("cpu", "TRIOPS_CPU_ISA is \"{}\"; expected baseline, avx2 or avx512", limit);
}

}  // namespace

Isa ChosenIsa() {
  static const Isa isa = Choose();
  return isa;
}

bool IsIntel() {
#if defined(__x86_64__)
  return __builtin_cpu_is("intel") != 0;
#else
  return false;
#endif
}

const char* NameOf(Isa isa) {
  return isa == Isa::kAvx512 ? "avx512" : isa == Isa::kAvx2 ? "avx2" : "baseline";
}

}  // namespace infini::ops::inline triops_abi::cpu
