#include "gpu/backend.h"
#include "gpu/engines.h"
#include "gpu/scan/scanner.h"
#include "ops/scan/lowering.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

struct ScanEngines : Engines {
  using Scanner = TRIOPS_VENDOR::Scanner;
};
static_assert(lowering::ScannerEngine<ScanEngines::Scanner>);

void AddScan(Registry& registry) { lowering::AddScan<ScanEngines>(registry, kDeviceType); }

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
