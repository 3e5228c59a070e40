#pragma once

// See ops/attention/engine.h.

#include <cstdint>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "cpu/attention/row_converter.h"
#include "ops/attention/partition.h"
#include "ops/attention/problems.h"

namespace infini::ops::inline triops_abi::cpu {

class Attention {
 public:
  Attention(const base::attention::Layout& layout, core::Workspace& workspace);

  void Run(const core::Context& context, const base::attention::Problem& problem) const;

 private:
  base::attention::PartitionPlan partition_;
  RowConverter converter_;
  int threads_;
  core::Workspace::Part<std::int64_t> task_ends_;  // The running sum of the sequences' tasks.
  core::Workspace::Part<float> scratch_;
};

class Rotary {
 public:
  explicit Rotary(const base::attention::RotaryLayout& layout)
      : layout_(layout), heads_(layout.dtype), table_(layout.table_dtype) {}

  void Run(const core::Context& context, const base::attention::RotaryData& data) const;

 private:
  void RotateToken(const base::attention::RotaryData& data, std::int64_t item, std::int64_t token,
                   std::int64_t position) const;

  base::attention::RotaryLayout layout_;
  RowConverter heads_, table_;
};

class CacheWriter {
 public:
  explicit CacheWriter(const base::attention::CacheWriteLayout& layout) : layout_(layout) {}

  void Run(const core::Context& context, const base::attention::CacheWriteData& data) const;

 private:
  base::attention::CacheWriteLayout layout_;
};

}  // namespace infini::ops::inline triops_abi::cpu
