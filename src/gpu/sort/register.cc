#include "gpu/backend.h"
#include "gpu/engines.h"
#include "gpu/select/selectors.h"
#include "gpu/sort/sorter.h"
#include "ops/select/engine.h"
#include "ops/select/lowering.h"
#include "ops/sort/engine.h"
#include "ops/sort/lowering.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

struct SortEngines : Engines {
  using Sorter = TRIOPS_VENDOR::Sorter;
  using TopK = TRIOPS_VENDOR::TopK;
  using Kth = TRIOPS_VENDOR::Kth;
  using Mode = TRIOPS_VENDOR::Mode;
};

static_assert(lowering::SorterEngine<Sorter> && lowering::TopKEngine<TopK> &&
              lowering::KthEngine<Kth> && lowering::ModeEngine<Mode>);

}  // namespace

void AddRankings(Registry& registry) {
  lowering::AddSort<SortEngines>(registry, kDeviceType);
  lowering::AddSelect<SortEngines>(registry, kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
