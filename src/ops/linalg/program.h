#pragma once

// A `Program` is an operator written as a list of steps: copies, norms, tasks and jumps. It is
// built when the plan is made, and holds all the logic, so a backend only runs one routine at a
// time. Libraries work in place on column-major matrices. A program therefore copies its input into
// the output if that has such a layout, and otherwise goes through the workspace.

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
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

// An address whose base is known only at the call: one of its tensors, or the workspace.
struct Address {
  static constexpr int kWorkspace = -1;

  int argument = kWorkspace;  // An index into the call's tensors.
  core::Workspace::Part<char> part{};
  std::int64_t offset = 0;  // In bytes.
};

// A view of a batch of matrices.
struct Matrices {
  // A view of the call's tensor number `argument`.
  Matrices(int argument, const Tensor& layout) : address{argument}, layout(layout) {}

  std::int64_t rows() const { return static_cast<std::int64_t>(layout.size(-2)); }
  std::int64_t columns() const { return static_cast<std::int64_t>(layout.size(-1)); }
  std::int64_t count() const;

  Matrices Transposed(bool is_wanted = true) const;
  Matrices Rows(std::int64_t begin, std::int64_t end) const { return Slice(-2, begin, end); }
  Matrices Columns(std::int64_t begin, std::int64_t end) const { return Slice(-1, begin, end); }
  Matrices Slice(std::int64_t dim, std::int64_t begin, std::int64_t end) const;

  // The diagonal, as a column.
  Matrices Diagonal() const;
  // An empty view, for an operand that a task does not use.
  Matrices None() const { return Rows(0, 0); }

  // Whether they are column-major with one batch stride, and whether they also have no gaps.
  bool IsStridedBatch() const;
  bool IsDense() const;
  // Whether they are dense in row-major order, and not in column-major order.
  bool IsByRows() const { return !IsDense() && Transposed().IsDense(); }

  Address address;
  Tensor layout;
};

// If `a` is one matrix broadcast over the batch, returns that one. It is then factored once, for
// all right-hand sides in `x`.
Matrices SingleIfBroadcast(const Matrices& a, const Matrices& x);

class Program {
 public:
  struct CopyStep {
    core::Layout layout;
    DataType to_dtype, from_dtype;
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
  struct JumpStep {
    std::optional<Address> unless;  // A flag.
    std::size_t target = 0;
  };

  using Step = std::variant<CopyStep, NormStep, TaskStep, JumpStep>;

  explicit Program(const char* op) : op_(op) {}

  // Dense matrices in the workspace, one for each of `like`, and by default of its dtype.
  Matrices Scratch(const Matrices& like, std::int64_t rows, std::int64_t columns,
                   std::optional<DataType> dtype = std::nullopt);
  Matrices Scratch(const Matrices& like, std::optional<DataType> dtype = std::nullopt) {
    return Scratch(like, like.rows(), like.columns(), dtype);
  }
  // Where to compute `out`: in place if it is dense and has that dtype, or else in the workspace.
  Matrices DenseOrScratch(const Matrices& out, std::optional<DataType> dtype = std::nullopt) {
    return out.IsDense() && (!dtype || dtype == out.layout.dtype()) ? out : Scratch(out, dtype);
  }

  // A column of `count` cleared flags. Any matrix of a batch may set one, for the whole batch.
  Matrices Flags(std::int64_t count, Device device);
  // Runs the steps that `then` adds if the flag is set, and else those of `otherwise`. The two
  // share their scratch memory. A GPU waits here for the flag.
  void If(
      const Matrices& flag, const std::function<void()>& then,
      const std::function<void()>& otherwise = [] {});

  // Broadcasts and converts `from`, and returns `to`. It adds no step if both are the same tensor
  // of the call.
  Matrices Copy(const Matrices& to, const Matrices& from);
  void Zero(const Matrices& to);

  // Adds a `kCheckFinite`, which keeps NaN and infinities away from an iteration. Returns `a`.
  Matrices CheckFinite(const Matrices& a);

  // The norm of each row of `a`, as a column; of each column, as a row; or of each whole matrix. By
  // default that is the largest magnitude.
  enum class Of { kRows, kColumns, kMatrix };
  Matrices Norms(const Matrices& a, Of parts,
                 double order = std::numeric_limits<double>::infinity());

  // Adds `task`, which has its routine and options set. If the first operand is a single matrix,
  // the dense batch of each other operand is joined into one wide matrix. Otherwise an operand that
  // is a single matrix is broadcast. Throws if a size does not fit a library's 32-bit integers.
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
