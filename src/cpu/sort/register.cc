#include "cpu/backend.h"
#include "cpu/engines.h"
#include "cpu/select/selectors.h"
#include "cpu/sort/sorter.h"
#include "ops/select/engine.h"
#include "ops/select/lowering.h"
#include "ops/sort/engine.h"
#include "ops/sort/lowering.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

struct SortEngines : Engines {
  using Sorter = cpu::Sorter;
  using TopK = cpu::TopK;
  using Kth = cpu::Kth;
  using Mode = cpu::Mode;
};

static_assert(lowering::SorterEngine<Sorter> && lowering::TopKEngine<TopK> &&
              lowering::KthEngine<Kth> && lowering::ModeEngine<Mode>);

}  // namespace

void AddRankings(Registry& registry) {
  lowering::AddSort<SortEngines>(registry, kDeviceType);
  lowering::AddSelect<SortEngines>(registry, kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::cpu
