// cuSOLVER's dense routines, and those of LAPACK that are in cuBLAS.

#include <cusolverDn.h>

#include <memory>
#include <string>
#include <vector>

#include "blas_arguments.h"
#include "core/runtime/fault.h"
#include "gpu/linalg/library.h"
#include "ops/linalg/find_typed.h"

#define TRIOPS_CUBLAS(name) TRIOPS_FIND_TYPED(Blas::Library(call.op), cublasS##name, cublasD##name)
#define TRIOPS_CUSOLVER(name) \
  TRIOPS_FIND_TYPED(Library(call.op), cusolverDnS##name, cusolverDnD##name)

// geev and the batched syev came with CUDA 12.6.2.
#define TRIOPS_HAS_LATER_ROUTINES (CUSOLVER_VERSION >= 11701)

namespace infini::ops::inline triops_abi::nvidia {
namespace {

using enum base::Routine;

// With its default of 100, gesvdj gives up on some ill-conditioned matrices.
constexpr int kMaxSweeps = 400;

// The batch sizes from which a batched routine beats a loop, measured on an H100 SXM. For LU, trsm
// and syev, the batch must have at least order / `kOrderPer...` matrices.
constexpr std::int64_t kOrderPerBatchedLu = 64;
constexpr std::int64_t kOrderPerBatchedSyev = 128;
constexpr std::int64_t kMinPotrfBatch = 4;
constexpr std::int64_t kMinSmallPotrfBatch = 2;
constexpr std::int64_t kMaxSmallPotrf = 128;

const core::SharedLibrary& Library(const char* op) {
  static const core::SharedLibrary library(op, "cuSOLVER, of the CUDA toolkit",
                                           {TRIOPS_CUSOLVER_FILES});
  return library;
}

// The library that is loaded may be older than its header: PyTorch brings its own.
bool HasLaterRoutines() {
  const core::SharedLibrary& library = Library(kBackendName);
  return TRIOPS_HAS_LATER_ROUTINES && library.Has("cusolverDnXgeev") &&
         library.Has("cusolverDnXsyevBatched");
}

void CheckSolver(cusolverStatus_t status, const char* action, const char* op) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  const std::string reason = status == CUSOLVER_STATUS_ALLOC_FAILED
                                 ? "out of memory"
                                 : "cusolverStatus_t " + std::to_string(status);
  core::ThrowVendorError(op, action, reason.c_str());
}

cublasFillMode_t TriangleOf(const base::Task& task) {
  return task.is_upper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
}

cublasOperation_t OperationOf(const base::Task& task) {
  return task.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

template <class T>
cublasStatus_t CallBlas(const SolverCall& call) {
  const base::Task& task = call.task;
  const auto handle = static_cast<cublasHandle_t>(call.handle);
  const auto matrices = reinterpret_cast<T**>(call.matrices);
  const auto rhs = reinterpret_cast<T**>(call.rhs);
  const auto count = static_cast<int>(task.count);
  if (task.routine == kGetrf) {
    return TRIOPS_CUBLAS(getrfBatched)(handle, task.a.rows, matrices, task.a.pitch,
                                       task.b.At<int>(0), call.info, count);
  }
  if (task.routine == kGetrs) {
    int bad_argument = 0;  // The returned status reports this too.
    return TRIOPS_CUBLAS(getrsBatched)(handle, OperationOf(task), task.a.rows, task.c.columns,
                                       matrices, task.a.pitch, task.b.At<int>(0), rhs, task.c.pitch,
                                       &bad_argument, count);
  }
  const T one = 1;
  const auto solve = [&](auto trsm, auto a, auto b, auto... more) {
    return trsm(handle, task.is_on_right ? CUBLAS_SIDE_RIGHT : CUBLAS_SIDE_LEFT, TriangleOf(task),
                OperationOf(task), task.has_unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT,
                task.b.rows, task.b.columns, &one, a, task.a.pitch, b, task.b.pitch, more...);
  };
  return call.is_batched ? solve(TRIOPS_CUBLAS(trsmBatched), matrices, rhs, count)
                         : solve(TRIOPS_CUBLAS(trsm), task.a.At<T>(0), task.b.At<T>(0));
}

// Creates and owns one of cuSOLVER's option objects.
template <class Options>
auto MakeOptions(const char* op, cusolverStatus_t (*create)(Options**),
                 cusolverStatus_t (*destroy)(Options*)) {
  Options* options = nullptr;
  CheckSolver(create(&options), "create cuSOLVER's options", op);
  return std::unique_ptr<Options, decltype(destroy)>(options, destroy);
}

#if TRIOPS_HAS_LATER_ROUTINES
// The routines of the 64-bit interface, geev and batched syev. They count their workspace in bytes,
// and may need host memory too. Without `call.work` it only sets `bytes`.
cusolverStatus_t CallUntyped(const SolverCall& call, std::size_t* bytes) {
  const base::Task& task = call.task;
  const core::SharedLibrary& library = Library(call.op);
  const auto options = MakeOptions(call.op, TRIOPS_FIND(library, cusolverDnCreateParams),
                                   TRIOPS_FIND(library, cusolverDnDestroyParams));
  const auto handle = static_cast<cusolverDnHandle_t>(call.handle);
  const cudaDataType type = cublas::TypeOf(task.dtype);
  const auto geev = [&](auto routine, auto... more) {
    return routine(handle, options.get(), CUSOLVER_EIG_MODE_NOVECTOR, CUSOLVER_EIG_MODE_VECTOR,
                   task.a.rows, type, task.a.data, task.a.pitch, type, task.b.data, type, nullptr,
                   1, type, task.c.data, task.c.pitch, type, more...);
  };
  const auto syev = [&](auto routine, auto... more) {
    return routine(handle, options.get(), CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER,
                   task.a.rows, type, task.a.data, task.a.pitch, type, task.b.data, type, more...,
                   task.count);
  };
  std::size_t host_bytes = 0;
  const cusolverStatus_t status =
      task.routine == kGeev
          ? geev(TRIOPS_FIND(library, cusolverDnXgeev_bufferSize), bytes, &host_bytes)
          : syev(TRIOPS_FIND(library, cusolverDnXsyevBatched_bufferSize), bytes, &host_bytes);
  if (status != CUSOLVER_STATUS_SUCCESS || call.work == nullptr) return status;
  std::vector<char> host(host_bytes);
  return task.routine == kGeev ? geev(TRIOPS_FIND(library, cusolverDnXgeev), call.work,
                                      call.work_bytes, host.data(), host_bytes, call.info)
                               : syev(TRIOPS_FIND(library, cusolverDnXsyevBatched), call.work,
                                      call.work_bytes, host.data(), host_bytes, call.info);
}
#endif

// Runs the routine, or without `call.work` only sets `needed`. `size` and `needed` count elements.
template <class T>
cusolverStatus_t CallTyped(const SolverCall& call, int size, int* needed) {
  const base::Task& task = call.task;
  const bool is_query = call.work == nullptr;
  const auto handle = static_cast<cusolverDnHandle_t>(call.handle);
  const int m = task.a.rows;
  const int n = task.a.columns;
  const int lda = task.a.pitch;
  T* const a = task.a.At<T>(0);
  T* const b = task.b.At<T>(0);
  T* const c = task.c.At<T>(0);
  T* const d = task.d.At<T>(0);
  T* const work = static_cast<T*>(call.work);
  // For a routine whose workspace query takes the same leading arguments.
  const auto ask_or_run = [&](auto ask, auto run, auto... arguments) {
    return is_query ? ask(handle, arguments..., needed)
                    : run(handle, arguments..., work, size, call.info);
  };
  if (task.routine == kGetrf) {
    if (is_query) return TRIOPS_CUSOLVER(getrf_bufferSize)(handle, n, n, a, lda, needed);
    return TRIOPS_CUSOLVER(getrf)(handle, n, n, a, lda, work, task.b.At<int>(0), call.info);
  }
  if (task.routine == kGetrs) {
    if (is_query) return CUSOLVER_STATUS_SUCCESS;
    return TRIOPS_CUSOLVER(getrs)(handle, OperationOf(task), n, task.c.columns, a, lda,
                                  task.b.At<int>(0), c, task.c.pitch, call.info);
  }
  if (task.routine == kPotrf) {
    if (!call.is_batched) {
      return ask_or_run(TRIOPS_CUSOLVER(potrf_bufferSize), TRIOPS_CUSOLVER(potrf), TriangleOf(task),
                        n, a, lda);
    }
    if (is_query) return CUSOLVER_STATUS_SUCCESS;
    return TRIOPS_CUSOLVER(potrfBatched)(handle, TriangleOf(task), n,
                                         reinterpret_cast<T**>(call.matrices), lda, call.info,
                                         static_cast<int>(task.count));
  }
  if (task.routine == kGeqrf) {
    if (is_query) return TRIOPS_CUSOLVER(geqrf_bufferSize)(handle, m, n, a, lda, needed);
    return TRIOPS_CUSOLVER(geqrf)(handle, m, n, a, lda, b, work, size, call.info);
  }
  if (task.routine == kOrgqr) {
    return ask_or_run(TRIOPS_CUSOLVER(orgqr_bufferSize), TRIOPS_CUSOLVER(orgqr), m, n, task.b.rows,
                      a, lda, b);
  }
  if (task.routine == kOrmqr) {
    return ask_or_run(TRIOPS_CUSOLVER(ormqr_bufferSize), TRIOPS_CUSOLVER(ormqr), CUBLAS_SIDE_LEFT,
                      OperationOf(task), m, task.c.columns, task.b.rows, a, lda, b, c,
                      task.c.pitch);
  }
  if (task.routine == kSyevd) {
    return ask_or_run(TRIOPS_CUSOLVER(syevd_bufferSize), TRIOPS_CUSOLVER(syevd),
                      CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER, n, a, lda, b);
  }
  if (task.routine == kGesvd) {
    if (is_query) return TRIOPS_CUSOLVER(gesvd_bufferSize)(handle, m, n, needed);
    const signed char vectors = task.c.columns == m ? 'A' : 'S';
    return TRIOPS_CUSOLVER(gesvd)(handle, vectors, vectors, m, n, a, lda, b, c, task.c.pitch, d,
                                  task.d.pitch, work, size, nullptr, call.info);
  }
  if (task.routine == kGesvdj) {
    const core::SharedLibrary& library = Library(call.op);
    const auto options = MakeOptions(call.op, TRIOPS_FIND(library, cusolverDnCreateGesvdjInfo),
                                     TRIOPS_FIND(library, cusolverDnDestroyGesvdjInfo));
    CheckSolver(TRIOPS_FIND(library, cusolverDnXgesvdjSetMaxSweeps)(options.get(), kMaxSweeps),
                "set cuSOLVER's options", call.op);
    const auto jacobi = [&](auto routine, auto... more) {
      return routine(handle, CUSOLVER_EIG_MODE_VECTOR, task.c.columns < m ? 1 : 0, m, n, a, lda, b,
                     c, task.c.pitch, d, task.d.pitch, more..., options.get());
    };
    return is_query ? jacobi(TRIOPS_CUSOLVER(gesvdj_bufferSize), needed)
                    : jacobi(TRIOPS_CUSOLVER(gesvdj), work, size, call.info);
  }
  return CUSOLVER_STATUS_NOT_SUPPORTED;
}

// Runs the routine if there is `call.work`, and else returns the bytes that it needs there.
std::size_t CallSolver(const SolverCall& call) {
  const char* const action =
      call.work != nullptr ? "solve in cuSOLVER" : "size cuSOLVER's workspace";
#if TRIOPS_HAS_LATER_ROUTINES
  if (call.task.routine == kGeev || (call.task.routine == kSyevd && call.is_batched)) {
    std::size_t bytes = 0;
    CheckSolver(CallUntyped(call, &bytes), action, call.op);
    return bytes;
  }
#endif
  return base::VisitReal(call.task.dtype, [&]<class T>(T) {
    int needed = 0;
    CheckSolver(CallTyped<T>(call, static_cast<int>(call.work_bytes / sizeof(T)), &needed), action,
                call.op);
    if (needed < 0) core::ThrowVendorError(call.op, action, "it does not fit in 32 bits");
    return static_cast<std::size_t>(needed) * sizeof(T);
  });
}

}  // namespace

bool SolverLibrary::Has(base::Routine routine) { return routine != kGeev || HasLaterRoutines(); }

bool SolverLibrary::Batches(const base::Task& task) {
  const std::int64_t n = task.a.rows;
  if (task.routine == kTrsm || task.routine == kGetrs || task.routine == kGetrf)
    return task.count > 1 && task.count * kOrderPerBatchedLu >= n;
  if (task.routine == kPotrf)
    return task.count >= (n <= kMaxSmallPotrf ? kMinSmallPotrfBatch : kMinPotrfBatch);
  if (task.routine == kSyevd)
    return task.count > 1 && task.count * kOrderPerBatchedSyev >= n && HasLaterRoutines();
  return false;
}

void* SolverLibrary::CreateHandle(const char* op) {
  cusolverDnHandle_t handle = nullptr;
  CheckSolver(TRIOPS_FIND(Library(op), cusolverDnCreate)(&handle), "create a cuSOLVER handle", op);
  return handle;
}

void SolverLibrary::Bind(const char* op, void* handle, void* stream) {
  static const auto set_stream = TRIOPS_FIND(Library(op), cusolverDnSetStream);
  CheckSolver(set_stream(static_cast<cusolverDnHandle_t>(handle), Native(stream)),
              "set cuSOLVER's stream", op);
}

std::size_t SolverLibrary::WorkBytes(const SolverCall& call) {
  return call.GoesToBlas() ? Blas::WorkspaceBytes() : CallSolver(call);
}

void SolverLibrary::Run(const SolverCall& call) {
  if (!call.GoesToBlas()) return static_cast<void>(CallSolver(call));
  CheckBlas(base::VisitReal(call.task.dtype, [&]<class T>(T) { return CallBlas<T>(call); }),
            "solve in cuBLAS", call.op);
}

}  // namespace infini::ops::inline triops_abi::nvidia
