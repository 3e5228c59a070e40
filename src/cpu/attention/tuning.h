#pragma once

#include "ops/attention/partition.h"

namespace infini::ops::inline triops_abi::cpu::attention {

// The rows of a prompt's task, which share each converted key. Converting then takes a few percent
// of the time, and 512 tokens with 9 heads still make 48 tasks.
inline constexpr int kPromptRows = 96;

// With a head size of 64, a tile of keys in float32 fills half of an L1 cache of 32 KiB.
inline constexpr int kTileKeys = base::attention::kMaxTileKeys;

// A core does about this many multiply-adds in the time in which it reads a byte from memory.
inline constexpr double kMultiplyAddsPerByte = 4;

}  // namespace infini::ops::inline triops_abi::cpu::attention
