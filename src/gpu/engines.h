#pragma once

#include "gpu/copy/concat.h"
#include "gpu/copy/host_transfer.h"
#include "gpu/copy/stage_value.h"
#include "gpu/create/iota.h"
#include "gpu/create/triangle_mask.h"
#include "gpu/elementwise/cross.h"
#include "gpu/elementwise/map.h"
#include "gpu/index/indexed.h"
#include "gpu/reduce/reducer.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// See src/ops/README.md.
struct Engines {
  static constexpr bool kIsHost = false;

  using Map = TRIOPS_VENDOR::Map;
  using CrossProduct = TRIOPS_VENDOR::CrossProduct;
  using Concat = TRIOPS_VENDOR::Concat;
  using HostTransfer = TRIOPS_VENDOR::HostTransfer;
  using TriangleMask = TRIOPS_VENDOR::TriangleMask;
  using Indexed = TRIOPS_VENDOR::Indexed;
  using Reducer = TRIOPS_VENDOR::Reducer;

  static constexpr auto& Iota = TRIOPS_VENDOR::Iota;
  static constexpr auto& StageValue = TRIOPS_VENDOR::StageValue;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
