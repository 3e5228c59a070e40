#pragma once

// An operator of linear algebra as a list of copies, norms and tasks, which is written when the
// plan is made. Libraries work in place on column-major matrices, so a program copies its input to
// where the result is wanted if they can work there, and else goes through the workspace.

#include <array>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <variant>
#include <vector>

#include "core/dispatch/workspace.h"
#include "core/tensor/layout.h"
#include "infini/ops/tensor.h"
#include "ops/linalg/task.h"

namespace infini::ops::inline triops_abi::base {

// An address that is known at the call.
struct Address {
  static constexpr int kWorkspace = -1;

  int argument = kWorkspace;  // Among the call's tensors.
  core::Workspace::Part<char> part{};
  std::int64_t offset = 0;  // In bytes.
};

// A batch of matrices.
struct Matrices {
  // Those of one of the call's tensors.
  Matrices(int argument, const Tensor& layout) : address{argument}, layout(layout) {}

  std::int64_t rows() const { return static_cast<std::int64_t>(layout.size(-2)); }
  std::int64_t columns() const { return static_cast<std::int64_t>(layout.size(-1)); }
  std::int64_t count() const;

  Matrices Transposed(bool really = true) const;
  Matrices Rows(std::int64_t begin, std::int64_t end) const { return Slice(-2, begin, end); }
  Matrices Columns(std::int64_t begin, std::int64_t end) const { return Slice(-1, begin, end); }
  Matrices Slice(std::int64_t dim, std::int64_t begin, std::int64_t end) const;

  // The diagonal, as a column.
  Matrices Diagonal() const;
  // An operand that a task does without.
  Matrices None() const { return Rows(0, 0); }

  // Whether a library can read them as they are, and whether they also have no gaps.
  bool IsStridedBatch() const;
  bool IsDense() const;
  // Whether only their transposes are dense.
  bool IsByRows() const { return !IsDense() && Transposed().IsDense(); }

  Address address;
  Tensor layout;
};

// If the whole batch has the same `a`, that one: it is factored once, for all sides of `x`.
Matrices SingleIfBroadcast(const Matrices& a, const Matrices& x);

class Program {
 public:
  struct CopyStep {
    core::Layout layout;
    DataType dtype;
    Address to;
    std::optional<Address> from;  // Zeros if it is absent.
  };
  struct NormStep {
    Matrices to, from;
    double order;
  };
  struct TaskStep {
    Task task;  // Without its pointers.
    std::array<Address, 4> addresses;
  };

  using Step = std::variant<CopyStep, NormStep, TaskStep>;

  explicit Program(const char* op) : op_(op) {}

  // Dense matrices in the workspace, one for each of `like`, and by default of its dtype.
  Matrices Scratch(const Matrices& like, std::int64_t rows, std::int64_t columns,
                   std::optional<DataType> dtype = std::nullopt);
  Matrices Scratch(const Matrices& like) { return Scratch(like, like.rows(), like.columns()); }
  // Where to compute `out`: in itself if it is dense.
  Matrices DenseOrScratch(const Matrices& out) { return out.IsDense() ? out : Scratch(out); }

  // `from` is broadcast. Nothing moves if `to` is its own `DenseOrScratch`. Returns `to`.
  Matrices Copy(const Matrices& to, const Matrices& from);
  void Zero(const Matrices& to);

  // Adds the `kCheckFinite` that keeps NaN and infinities from an iteration. Returns `a`.
  Matrices CheckFinite(const Matrices& a);

  // The norm of each row of `a`, as a column; of each column, as a row; or of each whole matrix. By
  // default that is the largest magnitude.
  enum class Of { kRows, kColumns, kMatrix };
  Matrices Norms(const Matrices& a, Of parts,
                 double order = std::numeric_limits<double>::infinity());

  // `task` has the routine and its options. If the first operand is one matrix, the others' dense
  // batches are laid side by side; one matrix among the others serves the whole batch. Throws if a
  // size does not fit a library's integers.
  void Add(Task task, std::initializer_list<Matrices> operands);

  const char* op() const { return op_; }
  const std::vector<Step>& steps() const { return steps_; }
  const core::Workspace& workspace() const { return workspace_; }

 private:
  const char* op_;
  std::vector<Step> steps_;
  core::Workspace workspace_;
};

}  // namespace infini::ops::inline triops_abi::base
