#pragma once

#include <cstdint>
#include <utility>

#include "core/dispatch/context.h"
#include "core/tensor/operand.h"
#include "ops/index/engine.h"

namespace infini::ops::inline triops_abi::cpu {

// See `lowering::IndexedEngine`.
class Indexed {
 public:
  explicit Indexed(base::IndexedLayout layout) : layout_(std::move(layout)) {}

  const base::IndexedLayout& layout() const { return layout_; }

  void Mark(const core::Context& context, const void* index, std::uint8_t* marks) const;
  void Read(const core::Context& context, const void* table, const void* index,
            core::Operand out) const;
  void Fill(const core::Context& context, void* table, const void* index, core::Operand value,
            lowering::WriteEnable enable = {}) const;
  bool PrefersMask(std::int64_t index_count, std::int64_t table_count) const;

 private:
  base::IndexedLayout layout_;
};

}  // namespace infini::ops::inline triops_abi::cpu
