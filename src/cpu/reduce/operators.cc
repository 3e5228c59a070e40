#include "base/lowering/reducing.h"
#include "base/lowering/reducing_maps.h"
#include "cpu/backend.h"
#include "cpu/engines.h"
#include "cpu/reduce/reducer.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

struct ReducingEngines : Engines {
  using Reducer = cpu::Reducer;
};

}  // namespace

void AddReductions(Registry& registry) {
  lowering::AddReductions<ReducingEngines>(registry, kDeviceType);
  lowering::AddReducingMaps<ReducingEngines>(registry, kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::cpu
