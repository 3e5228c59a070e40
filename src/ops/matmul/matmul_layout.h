#pragma once

// The canonical form of every product: out = beta addend + alpha a b, for a batch of matrices.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "core/tensor/layout.h"
#include "ops/matmul/gemm.h"

namespace infini::ops::inline triops_abi::base {

// `a` is M x K, `b` is K x N, and `out` and the addend are M x N.
enum MatmulAxis : std::size_t { kBatch, kM, kN, kK };
// The operands, in the order of an axis's strides.
enum MatmulOperand : std::size_t { kOut, kAddend, kA, kB };

// The row axis and the column axis of each operand.
inline constexpr std::array<std::array<MatmulAxis, 2>, 4> kMatrixAxes{
    {{kM, kN}, {kM, kN}, {kM, kK}, {kK, kN}}};

// Whether the rows of `out` must be batch-invariant. That binds an engine's own kernels, but not a
// BLAS library.
enum class MatmulRows {
  kAny,
  kIndependent,  // Floats and no batch. The bits of a row depend neither on M nor on other rows.
  kGrouped,      // The same, but only `b` has a batch: offsets say which rows each matrix takes.
};

// An operand has stride 0 along an axis that it lacks, and along one of size 1.
struct MatmulLayout {
  std::int64_t size(std::size_t axis) const { return axes[axis].size; }
  std::int64_t stride(std::size_t operand, std::size_t axis) const {
    return axes[axis].strides[operand];
  }
  bool IsDense(std::size_t operand, std::size_t axis) const {
    return size(axis) <= 1 || stride(operand, axis) == 1;
  }
  DataType TypeOf(std::size_t operand) const {
    return is_float32[operand] ? DataType::kFloat32 : dtype;
  }
  std::int64_t outputs() const { return size(kBatch) * size(kM) * size(kN); }

  // Whether M, N and K are all at most 32. Such products are promised to need no BLAS library.
  bool IsSmall() const { return std::max({size(kM), size(kN), size(kK)}) <= 32; }

  // The layout of outᵀ = bᵀ aᵀ. The caller swaps the pointers of `a` and `b`.
  MatmulLayout Transposed() const;

  // The layout for `Map::Copy` from operand `source` of `from` to operand `destination` of `to`.
  static core::Layout CopyLayout(const MatmulLayout& to, std::size_t destination,
                                 const MatmulLayout& from, std::size_t source);

  // Describes the operand's transpose as a column-major BLAS matrix, if its strides allow that.
  // BLAS thus computes outᵀ = bᵀ aᵀ.
  std::optional<Gemm::Matrix> AsBlasMatrix(std::size_t operand, void* data = nullptr) const;

  DataType dtype;  // It is never bool.
  std::array<core::Axis, 4> axes;
  MatmulRows rows = MatmulRows::kAny;
  // Indexed by `MatmulOperand`. With independent rows and a half `dtype`, every operand but `b` may
  // be float32 instead.
  std::array<bool, 4> is_float32{};
};

struct MatmulData {
  // Indexed by `MatmulOperand`. The addend is null if it must not be read, and may equal `out`.
  std::array<void*, 4> pointers;
  std::uint64_t beta, alpha;  // The bits of numbers of the `SumType`.
};

// The accumulator's dtype: float32 for the half types, and uint32 or uint64 for integers.
DataType SumType(DataType dtype);

// The BLAS call for a layout whose `a`, `b` and `out` all pass `AsBlasMatrix`. If there is an
// addend, the caller must have put it in `out`.
Gemm GemmOf(const MatmulLayout& layout, const MatmulData& data);

// Folds `outer` into `inner` if every operand's strides allow it, and tells whether they did.
bool MergeAxes(core::Axis& inner, core::Axis& outer);

}  // namespace infini::ops::inline triops_abi::base
