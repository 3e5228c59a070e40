// All algorithms for small matrices. See README.md.

using math::small::Algorithm;
using math::small::Job;
using math::small::QrForm;
using math::small::System;
using math::small::Tiles;

// Each builds on those before it.
// clang-format off
#include "math/small/group-inl.h"
#include "math/small/elimination-inl.h"
#include "math/small/householder-inl.h"
#include "math/small/jacobi-inl.h"
// clang-format on

// Returns 0, or for bad data the `limit` of its fault: the step that failed, counted from 1.
template <Algorithm kAlgorithm, class Group>
TRIOPS_INLINE auto Run(const Group& group, const Job& job, const TilesOf<Group>& tiles) {
  if constexpr (kAlgorithm == Algorithm::kSolve) {
    return Solve(group, job, tiles);
  } else if constexpr (kAlgorithm == Algorithm::kCholesky) {
    return Cholesky(group, job, tiles);
  } else if constexpr (kAlgorithm == Algorithm::kQr) {
    return Qr(group, job, tiles);
  } else {
    return Jacobi < kAlgorithm == Algorithm::kEigh > (group, job, tiles);
  }
}
