// Batched unblocked Householder QR: geqrf, orgqr and ormqr. No vendor has batched routines that
// form or apply Q, and a loop over hundreds of matrices is bound by its launches. So a block takes
// one matrix through all its reflectors, in global memory that stays in L2, with a few lanes for
// each column. It is chosen for batches whose matrices fit the cache.

#include <cstdint>

#include "gpu/linalg/grids.cuh"
#include "gpu/linalg/householder.cuh"
#include "gpu/linalg/kernels.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::Routine;
using base::Task;

template <class T>
__global__ void __launch_bounds__(kMaxQrThreads)
    BatchedHouseholderQr(const Routine routine, const bool is_forward, const std::int64_t count,
                         const base::StridedBatch a, const base::StridedBatch tau,
                         const base::StridedBatch target, const int lanes) {
  const auto thread = static_cast<int>(threadIdx.x);
  const auto threads = static_cast<int>(blockDim.x);
  const ColumnGroup group{thread % lanes, lanes};
  const int k = tau.rows;
  for (std::int64_t matrix = blockIdx.x; matrix < count; matrix += gridDim.x) {
    // The columns of Q beyond the reflectors start as those of the identity.
    if (routine == Routine::kOrgqr) {
      for (int at = k * a.rows + thread; at < a.columns * a.rows; at += threads)
        a.At<T>(matrix)[at] = at % a.rows == at / a.rows ? 1 : 0;
      __syncthreads();
    }
    for (int step = 0; step < k; ++step) {
      const int i = is_forward ? step : k - 1 - step;
      ReflectColumns(group, routine == Routine::kGeqrf, MatrixOf<T>(a, matrix), tau.At<T>(matrix),
                     i, MatrixOf<T>(target, matrix), routine == Routine::kOrmqr ? 0 : i + 1);
      if (routine != Routine::kOrgqr) continue;
      // Reflector i has been applied, so its column can now take that of Q.
      T* const column = a.At<T>(matrix, i);
      const T scale = tau.At<T>(matrix)[i];
      for (int row = thread; row < a.rows; row += threads)
        column[row] = row < i ? 0 : (row == i ? 1 - scale : -scale * column[row]);
      __syncthreads();
    }
  }
}

}  // namespace

void RunBatchedQr(const core::Context& context, const Task& task) {
  const unsigned lanes = LanesFor(task.a.rows);
  const base::StridedBatch& target = task.routine == Routine::kOrmqr ? task.c : task.a;
  const Grid grid = BlockGrid(task.count, std::int64_t{lanes} * target.columns, kMaxQrThreads);
  base::VisitReal(task.dtype, [&]<class T>(T) {
    Launch(context, BatchedHouseholderQr<T>, grid, task.routine,
           task.routine == Routine::kGeqrf || task.is_transposed, task.count, task.a, task.b,
           target, static_cast<int>(lanes));
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
