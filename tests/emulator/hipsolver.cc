// A stand-in for hipSOLVER and for the solvers of hipBLAS: the host's LAPACK, in the order of the
// handle's stream. It counts its workspace in the units of ROCm 6 or 7, and works in it.

#include "hipsolver/hipsolver.h"

#include <cblas.h>
#include <lapack.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "cpu/linalg/fortran.h"
#include "hipblas/hipblas.h"
#include "rocblas.h"

// NOLINTBEGIN(readability-identifier-naming)

namespace {

// LAPACK's info, which may not tell of a bad argument.
int Lapack(auto routine, auto... arguments) {
  int info = 0;
  infini::ops::cpu::CallFortran(routine, arguments..., &info);
  if (info >= 0) return info;
  std::fprintf(stderr, "emulator: argument %d of a solver is bad\n", -info);
  std::abort();
}

// What every routine asks for: enough for LAPACK, on matrices whose larger dimension is `extent`.
template <class T>
int BytesFor(int extent) {
  return (2 * extent * extent + 6 * extent + 1) * static_cast<int>(sizeof(T));
}

// Whether a routine's workspace is counted in bytes on ROCm 7 too.
enum class Unit { kBytes, kElementsOn7 };
using enum Unit;

template <class T>
int BytesOf(Unit unit) {
  return unit == kElementsOn7 && hipsolverVersionMajor >= 3 ? sizeof(T) : 1;
}

template <class T>
hipsolverStatus_t Query(Unit unit, int extent, int* size) {
  if (extent > 10000) return HIPSOLVER_STATUS_INVALID_VALUE;  // The bytes would overflow.
  *size = (BytesFor<T>(extent) + EmulatorControls()->extra_work_bytes) / BytesOf<T>(unit);
  return HIPSOLVER_STATUS_SUCCESS;
}

// `step(elements)` gets the workspace's size, and returns the info of the first matrix.
template <class T>
hipsolverStatus_t Submit(hipsolverHandle_t handle, Unit unit, int extent, T* work, int size,
                         int* info, const auto& step) {
  const int bytes = size * BytesOf<T>(unit);
  emulator::BlasHandle& library = emulator::HandleOf(handle);
  const bool is_accepted =
      work != nullptr && bytes >= BytesFor<T>(extent) && library.SetWorkspace(work, bytes) &&
      library.Run(bytes, [=] { *info = step(bytes / static_cast<int>(sizeof(T))); });
  return is_accepted ? HIPSOLVER_STATUS_SUCCESS : HIPSOLVER_STATUS_INVALID_VALUE;
}

// A routine of hipBLAS, which needs a byte of workspace for each of a matrix's `elements`.
hipblasStatus_t ForEach(hipblasHandle_t handle, int count, std::size_t elements, const auto& step) {
  const bool is_accepted = emulator::HandleOf(handle).Run(count * elements, [=] {
    for (int i = 0; i < count; ++i) step(i);
  });
  return is_accepted ? HIPBLAS_STATUS_SUCCESS : HIPBLAS_STATUS_INVALID_VALUE;
}

char Letter(hipsolverFillMode_t triangle) {
  return triangle == HIPSOLVER_FILL_MODE_UPPER ? 'U' : 'L';
}
char Letter(hipsolverOperation_t operation) { return operation == HIPSOLVER_OP_T ? 'T' : 'N'; }

template <class T>
auto Substitution(auto trsm, hipblasSideMode_t side, hipblasFillMode_t triangle,
                  hipblasOperation_t operation, hipblasDiagType_t diagonal, int m, int n, T alpha,
                  int lda, int ldb) {
  return [=](const T* a, T* b) {
    trsm(CblasColMajor, side == HIPBLAS_SIDE_LEFT ? CblasLeft : CblasRight,
         triangle == HIPBLAS_FILL_MODE_UPPER ? CblasUpper : CblasLower,
         operation == HIPBLAS_OP_T ? CblasTrans : CblasNoTrans,
         diagonal == HIPBLAS_DIAG_UNIT ? CblasUnit : CblasNonUnit, m, n, alpha, a, lda, b, ldb);
  };
}

}  // namespace

hipsolverStatus_t hipsolverCreate(hipsolverHandle_t* handle) {
  *handle = emulator::BlasHandle::Create();
  return *handle != nullptr ? HIPSOLVER_STATUS_SUCCESS : HIPSOLVER_STATUS_ALLOC_FAILED;
}

hipsolverStatus_t hipsolverSetStream(hipsolverHandle_t handle, hipStream_t stream) {
  emulator::HandleOf(handle).SetStream(stream);
  return HIPSOLVER_STATUS_SUCCESS;
}

