#pragma once

// What a backend provides for the normalize family: two engines that reduce each row to a few
// statistics, and then transform its elements by them. There is at least one row and one element.
// `out` may be the input itself. A row's bits may depend on its length and on whether its elements
// are adjacent, but not on the other rows or on any address.

#include "infini/ops/data_type.h"
#include "ops/row_layout.h"
#include "ops/search/engine.h"

namespace infini::ops::inline triops_abi::base {

// The operands of `RowLayout` in this family.
enum RowOperand { kRowInput, kRowOut, kRowResidual };

// Rows with any strides. `Logsumexp` writes one element for each.
struct SoftmaxProblem {
  enum class Kind { kSoftmax, kLogSoftmax, kLogsumexp };

  struct Data {
    const void* input;
    void* out;
  };

  Kind kind;
  RowLayout rows;
  DataType dtype;     // A float.
  DataType out_type;  // The same, or float32 for a half type.
};

// Rows of adjacent elements. With a residual, the input is added to that, and the rounded sum is
// normalised in its place.
struct NormProblem {
  // `weight` and `bias` are contiguous. The last three may be null.
  struct Data {
    const void* input;
    void* out;
    void* residual;
    const void* weight;
    const void* bias;
  };

  bool centers;  // A layer norm, which subtracts the mean and may have a bias, but no residual.
  RowLayout rows;
  DataType dtype;           // A float.
  DataType parameter_type;  // The same, or float32 for a half type.
  double eps;
};

}  // namespace infini::ops::inline triops_abi::base

namespace infini::ops::inline triops_abi::lowering {

template <class Engines>
concept NormalizeEngines = EngineOfProblem<typename Engines::RowSoftmax, base::SoftmaxProblem> &&
                           EngineOfProblem<typename Engines::RowNorm, base::NormProblem>;

}  // namespace infini::ops::inline triops_abi::lowering
