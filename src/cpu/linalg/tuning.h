#pragma once

// Thresholds of the CPU's solvers, measured on a Xeon with AVX-512 and an EPYC with AVX2.

#include <cstddef>
#include <cstdint>

namespace infini::ops::inline triops_abi::cpu::linalg_tuning {

// Jacobi's method takes several times LAPACK's arithmetic. Above this order that pays only if the
// vector lanes are well filled, by one matrix for every `kOrderPerMatrix` of the order.
inline constexpr std::size_t kMaxOrderAlwaysJacobi = 8;
inline constexpr std::size_t kOrderPerMatrix = 2;

// A vector of small matrices of order n costs n² (kMoveCost × its bytes + n × the algorithm's
// cost), in bytes of memory traffic that would take as long.
inline constexpr std::int64_t kMoveCost = 8;
inline constexpr std::int64_t kDirectCost = 4;
inline constexpr std::int64_t kJacobiCost = 64;
// Starting a chunk of an auxiliary operation costs as much as this many elements.
inline constexpr std::int64_t kChunkOverhead = 16;

// Each of OpenBLAS's threads needs about this many elements of a matrix to be of use.
inline constexpr std::int64_t kElementsPerBlasThread = 128 * 128;
// A smaller matrix does not repay waking those threads.
inline constexpr std::int64_t kMinThreadedElements = 384 * 384;
// Threads that share one matrix are this many times slower than threads with one each.
inline constexpr std::int64_t kThreadingLoss = 2;
// In multiplications: the overhead of a call of LAPACK, and the work that repays waking a thread.
inline constexpr double kCallWork = 1 << 12;
inline constexpr double kThreadWork = 1 << 18;

}  // namespace infini::ops::inline triops_abi::cpu::linalg_tuning