template <class T>
int Eigenvectors(auto syevd, hipsolverFillMode_t triangle, int n, T* a, int lda, T* values, T* work,
                 int size) {
  std::vector<int> integers(3 + 5 * n);
  return Lapack(syevd, 'V', Letter(triangle), n, a, lda, values, work, size, integers.data(),
                3 + 5 * n);
}

// On such a matrix, a GPU's syevd gives vectors that are not orthogonal, and so does this one.
template <class T>
bool HasSquareThatUnderflows(const T* a, int count) {
  return std::any_of(a, a + count, [](T x) { return x != 0 && !std::isnormal(x * x); });
}

using Fill = hipsolverFillMode_t;
using Operation = hipsolverOperation_t;
using Status = hipsolverStatus_t;

// As in the library, syevd skips `n` elements of its workspace, and may then use the whole size.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TRIOPS_DEFINE(S, s, T)                                                                     \
  Status hipsolver##S##getrf_bufferSize(void*, int m, int, T*, int, int* lwork) {                  \
    return Query<T>(kBytes, m, lwork);                                                             \
  }                                                                                                \
  Status hipsolver##S##getrf(void* h, int m, int n, T* a, int lda, T* work, int lwork,             \
                             int* pivots, int* info) {                                             \
    return Submit(h, kBytes, m, work, lwork, info,                                                 \
                  [=](int) { return Lapack(s##getrf_, m, n, a, lda, pivots); });                   \
  }                                                                                                \
  Status hipsolver##S##getrs_bufferSize(void*, Operation, int n, int, T*, int, int*, T*, int,      \
                                        int* lwork) {                                              \
    return Query<T>(kBytes, n, lwork);                                                             \
  }                                                                                                \
  Status hipsolver##S##getrs(void* h, Operation op, int n, int k, T* a, int lda, int* pivots,      \
                             T* b, int ldb, T* work, int lwork, int* info) {                       \
    return Submit(h, kBytes, n, work, lwork, info, [=](int) {                                      \
      return Lapack(s##getrs_, Letter(op), n, k, a, lda, pivots, b, ldb);                          \
    });                                                                                            \
  }                                                                                                \
  Status hipsolver##S##potrf_bufferSize(void*, Fill, int n, T*, int, int* lwork) {                 \
    return Query<T>(kBytes, n, lwork);                                                             \
  }                                                                                                \
  Status hipsolver##S##potrf(void* h, Fill fill, int n, T* a, int lda, T* work, int lwork,         \
                             int* info) {                                                          \
    return Submit(h, kBytes, n, work, lwork, info,                                                 \
                  [=](int) { return Lapack(s##potrf_, Letter(fill), n, a, lda); });                \
  }                                                                                                \
  Status hipsolver##S##potrfBatched_bufferSize(void*, Fill, int n, T**, int, int* lwork, int) {    \
    return Query<T>(kBytes, n, lwork);                                                             \
  }                                                                                                \
  Status hipsolver##S##potrfBatched(void* h, Fill fill, int n, T** a, int lda, T* work, int lwork, \
                                    int* info, int count) {                                        \
    return Submit(h, kBytes, n, work, lwork, info, [=](int) {                                      \
      for (int i = 0; i < count; ++i) info[i] = Lapack(s##potrf_, Letter(fill), n, a[i], lda);     \
      return info[0];                                                                              \
    });                                                                                            \
  }                                                                                                \
  Status hipsolver##S##geqrf_bufferSize(void*, int, int n, T*, int, int* lwork) {                  \
    return Query<T>(kBytes, n, lwork);                                                             \
  }                                                                                                \
  Status hipsolver##S##geqrf(void* h, int m, int n, T* a, int lda, T* tau, T* work, int lwork,     \
                             int* info) {                                                          \
    return Submit(h, kBytes, n, work, lwork, info,                                                 \
                  [=](int size) { return Lapack(s##geqrf_, m, n, a, lda, tau, work, size); });     \
  }                                                                                                \
  Status hipsolver##S##orgqr_bufferSize(void*, int, int n, int, T*, int, T*, int* lwork) {         \
    return Query<T>(kElementsOn7, n, lwork);                                                       \
  }                                                                                                \
  Status hipsolver##S##orgqr(void* h, int m, int n, int k, T* a, int lda, T* tau, T* work,         \
                             int lwork, int* info) {                                               \
    return Submit(h, kElementsOn7, n, work, lwork, info,                                           \
                  [=](int size) { return Lapack(s##orgqr_, m, n, k, a, lda, tau, work, size); });  \
  }                                                                                                \
  Status hipsolver##S##ormqr_bufferSize(void*, hipsolverSideMode_t, Operation, int, int n, int,    \
                                        T*, int, T*, T*, int, int* lwork) {                        \
    return Query<T>(kElementsOn7, n, lwork);                                                       \
  }                                                                                                \
  Status hipsolver##S##ormqr(void* h, hipsolverSideMode_t, Operation op, int m, int n, int k,      \
                             T* a, int lda, T* tau, T* c, int ldc, T* work, int lwork,             \
                             int* info) {                                                          \
    return Submit(h, kElementsOn7, n, work, lwork, info, [=](int size) {                           \
      return Lapack(s##ormqr_, 'L', Letter(op), m, n, k, a, lda, tau, c, ldc, work, size);         \
    });                                                                                            \
  }                                                                                                \
  Status hipsolver##S##syevd_bufferSize(void*, hipsolverEigMode_t, Fill, int n, T*, int, T*,       \
                                        int* lwork) {                                              \
    return Query<T>(kElementsOn7, n, lwork);                                                       \
  }                                                                                                \
  Status hipsolver##S##syevd(void* h, hipsolverEigMode_t, Fill fill, int n, T* a, int lda,         \
                             T* values, T* work, int lwork, int* info) {                           \
    return Submit(h, kElementsOn7, n, work + n, lwork, info, [=](int size) {                       \
      const bool skews = HasSquareThatUnderflows(a, n * lda);                                      \
      const int found = Eigenvectors(s##syevd_, fill, n, a, lda, values, work + n, size);          \
      if (skews) a[0] += 1;                                                                        \
      return found;                                                                                \
    });                                                                                            \
  }                                                                                                \
  Status hipsolver##S##gesvd_bufferSize(void*, signed char, signed char, int m, int, int* lwork) { \
    return Query<T>(kElementsOn7, m, lwork);                                                       \
  }                                                                                                \
  Status hipsolver##S##gesvd(void* h, signed char left, signed char right, int m, int n, T* a,     \
                             int lda, T* values, T* u, int ldu, T* v, int ldv, T* work, int lwork, \
                             T* superdiagonal, int* info) {                                        \
    return Submit(h, kElementsOn7, m, work, lwork, info, [=](int size) {                           \
      std::fill_n(superdiagonal, std::min(m, n) - 1, T{0});                                        \
      return Lapack(s##gesvd_, static_cast<char>(left), static_cast<char>(right), m, n, a, lda,    \
                    values, u, ldu, v, ldv, work, size);                                           \
    });                                                                                            \
  }                                                                                                \
  hipblasStatus_t hipblas##S##trsmStridedBatched(                                                  \
      void* h, hipblasSideMode_t side, hipblasFillMode_t fill, hipblasOperation_t op,              \
      hipblasDiagType_t diagonal, int m, int n, const T* alpha, T* a, int lda,                     \
      hipblasStride a_stride, T* b, int ldb, hipblasStride b_stride, int count) {                  \
    const auto solve =                                                                             \
        Substitution(cblas_##s##trsm, side, fill, op, diagonal, m, n, *alpha, lda, ldb);           \
    return ForEach(h, count, std::size_t{1} * m * n,                                               \
                   [=](int i) { solve(a + i * a_stride, b + i * b_stride); });                     \
  }                                                                                                \
  hipblasStatus_t hipblas##S##getrfStridedBatched(                                                 \
      void* h, int n, T* a, int lda, hipblasStride a_stride, int* pivots,                          \
      hipblasStride pivot_stride, int* info, int count) {                                          \
    return ForEach(h, count, std::size_t{pivots != nullptr} * n * n, [=](int i) {                  \
      info[i] = Lapack(s##getrf_, n, n, a + i * a_stride, lda, pivots + i * pivot_stride);         \
    });                                                                                            \
  }                                                                                                \
  hipblasStatus_t hipblas##S##getrsStridedBatched(                                                 \
      void* h, hipblasOperation_t op, int n, int k, T* a, int lda, hipblasStride a_stride,         \
      const int* pivots, hipblasStride pivot_stride, T* b, int ldb, hipblasStride b_stride,        \
      int* bad_argument, int count) {                                                              \
    *bad_argument = 0;                                                                             \
    return ForEach(h, count, std::size_t{1} * n * k, [=](int i) {                                  \
      Lapack(s##getrs_, op == HIPBLAS_OP_T ? 'T' : 'N', n, k, a + i * a_stride, lda,               \
             pivots + i * pivot_stride, b + i * b_stride, ldb);                                    \
    });                                                                                            \
  }
// NOLINTEND(bugprone-macro-parentheses)

TRIOPS_DEFINE(S, s, float)
TRIOPS_DEFINE(D, d, double)

// NOLINTEND(readability-identifier-naming)
