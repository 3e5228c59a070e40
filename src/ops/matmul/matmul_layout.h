#pragma once

// Every product is out = beta input + alpha a b, for a batch of matrices.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "core/tensor/layout.h"
#include "ops/matmul/gemm.h"

namespace infini::ops::inline triops_abi::base {

// The axes: `a` has rows and depth, `b` has depth and columns.
enum MatmulAxis : std::size_t { kBatch, kM, kN, kK };
// The operands, in the order of an axis's strides.
enum MatmulOperand : std::size_t { kOut, kAddend, kA, kB };

// The axes of each operand's matrices.
inline constexpr std::array<std::array<MatmulAxis, 2>, 4> kMatrixAxes{
    {{kM, kN}, {kM, kN}, {kM, kK}, {kK, kN}}};

// An operand has stride 0 along an axis that it lacks, and along one of size 1.
struct MatmulLayout {
  std::int64_t size(std::size_t axis) const { return axes[axis].size; }
  std::int64_t stride(std::size_t operand, std::size_t axis) const {
    return axes[axis].strides[operand];
  }
  bool IsDense(std::size_t operand, std::size_t axis) const {
    return size(axis) <= 1 || stride(operand, axis) == 1;
  }
  std::int64_t outputs() const { return size(kBatch) * size(kM) * size(kN); }

  // Whether M, N and K are all at most 32. Such products are promised to need no BLAS library.
  bool IsSmall() const { return std::max({size(kM), size(kN), size(kK)}) <= 32; }

  // The transposed product, in which `a` and `b` have changed places.
  MatmulLayout Transposed() const;

  // For a map from one operand, or its copy in another layout, to another of the same shape.
  static core::Layout CopyLayout(const MatmulLayout& to, std::size_t destination,
                                 const MatmulLayout& from, std::size_t source);

  // The transpose of an operand's matrices, stored by columns, if a library can take it as it is.
  // A library thus multiplies the transpose of `b` by that of `a`.
  std::optional<Gemm::Matrix> AsBlasMatrix(std::size_t operand, void* data = nullptr) const;

  DataType dtype;  // Of all four. It is not bool.
  std::array<core::Axis, 4> axes;
};

struct MatmulData {
  // By operand. The addend is null if it is not to be read, and it may be `out`.
  std::array<void*, 4> pointers;
  std::uint64_t beta, alpha;  // The bits of the `SumType`.
};

// float32 for the half types, and uint32 or uint64 for integers.
DataType SumType(DataType dtype);

// The call for a library, all of whose operands must suit it. It ignores the addend.
Gemm GemmOf(const MatmulLayout& layout, const MatmulData& data);

// Makes one axis of the two, if every operand walks them as one.
bool MergeAxes(core::Axis& inner, core::Axis& outer);

}  // namespace infini::ops::inline triops_abi::base
