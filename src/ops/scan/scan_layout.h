#pragma once

#include <cstddef>
#include <cstdint>

#include "core/tensor/layout.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::base {

enum class ScanKind { kSum, kProduct, kLogSumExp };

// The operands of a scan as a batch of [rows, along, columns] boxes. A segment is the elements of
// one row and one column, which are scanned `along`. An axis that is missing has size 1.
struct ScanLayout {
  static constexpr std::size_t kInput = 0;
  static constexpr std::size_t kOut = 1;

  // `dim` is counted from the front.
  static ScanLayout Of(const Tensor& input, std::int64_t dim, const Tensor& out);

  // Has a smaller stride than `along` in at least one operand, so adjacent columns are scanned
  // together.
  core::Axis columns;
  core::Axis along;
  core::Axis rows;
  core::Layout batch;
};

}  // namespace infini::ops::inline triops_abi::base
