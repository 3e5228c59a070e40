// Calls LAPACK's Fortran routines directly, with the declarations of LAPACKE's lapack.h. Every
// OpenBLAS has those, whereas a separate liblapacke may be bound to another LAPACK, with other
// threads.

#include "cpu/linalg/lapack.h"

#include <cblas.h>
#include <lapack.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>

#include "core/runtime/fail.h"
#include "cpu/linalg/block_triangular.h"
#include "cpu/linalg/fortran.h"
#include "cpu/runtime/openblas.h"
#include "cpu/runtime/stack.h"
#include "ops/linalg/find_typed.h"

#define TRIOPS_CBLAS(name) TRIOPS_FIND_TYPED(OpenBlas::Load("cpu"), cblas_s##name, cblas_d##name)
#define TRIOPS_LAPACK(name) TRIOPS_FIND_TYPED(OpenBlas::Load("cpu"), s##name##_, d##name##_)

namespace infini::ops::inline triops_abi::cpu {
namespace {

using base::Task;
using enum base::Routine;

// As LAPACK's `lwork`, this asks for the best size of the workspace.
constexpr int kQuery = -1;

template <class T>
void Substitute(const Task& task, const T* a, T* b, bool is_query) {
  const auto trsm = TRIOPS_CBLAS(trsm);
  const auto trsv = TRIOPS_CBLAS(trsv);
  if (is_query) return;
  const auto triangle = task.is_upper ? CblasUpper : CblasLower;
  const auto operation = task.is_transposed ? CblasTrans : CblasNoTrans;
  const auto diagonal = task.has_unit_diagonal ? CblasUnit : CblasNonUnit;
  // One right-hand side goes to trsv, as trsm would first pack the triangle.
  if (task.b.columns == 1 && !task.is_on_right)
    return trsv(CblasColMajor, triangle, operation, diagonal, task.a.rows, a, task.a.pitch, b, 1);
  trsm(CblasColMajor, task.is_on_right ? CblasRight : CblasLeft, triangle, operation, diagonal,
       task.b.rows, task.b.columns, 1, a, task.a.pitch, b, task.b.pitch);
}

// Runs one of the least-squares drivers that reveal the rank.
template <class T>
int Fit(const Task& task, std::int64_t i, T* work, int size, int* integers) {
  const int m = task.a.rows;
  const int n = task.a.columns;
  int rank = 0;
  int info = 0;
  const auto fit = [&](auto routine, auto* values, auto... more) {
    CallFortran(routine, m, n, task.b.columns, task.a.At<T>(i), task.a.pitch, task.b.At<T>(i),
                task.b.pitch, values, static_cast<T>(task.rcond), &rank, work, size, more...,
                &info);
  };
  if (task.routine == kGelsy) {
    if (size != kQuery) std::fill_n(integers, n, 0);  // Every column is free to move.
    fit(TRIOPS_LAPACK(gelsy), integers);
  }
  if (task.routine == kGelsd) fit(TRIOPS_LAPACK(gelsd), task.d.At<T>(i), integers);
  if (task.routine == kGelss) fit(TRIOPS_LAPACK(gelss), task.d.At<T>(i));
  if (size == kQuery) return info;
  *task.c.At<std::int64_t>(i) = rank;
  // The residuals are summed from the rows after the solution. A deficient rank makes them NaN.
  for (int column = 0; rank < n && n < m && column < task.b.columns; ++column)
    task.b.At<T>(i, column)[n] = std::numeric_limits<T>::quiet_NaN();
  return info;
}

// The columns that `UnscaledGeev` takes from its workspace: two long complex ones, and two real.
constexpr int kGeevColumns = 2 * sizeof(LongComplex) / sizeof(double) + 2;

// The steps of geev without its first, which scales a matrix of a huge norm down and so flushes the
// small elements. Each diagonal block is balanced by itself, and is scaled up by itself, as hseqr
// ignores elements below 1e-292. That commutes with the Schur vectors, which are block-diagonal.
template <class T>
int UnscaledGeev(const Task& task, std::int64_t matrix, T* work, int size, int* integers) {
  const int n = task.a.rows;
  T* const h = task.a.At<T>(matrix);
  T* const real = task.b.At<T>(matrix);
  T* const imaginary = real + n;
  T* const z = task.d.At<T>(matrix);
  const std::span x(reinterpret_cast<LongComplex*>(work), n);
  const std::span y(x.data() + n, n);
  work += std::int64_t{kGeevColumns} * n;
  size -= kGeevColumns * n;
  T* const keys = work - n;
  T* const tau = keys - n;
  int* const order = integers;
  int* const exponents = order + n;
  int* const shifts = exponents + n;
  const auto for_blocks = [&](const auto& visit) {
    for (int first = 0, end = 0; first < n; first = end) {
      while (end < n && keys[order[end]] == keys[order[first]]) ++end;
      visit(first, end);
    }
  };

  int info = 0;
  PermuteToBlocks(h, n, z, order, keys);
  for_blocks([&](int first, int end) {
    int unused[2];
    CallFortran(TRIOPS_LAPACK(gebal), 'S', end - first, task.a.At<T>(matrix, first) + first, n,
                unused, unused + 1, tau + first, &info);
    T largest = std::numeric_limits<T>::denorm_min();
    for (int j = first; j < end; ++j) {
      exponents[j] = std::ilogb(tau[j]);
      for (int i = first; i < end; ++i)
        largest = std::max(largest, std::fabs(task.a.At<T>(matrix, j)[i]));
    }
    BalanceAbove(h, n, first, end, exponents);
    std::fill(shifts + first, shifts + end, std::max(-std::ilogb(largest), 0));
    ScaleBlock(h, n, first, end, shifts[first]);
  });
  CallFortran(TRIOPS_LAPACK(gehrd), n, 1, n, h, n, tau, work, size, &info);
  std::copy_n(h, std::int64_t{n} * n, z);
  CallFortran(TRIOPS_LAPACK(orghr), n, 1, n, z, n, tau, work, size, &info);
  CallFortran(TRIOPS_LAPACK(hseqr), 'S', 'V', n, 1, n, h, n, real, imaginary, z, n, work, size,
              &info);
  if (info != 0) return info;
  for_blocks([&](int first, int end) { ScaleBlock(h, n, first, end, -shifts[first]); });
  for (int k = 0; k < 2 * n; ++k) real[k] = std::ldexp(real[k], -shifts[k % n]);

  for (int k = 0; k < n; ++k) {
    if (imaginary[k] < 0) continue;
    const int last = imaginary[k] > 0 ? k + 1 : k;
    SchurVector(h, n, {real[k], imaginary[k]}, x.first(last + 1));
    TransformBack(z, exponents, x.first(last + 1), y);
    // A conjugate pair has a second column, for the imaginary parts.
    for (int i = 0; i < n; ++i) task.c.At<T>(matrix, last)[order[i]] = static_cast<T>(y[i].imag());
    for (int i = 0; i < n; ++i) task.c.At<T>(matrix, k)[order[i]] = static_cast<T>(y[i].real());
  }
  return 0;
}

// Runs the task on matrix `i`, or with a `size` of `kQuery` asks for its workspace. Returns `info`.
template <class T>
int Invoke(const Task& task, std::int64_t i, T* work, int size, int* integers, int integer_count) {
  const bool is_query = size == kQuery;
  const int m = task.a.rows;
  const int n = task.a.columns;
  const int lda = task.a.pitch;
  T* const a = task.a.At<T>(i);
  T* const b = task.b.At<T>(i);
  T* const c = task.c.At<T>(i);
  T* const d = task.d.At<T>(i);
  const char triangle = task.is_upper ? 'U' : 'L';
  const char operation = task.is_transposed ? 'T' : 'N';
  const char vectors = task.c.columns == m ? 'A' : 'S';
  int info = 0;
  const auto call = [&](auto routine, auto... arguments) {
    CallFortran(routine, arguments..., &info);
  };
  // For a routine that has no workspace, and so no query.
  const auto call_plain = [&](auto routine, auto... arguments) {
    if (!is_query) call(routine, arguments...);
  };
  if (task.routine == kTrsm) Substitute(task, a, b, is_query);
  if (task.routine == kGetrf) call_plain(TRIOPS_LAPACK(getrf), n, n, a, lda, task.b.At<int>(i));
  if (task.routine == kGetrs) {
    call_plain(TRIOPS_LAPACK(getrs), operation, n, task.c.columns, a, lda, task.b.At<int>(i), c,
               task.c.pitch);
  }
  if (task.routine == kPotrf) call_plain(TRIOPS_LAPACK(potrf), triangle, n, a, lda);
  if (task.routine == kPotri) call_plain(TRIOPS_LAPACK(potri), triangle, n, a, lda);
  if (task.routine == kGeqrf) call(TRIOPS_LAPACK(geqrf), m, n, a, lda, b, work, size);
  if (task.routine == kOrgqr) call(TRIOPS_LAPACK(orgqr), m, n, task.b.rows, a, lda, b, work, size);
  if (task.routine == kOrmqr) {
    call(TRIOPS_LAPACK(ormqr), 'L', operation, m, task.c.columns, task.b.rows, a, lda, b, c,
         task.c.pitch, work, size);
  }
  if (task.routine == kSyevd)
    call(TRIOPS_LAPACK(syevd), 'V', 'L', n, a, lda, b, work, size, integers, integer_count);
  if (task.routine == kGeev || task.routine == kUnscaledGeev) {
    call(TRIOPS_LAPACK(geev), 'N', 'V', n, a, lda, b, is_query ? b : b + n, d, 1, c, task.c.pitch,
         work, size);
  }
  if (task.routine == kGesvd) {
    call(TRIOPS_LAPACK(gesvd), vectors, vectors, m, n, a, lda, b, c, task.c.pitch, d, task.d.pitch,
         work, size);
  }
  if (task.routine == kGesdd) {
    call(TRIOPS_LAPACK(gesdd), vectors, m, n, a, lda, b, c, task.c.pitch, d, task.d.pitch, work,
         size, integers);
  }
  if (task.routine >= kGelsy) return Fit(task, i, work, size, integers);
  return info;
}

// LAPACK computes its workspace size in 32 bits, which may wrap. This bounds the largest terms.
double WorkBound(const Task& task) {
  constexpr double kBlock = 64;
  const double k = std::min(task.a.rows, task.a.columns);
  if (task.routine == kGeqrf || task.routine == kOrgqr) return kBlock * task.a.columns;
  if (task.routine == kOrmqr) return kBlock * task.c.columns;
  if (task.routine == kSyevd) return 2 * k * k + kBlock * k;
  if (task.routine == kGesvd || task.routine == kGesdd)
    return 4 * k * k + kBlock * (k + task.c.columns);
  if (task.routine == kGelsy || task.routine == kGelsd || task.routine == kGelss)
    return k * k + (k + kBlock) * task.b.columns + kBlock * task.a.columns;
  return 0;
}

}  // namespace

LapackWork PlanLapack(const char* op, const Task& task) {
  OpenBlas::Load(op);
  double reals = WorkBound(task);
  int integers = 0;
  constexpr int kMax = std::numeric_limits<int>::max();
  if (reals <= kMax) {
    reals = base::VisitReal(task.dtype, [&]<class T>(T best) -> double {
      // Even for a query, some routines have tens of kilobytes of local arrays.
      RunWithStack(kLoopStackBytes, [&] { Invoke(task, 0, &best, kQuery, &integers, kQuery); });
      // The size comes back as a `T`, which may have rounded it down.
      return std::ceil(best * (1 + 2.0 * std::numeric_limits<T>::epsilon()));
    });
  }
  if (reals > kMax) {
    core::Fail(
        op, "a matrix is {} by {}; expected one whose scratch memory LAPACK can count in 32 bits",
        task.a.rows, task.a.columns);
  }
  if (task.routine == kGesdd) integers = 8 * task.a.columns;
  if (task.routine == kUnscaledGeev) {
    integers = 3 * task.a.rows;
    reals += kGeevColumns * task.a.rows;
  }
  if (task.routine == kGelsy) integers = task.a.columns;
  return {static_cast<int>(reals), integers};
}

int RunLapack(const Task& task, std::int64_t matrix, const LapackWork& work) {
  if (task.routine == kUnscaledGeev)
    return UnscaledGeev(task, matrix, static_cast<double*>(work.reals), work.real_count,
                        work.integers);
  return base::VisitReal(task.dtype, [&]<class T>(T) {
    return Invoke(task, matrix, static_cast<T*>(work.reals), work.real_count, work.integers,
                  work.integer_count);
  });
}

}  // namespace infini::ops::inline triops_abi::cpu
