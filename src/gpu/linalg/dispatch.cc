// Runs the tasks of a program on a GPU. A batch goes to the vendor's batched routine where that is
// faster, and otherwise to its plain one, a matrix at a time. A kernel turns `info` into a fault,
// so only the iterative routines wait for the device.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "gpu/create/iota.h"
#include "gpu/linalg/kernels.h"
#include "gpu/linalg/library.h"
#include "gpu/linalg/solver.h"
#include "gpu/linalg/tuning.h"
#include "gpu/runtime/blas_library.h"
#include "ops/linalg/aux_ops.h"
#include "ops/linalg/jacobi.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::Routine;
using base::Task;
using SolverPool = HandlePool<SolverLibrary>;

// As `cudaMalloc` would align it.
constexpr std::size_t kWorkAlignment = 256;

std::int64_t MaxElements(const Task& task) {
  std::int64_t most = 1;
  for (const base::StridedBatch& batch : {task.a, task.b, task.c, task.d})
    most = std::max(most, std::int64_t{batch.rows} * batch.columns);
  return most;
}

// The task for up to `count` of the matrices, from `first` on.
Task PartOf(Task task, std::int64_t first, std::int64_t count) {
  const auto skip = [first](base::StridedBatch& batch, std::size_t size) {
    batch.data =
        static_cast<char*>(batch.data) + first * batch.stride * static_cast<std::int64_t>(size);
  };
  const bool has_pivots = task.routine == Routine::kGetrf || task.routine == Routine::kGetrs;
  skip(task.b, has_pivots ? sizeof(int) : ElementSize(task.dtype));
  for (base::StridedBatch* batch : {&task.a, &task.c, &task.d})
    skip(*batch, ElementSize(task.dtype));
  task.count = std::min(count, task.count - first);
  return task;
}

void RefuseCapture(const core::Context& context) {
  if (!IsCapturing(context.stream)) return;
  throw Error(std::string(context.op) +
              ": the stream is being captured; expected no capture, since this call waits for "
              "the device");
}

// Waits for the stream.
std::vector<int> Download(const core::Context& context, const int* from, std::int64_t count) {
  std::vector<int> values(static_cast<std::size_t>(count));
  const NativeStream stream = Native(context.stream);
  Check(TRIOPS_GPU(MemcpyAsync)(values.data(), from, values.size() * sizeof(int),
                                TRIOPS_GPU(MemcpyDefault), stream),
        "copy", context.op);
  Check(TRIOPS_GPU(StreamSynchronize)(stream), "synchronise", context.op);
  return values;
}

bool GoesToHost(const Task& task) {
  if (task.routine != Routine::kGeev) return false;
  return !SolverLibrary::Has(task.routine) ||
         (task.count > 1 && task.a.rows <= linalg_tuning::kMaxHostEigOrder);
}

bool PrefersBatchedQr(const Task& task) {
  if (!base::IsHouseholder(task.routine)) return false;
  const std::int64_t elements =
      std::int64_t{task.a.rows} * std::max(task.a.columns, task.c.columns);
  return task.count > 1 && elements <= std::min(task.count, linalg_tuning::kMaxQrLaunchesSaved) *
                                           linalg_tuning::kQrElementsPerLaunch;
}

}  // namespace

Routine Solver::FastestSvd() {
  return SolverLibrary::Has(Routine::kGesvdj) ? Routine::kGesvdj : Routine::kGesvd;
}

void Solver::Plan(const Task& task) {
  Method& method = methods_.emplace_back();
  method.is_batched_qr = PrefersBatchedQr(task);
  if (GoesToHost(task)) method.host.emplace(task);
  if (task.routine == Routine::kJacobi) max_infos_ = std::max(max_infos_, task.count);
  if (!base::IsLibraryRoutine(task.routine) || task.routine == Routine::kUnscaledGeev) return;
  if (method.is_batched_qr || method.host) return;
  const std::int64_t elements = MaxElements(task);
  if (elements > std::numeric_limits<int>::max()) {
    throw Error(std::string(op_) + ": a matrix has " + std::to_string(elements) +
                " elements; expected at most 2147483647 on a GPU");
  }
  const std::int64_t most =
      std::min(linalg_tuning::kMaxVendorBatch, linalg_tuning::kMaxVendorBatchElements / elements) /
      (task.routine == Routine::kSyevd ? linalg_tuning::kSyevBatchDivisor : 1);
  method.is_batched = most > 0 && SolverLibrary::Batches(task);
  if (method.is_batched) method.step = std::min(task.count, most);

  SolverCall call{op_, PartOf(task, 0, method.step), method.is_batched};
  std::optional<SolverPool::Lease> lease;
  if (call.GoesToBlas()) {
    BlasSession::Prepare(op_, device_.index());
  } else {
    call.handle = lease.emplace(op_, device_.index()).handle();
    // The handle's last stream may have been destroyed, and geev's workspace query would use it.
    SolverLibrary::Bind(op_, call.handle, nullptr);
  }
  method.work_bytes = SolverLibrary::WorkBytes(call);
  // The last call of a batch may be shorter, and the library may then need more workspace.
  call.task.count = task.count % method.step;
  if (call.task.count > 0)
    method.work_bytes = std::max(method.work_bytes, SolverLibrary::WorkBytes(call));
  work_bytes_ = std::max(work_bytes_, method.work_bytes + kWorkAlignment);
  max_pointers_ = std::max(max_pointers_, method.step);
  max_infos_ = std::max(max_infos_, task.count);
}

