#pragma once

#include <cstddef>
#include <cstdint>

#include "core/tensor/layout.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::base {

enum class ScanKind { kSum, kProduct };

// The operands of a scan as sheets of [rows, along, columns], each scanned down its middle axis.
// An axis that is not there has size 1.
struct ScanLayout {
  static constexpr std::size_t kInput = 0;
  static constexpr std::size_t kOut = 1;

  // `dim` is counted from the front.
  static ScanLayout Of(const Tensor& input, std::int64_t dim, const Tensor& out);

  core::Axis columns;  // Denser than `along` in at least one operand, so they are walked together.
  core::Axis along;
  core::Axis rows;
  core::Layout batch;
};

}  // namespace infini::ops::inline triops_abi::base
