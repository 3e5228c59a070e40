#pragma once

// The CPU's map engine: every elementwise operator, `Copy`, `Fill` and `Where`. A functor is
// compiled only into a loop over contiguous arrays (loop-inl.h), which functions.cc picks. The rest
// is compiled once: map.cc cuts the layout into tiles for the threads, and worker.cc hands each
// operand to the loop, in place if it is contiguous and of the right dtype, and otherwise through
// buffers that stay in the cache.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/dispatch/context.h"
#include "core/tensor/layout.h"
#include "core/tensor/operand.h"
#include "infini/ops/data_type.h"
#include "math/copy_select.h"
#include "ops/elementwise/engine.h"

namespace infini::ops::inline triops_abi::cpu {

// The arrays of a loop, with the output first. That may be the same array as an input.
using Arrays = std::array<void*, core::kMaxOperands>;
using Loop = void (*)(const void* functor, const Arrays& arrays, std::int64_t count);

// Converts contiguous elements from one dtype to another.
class Converter {
 public:
  Converter() = default;
  Converter(DataType to, DataType from);

  // False if it was default-constructed.
  explicit operator bool() const { return loop_ != nullptr; }

  void operator()(void* to, const void* from, std::int64_t count) const {
    static constexpr math::Identity kIdentity;
    loop_(&kIdentity, {to, const_cast<void*>(from)}, count);
  }

 private:
  Loop loop_ = nullptr;
};

// See `lowering::MapEngine`.
class Map {
 public:
  // A loop, and the dtypes of the arrays that it takes.
  struct Kernel {
    Loop loop;
    const void* functor;
    std::size_t operand_count;
    std::array<DataType, core::kMaxOperands> types;
    // Operands of another dtype pass through this one on their way to or from `types`.
    std::optional<DataType> via{};
    bool is_expensive = false;  // Whether it is bound by arithmetic, not by memory.
  };

  explicit Map(const core::Layout& layout);

  void Apply(const core::Context& context, const base::Formula& formula) const;
  void Copy(const core::Context& context, core::Operand out, core::Operand src,
            lowering::WriteEnable enable = {}) const;
  void Select(const core::Context& context, core::Operand out, core::Operand condition,
              core::Operand yes, core::Operand no, lowering::WriteEnable enable = {}) const;

  void Execute(const Kernel& kernel, const core::Operands& operands) const;

 private:
  core::Layout layout_;
  std::size_t row_axis_ = 1;  // A tile spans this axis and the innermost one.
  bool is_transposed_ = false;
};

}  // namespace infini::ops::inline triops_abi::cpu
