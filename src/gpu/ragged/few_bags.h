#pragma once

// The method of `SegmentReducer` for small calls whose rows come through indices.

#include "core/dispatch/context.h"
#include "ops/ragged/problems.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

bool AreFewBags(const base::SegmentLayout& layout);
void ReduceFewBags(const core::Context& context, const base::SegmentLayout& layout,
                   const base::SegmentLayout::Data& data);

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
