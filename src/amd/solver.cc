// hipSOLVER's regular interface, and the routines of LAPACK that are in hipBLAS. Every call passes
// a workspace, because a handle remembers the last one, and would reuse it in a call that passed
// none.

#include <hipsolver/hipsolver.h>

#include <algorithm>
#include <string>
#include <tuple>

#include "blas.h"
#include "core/runtime/fault.h"
#include "gpu/linalg/library.h"
#include "math/divider.h"
#include "ops/linalg/find_typed.h"

#define TRIOPS_HIPBLAS(name) \
  TRIOPS_FIND_TYPED(Blas::Library(call.op), hipblasS##name, hipblasD##name)
#define TRIOPS_HIPSOLVER(name) \
  TRIOPS_FIND_TYPED(Library(call.op), hipsolverS##name, hipsolverD##name)

namespace infini::ops::inline triops_abi::amd {
namespace {

using enum base::Routine;

const core::SharedLibrary& Library(const char* op) {
  static const core::SharedLibrary library(op, "hipSOLVER, of ROCm", {TRIOPS_HIPSOLVER_FILES});
  return library;
}

void CheckSolver(hipsolverStatus_t status, const char* action, const char* op) {
  if (status == HIPSOLVER_STATUS_SUCCESS) return;
  const std::string reason = status == HIPSOLVER_STATUS_ALLOC_FAILED
                                 ? "out of memory"
                                 : "hipsolverStatus_t " + std::to_string(status);
  core::ThrowVendorError(op, action, reason.c_str());
}

// These are the strided forms. Those that take arrays of pointers copy them to the host and wait,
// for triangles above order 32, which a graph cannot capture.
template <class T>
hipblasStatus_t CallStridedBatched(const SolverCall& call) {
  const base::Task& task = call.task;
  const auto operation = task.is_transposed ? HIPBLAS_OP_T : HIPBLAS_OP_N;
  const auto count = static_cast<int>(task.count);
  const auto& [a, b, c] = std::tie(task.a, task.b, task.c);
  if (task.routine == kGetrf) {
    return TRIOPS_HIPBLAS(getrfStridedBatched)(call.handle, a.rows, a.At<T>(0), a.pitch, a.stride,
                                               b.At<int>(0), b.stride, call.info, count);
  }
  if (task.routine == kGetrs) {
    int bad_argument = 0;  // The returned status reports this too.
    return TRIOPS_HIPBLAS(getrsStridedBatched)(
        call.handle, operation, a.rows, c.columns, a.At<T>(0), a.pitch, a.stride, b.At<int>(0),
        b.stride, c.At<T>(0), c.pitch, c.stride, &bad_argument, count);
  }
  const T one = 1;
  return TRIOPS_HIPBLAS(trsmStridedBatched)(
      call.handle, task.is_on_right ? HIPBLAS_SIDE_RIGHT : HIPBLAS_SIDE_LEFT,
      task.is_upper ? HIPBLAS_FILL_MODE_UPPER : HIPBLAS_FILL_MODE_LOWER, operation,
      task.has_unit_diagonal ? HIPBLAS_DIAG_UNIT : HIPBLAS_DIAG_NON_UNIT, b.rows, b.columns, &one,
      a.At<T>(0), a.pitch, a.stride, b.At<T>(0), b.pitch, b.stride, count);
}

void CallBlas(const SolverCall& call) {
  CheckBlas(
      base::VisitReal(call.task.dtype, [&]<class T>(T) { return CallStridedBatched<T>(call); }),
      "solve in hipBLAS", call.op);
}

std::size_t BlasWorkBytes(SolverCall call) {
  int device = 0;
  Check(hipGetDevice(&device), "find the current device", call.op);
  const HandlePool<Blas>::Lease lease(call.op, device);
  call.handle = lease.handle();
  // The query reads no memory, but without an address for pivots it would size an LU that has none.
  call.task.b.data = &device;
  const std::size_t needed =
      RocblasOfBlas(call.op).MeasureWorkspace(call.op, call.handle, [&] { CallBlas(call); });
  return std::max(needed, Blas::WorkspaceBytes());
}

// The bytes of one unit of a routine's workspace size. Before ROCm 7 every routine counts bytes,
// and up to 7.2 the factorisations and getrs still do. For later versions, elements are the safe
// guess.
std::size_t WorkUnit(const base::Task& task) {
  const bool counts_bytes =
      hipsolverVersionMajor < 3 ||
      (hipsolverVersionMajor == 3 && hipsolverVersionMinor <= 2 && task.routine <= kGeqrf);
  return counts_bytes ? 1 : ElementSize(task.dtype);
}

// What follows the workspace: gesvd's superdiagonal, or room for syevd, which takes its
// off-diagonal from the front and still lets rocBLAS use the whole size.
std::size_t TailBytes(const base::Task& task) {
  if (task.routine != kGesvd && task.routine != kSyevd) return 0;
  return static_cast<std::size_t>(task.a.columns) * ElementSize(task.dtype);
}

// Runs the routine, or without `call.work` only sets `needed`. `size` and `needed` count
// `WorkUnit`s.
template <class T>
hipsolverStatus_t CallTyped(const SolverCall& call, int size, int* needed) {
  const base::Task& task = call.task;
  const bool is_query = call.work == nullptr;
  const auto triangle = task.is_upper ? HIPSOLVER_FILL_MODE_UPPER : HIPSOLVER_FILL_MODE_LOWER;
  const auto operation = task.is_transposed ? HIPSOLVER_OP_T : HIPSOLVER_OP_N;
  const auto matrices = reinterpret_cast<T**>(call.matrices);
  const auto count = static_cast<int>(task.count);
  const int m = task.a.rows;
  const int n = task.a.columns;
  const int lda = task.a.pitch;
  T* const a = task.a.At<T>(0);
  T* const b = task.b.At<T>(0);
  T* const c = task.c.At<T>(0);
  T* const work = static_cast<T*>(call.work);
  // For a routine whose workspace query takes the same leading arguments.
  const auto ask_or_run = [&](auto ask, auto run, auto... arguments) {
    return is_query ? ask(call.handle, arguments..., needed)
                    : run(call.handle, arguments..., work, size, call.info);
  };
  if (task.routine == kGetrf) {
    if (is_query) return TRIOPS_HIPSOLVER(getrf_bufferSize)(call.handle, n, n, a, lda, needed);
    return TRIOPS_HIPSOLVER(getrf)(call.handle, n, n, a, lda, work, size, task.b.At<int>(0),
                                   call.info);
  }
  if (task.routine == kGetrs) {
    return ask_or_run(TRIOPS_HIPSOLVER(getrs_bufferSize), TRIOPS_HIPSOLVER(getrs), operation, n,
                      task.c.columns, a, lda, task.b.At<int>(0), c, task.c.pitch);
  }
  if (task.routine == kPotrf) {
    if (!call.is_batched) {
      return ask_or_run(TRIOPS_HIPSOLVER(potrf_bufferSize), TRIOPS_HIPSOLVER(potrf), triangle, n, a,
                        lda);
    }
    if (is_query) {
      return TRIOPS_HIPSOLVER(potrfBatched_bufferSize)(call.handle, triangle, n, matrices, lda,
                                                       needed, count);
    }
    return TRIOPS_HIPSOLVER(potrfBatched)(call.handle, triangle, n, matrices, lda, work, size,
                                          call.info, count);
  }
  if (task.routine == kGeqrf) {
    if (is_query) return TRIOPS_HIPSOLVER(geqrf_bufferSize)(call.handle, m, n, a, lda, needed);
    return TRIOPS_HIPSOLVER(geqrf)(call.handle, m, n, a, lda, b, work, size, call.info);
  }
  if (task.routine == kOrgqr) {
    return ask_or_run(TRIOPS_HIPSOLVER(orgqr_bufferSize), TRIOPS_HIPSOLVER(orgqr), m, n,
                      task.b.rows, a, lda, b);
  }
  if (task.routine == kOrmqr) {
    return ask_or_run(TRIOPS_HIPSOLVER(ormqr_bufferSize), TRIOPS_HIPSOLVER(ormqr),
                      HIPSOLVER_SIDE_LEFT, operation, m, task.c.columns, task.b.rows, a, lda, b, c,
                      task.c.pitch);
  }
  if (task.routine == kSyevd) {
    return ask_or_run(TRIOPS_HIPSOLVER(syevd_bufferSize), TRIOPS_HIPSOLVER(syevd),
                      HIPSOLVER_EIG_MODE_VECTOR, HIPSOLVER_FILL_MODE_LOWER, n, a, lda, b);
  }
  if (task.routine == kGesvd) {
    const signed char vectors = task.c.columns == m ? 'A' : 'S';
    if (is_query)
      return TRIOPS_HIPSOLVER(gesvd_bufferSize)(call.handle, vectors, vectors, m, n, needed);
    T* const superdiagonal = work + (call.work_bytes - TailBytes(task)) / sizeof(T);
    return TRIOPS_HIPSOLVER(gesvd)(call.handle, vectors, vectors, m, n, a, lda, b, c, task.c.pitch,
                                   task.d.At<T>(0), task.d.pitch, work, size, superdiagonal,
                                   call.info);
  }
  return HIPSOLVER_STATUS_NOT_SUPPORTED;
}

}  // namespace

// hipSOLVER has no geev, and its gesvdj works on Aᵀ A, which loses the small singular values.
bool SolverLibrary::Has(base::Routine routine) { return routine != kGeev && routine != kGesvdj; }

// rocSOLVER runs the same blocked algorithm on a batch as on one matrix.
bool SolverLibrary::Batches(const base::Task& task) {
  return task.count > 1 && task.routine <= kPotrf;
}

void* SolverLibrary::CreateHandle(const char* op) {
  static const Rocblas rocblas(Library(op));
  hipsolverHandle_t handle = nullptr;
  CheckSolver(TRIOPS_FIND(Library(op), hipsolverCreate)(&handle), "create a hipSOLVER handle", op);
  rocblas.Configure(op, handle);
  return handle;
}

void SolverLibrary::Bind(const char* op, void* handle, void* stream) {
  static const auto set_stream = TRIOPS_FIND(Library(op), hipsolverSetStream);
  const auto ignored = IgnoreNewErrors();
  CheckSolver(set_stream(handle, Native(stream)), "set hipSOLVER's stream", op);
}

std::size_t SolverLibrary::WorkBytes(const SolverCall& call) {
  if (call.GoesToBlas()) return BlasWorkBytes(call);
  return base::VisitReal(call.task.dtype, [&]<class T>(T) {
    int needed = 0;
    CheckSolver(CallTyped<T>(call, 0, &needed), "size hipSOLVER's workspace", call.op);
    if (needed < 0)
      core::ThrowVendorError(call.op, "size hipSOLVER's workspace", "it overflows 32 bits");
    // With an empty workspace, hipSOLVER would allocate its own.
    const std::size_t bytes = static_cast<std::size_t>(std::max(needed, 1)) * WorkUnit(call.task);
    return math::CeilDiv(bytes, sizeof(T)) * sizeof(T) + TailBytes(call.task);
  });
}

void SolverLibrary::Run(const SolverCall& call) {
  if (call.GoesToBlas()) {
    RocblasOfBlas(call.op).SetWorkspace(call.op, call.handle, call.work, call.work_bytes);
    return CallBlas(call);
  }
  const auto size =
      static_cast<int>((call.work_bytes - TailBytes(call.task)) / WorkUnit(call.task));
  base::VisitReal(call.task.dtype, [&]<class T>(T) {
    CheckSolver(CallTyped<T>(call, size, nullptr), "solve in hipSOLVER", call.op);
  });
}

}  // namespace infini::ops::inline triops_abi::amd
