// Runs the tasks of a program on the CPU. Our threads share out a batch, and each calls
// single-threaded LAPACK. Only a few large matrices get OpenBLAS's own threads, one at a time.

#include "cpu/linalg/solver.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <utility>

#include "core/runtime/fail.h"
#include "cpu/linalg/tuning.h"
#include "cpu/primitives/memory.h"
#include "cpu/runtime/openblas.h"
#include "cpu/runtime/parallel.h"
#include "ops/linalg/aux_ops.h"
#include "ops/linalg/checks.h"
#include "ops/linalg/jacobi.h"
#include "ops/linalg/trsm_fallback.h"

namespace infini::ops::inline triops_abi::cpu {

using base::Routine;
using base::Task;

// The failure of the first matrix in a batch, whichever thread finds it.
class Solver::Failure {
 public:
  void Note(std::int64_t matrix, int info) {
    const std::lock_guard lock(mutex_);
    if (info_ != 0 && matrix_ < matrix) return;
    matrix_ = matrix;
    info_ = info;
  }

  void Throw(const char* op, const Task& task) const {
    if (info_ == 0) return;
    if (info_ < 0 || !task.fault) core::Fail(op, "LAPACK failed with info {}", info_);
    core::Throw({*task.fault, op, matrix_, info_});
  }

 private:
  std::mutex mutex_;
  std::int64_t matrix_ = 0;
  int info_ = 0;
};

namespace {

// Whether a `kScale` has any factor other than 1. Ordinary matrices have none. On an EPYC, solving
// for 1024 columns takes 3 times as long without this test.
template <class T>
bool ScalesAny(const Task& task) {
  for (const auto& [range, magnitudes] :
       {std::pair{task.range, task.b}, {task.undone_range, task.c}}) {
    for (std::int64_t matrix = 0; matrix < (magnitudes.stride == 0 ? 1 : task.count); ++matrix) {
      for (int column = 0; column < magnitudes.columns; ++column) {
        for (int row = 0; row < magnitudes.rows; ++row) {
          if (base::ScaleExponent<T>(range, magnitudes, matrix, row, column) != 0) return true;
        }
      }
    }
  }
  return false;
}

template <class T>
void RunAuxOp(const Task& task, Solver::Failure& failure) {
  if (task.routine == Routine::kScale && !ScalesAny<T>(task)) return;
  const std::int64_t chunks = base::ChunksPerMatrix(task.a);
  const std::int64_t rows = std::min<std::int64_t>(task.a.rows, base::kChunkRows);
  ParallelFor(task.count * chunks, (rows + linalg_tuning::kChunkOverhead) * sizeof(T),
              [&](std::int64_t begin, std::int64_t end) {
                for (std::int64_t i = begin; i < end; ++i) {
                  if (!base::ApplyAuxOp<T>(task, i / chunks, i % chunks, 0, 1))
                    return failure.Note(i / chunks, 1);
                }
              });
}

template <class T>
void CheckTriangles(const Task& task, Solver::Failure& failure) {
  ParallelFor(task.count, kCacheLine * task.a.rows, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      const int found = task.routine == Routine::kCheckRank
                            ? int{base::IsNearlySingular<T>(task, i)}
                            : base::FirstBadPivot<T>(task, i);
      if (found != 0) return failure.Note(i, found);
    }
  });
}

template <class T>
void TrsmFallback(const Task& task) {
  const std::int64_t num_rhs = base::TriangularSystem<T>::NumRhs(task);
  ParallelFor(task.count * num_rhs, task.a.rows * sizeof(T),
              [&](std::int64_t begin, std::int64_t end) {
                for (std::int64_t i = begin; i < end; ++i) {
                  const base::TriangularSystem<T> system(task, i / num_rhs, i % num_rhs);
                  if (!system.IsFinite(0, 1)) system.Solve(0, 1, [] {});
                }
              });
}

template <class T>
void SumSquares(const Task& task) {
  const std::int64_t columns = task.a.columns;
  ParallelFor(task.count * columns, task.a.rows * sizeof(T),
              [&](std::int64_t begin, std::int64_t end) {
                for (std::int64_t i = begin; i < end; ++i) {
                  const T* const x = task.a.At<T>(i / columns, i % columns);
                  double sum = 0;
                  for (int row = 0; row < task.a.rows; ++row) sum += double{x[row]} * x[row];
                  *task.b.At<T>(i / columns, i % columns) = static_cast<T>(sum);
                }
              });
}

