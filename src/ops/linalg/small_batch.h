#pragma once

// A call on a batch of small matrices, as the algorithms of math/small take it. Variants of an
// operator become views here: an upper triangle is a lower one with both axes reversed, and X A = B
// is Aᵀ Xᵀ = Bᵀ.

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "core/runtime/fault.h"
#include "core/tensor/layout.h"
#include "infini/ops/inline_vector.h"
#include "infini/ops/tensor.h"
#include "math/small/job.h"

namespace infini::ops::inline triops_abi::base {

// Whether `a` holds at least one matrix, which is small and not empty.
bool IsSmall(const Tensor& a);

class SmallBatch {
 public:
  using Data = std::array<void*, core::kMaxOperands>;

  // How one matrix of a tensor maps to the lines (rows or columns) of a tile.
  struct Operand {
    math::small::Tile tile;
    int lines;
    int length;
    std::int64_t line_stride;
    std::int64_t stride;
    std::int64_t start;  // The offset of the first line's first element in the matrix.
  };

  // The operands are the tensors, in the order of the parameters, and `Data` has their pointers.
  // `b` and `out` may hold vectors.
  static SmallBatch Solve(math::small::System system, const Tensor& a, const Tensor& b, bool upper,
                          bool left, const Tensor& out);
  static SmallBatch Invert(math::small::System system, const Tensor& a, bool upper,
                           const Tensor& out);
  static SmallBatch Cholesky(const Tensor& a, bool upper, const Tensor& out);
  // `q` is empty if it is not wanted.
  static SmallBatch Qr(const Tensor& a, const Tensor& r, const Tensor& q);
  static SmallBatch Geqrf(const Tensor& a, const Tensor& packed, const Tensor& tau);
  static SmallBatch Eigh(const Tensor& a, bool upper, const Tensor& values, const Tensor& vectors);
  static SmallBatch Svd(const Tensor& a, const Tensor& u, const Tensor& s, const Tensor& vh);

  // Splits the right-hand sides of each matrix among thread groups that take up to `max_rhs` each.
  SmallBatch SplitRhs(int max_rhs) const;

  // Whether some matrix of an input in host memory is graded: whether its rows, its columns or its
  // non-negative diagonal differ widely in scale. It is for `Eigh` and `Svd`.
  bool HasGraded(const void* input) const;

  // The larger dimension of the input.
  int order() const { return job.lines > job.length ? job.lines : job.length; }
  core::Fault::Kind fault() const;

  math::small::Job job;
  DataType dtype;
  core::Layout groups;  // One element for each thread group. A matrix's groups are adjacent.
  InlineVector<Operand> operands{};
  std::size_t inputs = 1;
  std::int64_t num_rhs = 0;
  std::int64_t groups_per_matrix = 1;
  int last_num_rhs = 0;  // The right-hand sides of a matrix's last group.
};

}  // namespace infini::ops::inline triops_abi::base
