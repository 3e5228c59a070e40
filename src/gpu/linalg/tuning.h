#pragma once

// Thresholds of the GPU's solvers, measured on an H100 SXM. They decide the order of sums, so they
// are the same on every card. Each vendor's solver.cc says when its batched routines are faster.

#include <cstdint>

#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::linalg_tuning {

// The vendors' batched routines put the batch in a grid dimension of 16 bits, and count the
// elements of all matrices in 32 bits.
inline constexpr std::int64_t kMaxVendorBatch = 1 << 15;
inline constexpr std::int64_t kMaxVendorBatchElements = 1 << 30;
// The batched syev gets this many times fewer: it needs several times the size of its matrices as
// workspace, and up to a megabyte for each.
inline constexpr std::int64_t kSyevBatchDivisor = 16;

// Up to this order, the host's threads finish a batch of `Eig` before a GPU's loop over it does.
inline constexpr int kMaxHostEigOrder = 512;

// In the time that the vendor's QR takes for one column of one matrix, a block of batched_qr.cu
// reflects about this many elements. Our kernel wins if a matrix has at most this many times the
// batch size, which counts only up to a limit: larger matrices no longer fit L2 together.
inline constexpr std::int64_t kQrElementsPerLaunch = 1 << 13;
inline constexpr std::int64_t kMaxQrLaunchesSaved = 32;

// The rows of a column that one lane handles, and the fewest lanes that share a column.
inline constexpr int kRowsPerLane = 8;
inline constexpr unsigned kMinLanes = 4;
inline constexpr int kTrsmRowsPerThread = 4;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::linalg_tuning