// Threads share out a batch, or else the pairs of each round.
void Jacobi(const Task& task, Solver::Failure& failure) {
  const auto reduce = [](const auto& values, const auto& /*combine*/) { return values; };
  const int n = task.a.columns;
  const std::int64_t pair_bytes = (std::int64_t{task.a.rows} + n) * 4 * sizeof(double);
  ParallelFor(task.count, kBytesPerThread, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t matrix = first; matrix < last; ++matrix) {
      std::atomic<bool> has_changed = true;
      for (int sweep = 0; has_changed.exchange(false); ++sweep) {
        if (sweep == base::kMaxJacobiSweeps) return failure.Note(matrix, 1);
        for (int round = 0; round < n; ++round) {
          ParallelFor(n / 2, pair_bytes, [&](std::int64_t begin, std::int64_t end) {
            bool any = false;
            for (auto pair = static_cast<int>(begin); pair < end; ++pair)
              any |= base::JacobiPair(task, matrix, round, pair, 0, 1, reduce).Update();
            if (any) has_changed = true;
          });
        }
      }
    }
  });
}

}  // namespace

void Solver::Plan(const Task& task) {
  works_.push_back(base::IsLibraryRoutine(task.routine) ? PlanLapack(op_, task) : LapackWork{});
  // Each caller's memory starts on a multiple of 128 bytes.
  const auto whole_lines = [](std::int64_t count) {
    return math::CeilDiv<std::int64_t>(count, 32) * 32;
  };
  real_bytes_ = std::max<std::int64_t>(
      real_bytes_, whole_lines(works_.back().real_count) * ElementSize(task.dtype));
  integer_count_ = std::max(integer_count_, whole_lines(works_.back().integer_count));
  if (!base::IsLibraryRoutine(task.routine)) return;
  max_callers_ = std::max(max_callers_, std::min<std::int64_t>({task.count, PlannedThreads(),
                                                                OpenBlas::Load(op_).MaxCallers()}));
}

void Solver::Reserve(core::Workspace& workspace) {
  reals_ = workspace.Reserve<char>(max_callers_ * real_bytes_);
  integers_ = workspace.Reserve<int>(max_callers_ * integer_count_);
}

void Solver::Run(const core::Context& context, std::size_t index, const Task& task) const {
  Failure failure;
  if (base::IsLibraryRoutine(task.routine)) CallLibrary(context, works_[index], task, failure);
  base::VisitReal(task.dtype, [&]<class T>(T) {
    if (base::IsAuxOp(task.routine)) RunAuxOp<T>(task, failure);
    if (task.routine == Routine::kCheckDiagonal || task.routine == Routine::kCheckRank)
      CheckTriangles<T>(task, failure);
    if (task.routine == Routine::kTrsmFallback) TrsmFallback<T>(task);
    if (task.routine == Routine::kSumSquares) SumSquares<T>(task);
  });
  if (task.routine == Routine::kJacobi) Jacobi(task, failure);
  failure.Throw(op_, task);
  if (task.routine == Routine::kGeev || task.routine == Routine::kUnscaledGeev)
    Run(context, index, base::UnpackTaskOf(task));
}

void Solver::CallLibrary(const core::Context& context, const LapackWork& counts, const Task& task,
                         Failure& failure) const {
  const std::int64_t width = std::max({task.a.columns, task.b.columns, task.c.columns});
  const std::int64_t elements = width * std::max(task.a.rows, task.b.rows);
  const double work = linalg_tuning::kCallWork +
                      static_cast<double>(elements) * std::min(task.a.rows, task.a.columns);
  const std::int64_t threads = ThreadCount();
  const std::int64_t inner =
      std::clamp<std::int64_t>(elements / linalg_tuning::kElementsPerBlasThread, 1, threads);

  const bool is_shared = task.count > 1 && linalg_tuning::kThreadingLoss * task.count >= inner;
  const auto grain = static_cast<std::int64_t>(std::max(linalg_tuning::kThreadWork / work, 1.0));
  const std::int64_t callers =
      is_shared ? std::min({max_callers_, threads, math::CeilDiv(task.count, grain)}) : 1;
  const bool is_threaded =
      callers == 1 && threads > 1 && elements >= linalg_tuning::kMinThreadedElements;
  const BlasSession session(OpenBlas::Load(op_), static_cast<int>(callers),
                            is_threaded ? static_cast<int>(threads) : 1);

  std::atomic<std::int64_t> next = 0;
  const auto serve = [&](std::int64_t caller, std::int64_t /*end*/) {
    LapackWork own = counts;
    if (own.real_count > 0) own.reals = reals_.In(context) + caller * real_bytes_;
    if (own.integer_count > 0) own.integers = integers_.In(context) + caller * integer_count_;
    for (std::int64_t first = 0; (first = next.fetch_add(grain)) < task.count;) {
      for (std::int64_t i = first; i < std::min(first + grain, task.count); ++i) {
        int info = RunLapack(task, i, own);
        if (info == 0 && base::ChecksDiagonal(task.routine))
          info = base::VisitReal(task.dtype,
                                 [&]<class T>(T) { return base::FirstBadPivot<T>(task, i); });
        if (info != 0) return failure.Note(i, info);
      }
    }
  };
  if (is_threaded) return WithOpenMpAsleep(OpenBlas::Load(op_), [&] { serve(0, 1); });
  ParallelFor(callers, kBytesPerThread, serve);
}

}  // namespace infini::ops::inline triops_abi::cpu