void Solver::Reserve(core::Workspace& workspace) {
  work_ = workspace.Reserve<char>(static_cast<std::int64_t>(work_bytes_));
  pointers_ = workspace.Reserve<void*>(2 * max_pointers_);
  infos_ = workspace.Reserve<int>(max_infos_);
}

void Solver::Run(const core::Context& context, std::size_t index, const Task& task) const {
  const Method& method = methods_[index];
  if (base::IsAuxOp(task.routine)) return RunAuxOp(context, task);
  if (task.routine == Routine::kSumSquares) return RunSumSquares(context, task);
  if (task.routine == Routine::kTrsmFallback) return RunTrsmFallback(context, task);
  if (task.routine == Routine::kSolveRankDeficient) return RunSolveRankDeficient(context, task);
  if (task.routine == Routine::kJacobi) return Jacobi(context, task);
  if (!base::IsLibraryRoutine(task.routine)) return RecordFailures(context, task, nullptr);
  if (method.is_batched_qr) return RunBatchedQr(context, task);
  // An iterative routine synchronises to learn whether it has converged.
  if (base::IsIterative(task.routine)) RefuseCapture(context);
  // This one is not planned ahead, so that only the rare matrices that need it need the host's
  // LAPACK.
  if (task.routine == Routine::kUnscaledGeev) return HostEig(task).Run(context, task);
  if (method.host) return method.host->Run(context, task);
  CallLibrary(context, method, task);
  RecordFailures(context, task, infos_.In(context));
  if (task.routine == Routine::kGeev) RunAuxOp(context, base::UnpackTaskOf(task));
}

bool Solver::IsSet(const core::Context& context, const int* flag) {
  RefuseCapture(context);
  return Download(context, flag, 1)[0] != 0;
}

void Solver::Jacobi(const core::Context& context, const Task& task) const {
  int* const last_sweeps = infos_.In(context);
  Iota(context, {last_sweeps, DataType::kInt32}, task.count, 1, {0, 0});
  for (int sweep = 0;; ++sweep) {
    RunJacobiSweep(context, task, sweep, last_sweeps);
    const std::vector<int> needed = Download(context, last_sweeps, task.count);
    const auto active = std::ranges::find(needed, sweep + 1);
    if (active == needed.end()) return;
    if (sweep + 1 == base::kMaxJacobiSweeps)
      core::Throw({core::Fault::Kind::kNoConvergence, op_, active - needed.begin(), 1});
  }
}

void Solver::CallLibrary(const core::Context& context, const Method& method,
                         const Task& task) const {
  SolverCall call{op_, task, method.is_batched};
  char* const work = work_.In(context);
  call.work = work + (0 - reinterpret_cast<std::uintptr_t>(work)) % kWorkAlignment;
  call.work_bytes = method.work_bytes;
  call.matrices = pointers_.In(context);
  call.rhs = call.matrices + max_pointers_;
  std::optional<BlasSession> blas;
  std::optional<SolverPool::Lease> lease;
  if (call.GoesToBlas()) {
    call.handle = blas.emplace(context, call.work).handle();
  } else {
    call.handle = lease.emplace(context).handle();
    SolverLibrary::Bind(op_, call.handle, context.stream);
  }
  const auto list = [&](void** addresses, const base::StridedBatch& batch) {
    Iota(context, {addresses, DataType::kUInt64}, call.task.count, 1,
         {reinterpret_cast<std::uintptr_t>(batch.data),
          static_cast<std::uint64_t>(batch.stride) * ElementSize(task.dtype)});
  };
  for (std::int64_t first = 0; first < task.count; first += method.step) {
    call.task = PartOf(task, first, method.step);
    call.info = infos_.In(context) + first;
    if (method.is_batched && task.routine != Routine::kSyevd) {
      list(call.matrices, call.task.a);
      if (task.routine == Routine::kTrsm) list(call.rhs, call.task.b);
      if (task.routine == Routine::kGetrs) list(call.rhs, call.task.c);
    }
    SolverLibrary::Run(call);
  }
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
