#include "cpu/backend.h"
#include "cpu/engines.h"
#include "cpu/scan/scanner.h"
#include "ops/scan/lowering.h"

namespace infini::ops::inline triops_abi::cpu {

struct ScanEngines : Engines {
  using Scanner = cpu::Scanner;
};
static_assert(lowering::ScannerEngine<ScanEngines::Scanner>);

void AddScan(Registry& registry) { lowering::AddScan<ScanEngines>(registry, kDeviceType); }

}  // namespace infini::ops::inline triops_abi::cpu
