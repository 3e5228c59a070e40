#pragma once

#include <cstdint>
#include <memory>

#include "core/dispatch/context.h"
#include "core/tensor/operand.h"
#include "ops/index/engine.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// See `lowering::IndexedEngine`.
class Indexed {
 public:
  explicit Indexed(base::IndexedLayout layout);
  ~Indexed();

  const base::IndexedLayout& layout() const { return layout_; }

  void Mark(const core::Context& context, const void* index, std::uint8_t* marks) const;
  void Read(const core::Context& context, const void* table, const void* index,
            core::Operand out) const;
  void Fill(const core::Context& context, void* table, const void* index, core::Operand value,
            lowering::WriteEnable enable = {}) const;
  bool PrefersMask(std::int64_t index_count, std::int64_t table_count) const;

  class Kernels;

 private:
  base::IndexedLayout layout_;
  std::unique_ptr<const Kernels> kernels_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
