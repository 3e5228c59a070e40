#pragma once

// The thresholds of the reductions. They all set the order of a float sum, and so must not depend
// on the card. Measured on an H100 SXM.

#include <cstdint>

#include "gpu/runtime/device_info.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Calls of up to a 32nd of the limit of `core::IsSmallCall` read rows. With four outputs for each
// thread, they would leave most of the GPU idle.
constexpr int kTinyCallWeight = 32;
// Rows of up to this many elements are too short for packs, and are read as columns.
constexpr std::int64_t kMaxRowReadAsColumn = 12;
// With fewer columns, at least half of a thread's four outputs would be missing.
constexpr std::int64_t kMinColumns = 3;

// The threads that read adjacent memory together: one logical warp.
constexpr std::int64_t kCoalescedThreads = 32;
// A row that would take one thread under `kLongRowSteps` steps gets only `kShortRowLanes` lanes, so
// that each has several steps to repay the shuffles at the end.
constexpr std::int64_t kLongRowSteps = 256;
constexpr std::int64_t kShortRowLanes = 8;
// A small call is bound by latency, so its rows get twice the lanes, with half the loads each.
constexpr int kSmallCallLaneFactor = 2;

// Threads take several steps each only once there are enough to fill the GPU twice.
constexpr std::int64_t kWantedThreads = 2 * kReferenceBusyThreads;
// The steps of a thread in a large call. Fewer would merge too often, and more would lose accuracy
// and leave a longer tail.
constexpr std::int64_t kMaxSteps = 8;
// An output is split among blocks only if one block's threads would need over `kMinSplitGain` times
// their share of steps, and over `kStepsPerLaunch`, which is what the second kernel costs.
constexpr std::int64_t kMinSplitGain = 2;
constexpr std::int64_t kStepsPerLaunch = 4;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
