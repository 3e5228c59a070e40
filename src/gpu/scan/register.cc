#include "gpu/backend.h"
#include "gpu/engines.h"
#include "gpu/scan/scanner.h"
#include "ops/scan/lowering.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

struct ScanEngines : Engines {
  using Scanner = TRIOPS_VENDOR::Scanner;
};
static_assert(lowering::ScannerEngine<ScanEngines::Scanner>);

void AddScans(Registry& registry) { lowering::AddScans<ScanEngines>(registry, kDeviceType); }

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
