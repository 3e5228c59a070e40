#pragma once

// See ops/attention/engine.h.

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "ops/attention/partition.h"
#include "ops/attention/problems.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

class Attention {
 public:
  Attention(const base::attention::Layout& layout, core::Workspace& workspace);

  void Run(const core::Context& context, const base::attention::Problem& problem) const;

 private:
  base::attention::PartitionPlan partition_;
  // See `attention::Arguments`.
  unsigned prompt_blocks_, split_blocks_;
  std::array<std::int64_t, 2> max_prompt_tasks_;
  int split_shift_;
  std::size_t shared_bytes_;
};

class Rotary {
 public:
  explicit Rotary(const base::attention::RotaryLayout& layout) : layout_(layout) {}

  void Run(const core::Context& context, const base::attention::RotaryData& data) const;

 private:
  base::attention::RotaryLayout layout_;
};

class CacheWriter {
 public:
  explicit CacheWriter(const base::attention::CacheWriteLayout& layout) : layout_(layout) {}

  void Run(const core::Context& context, const base::attention::CacheWriteData& data) const;

 private:
  base::attention::CacheWriteLayout layout_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
