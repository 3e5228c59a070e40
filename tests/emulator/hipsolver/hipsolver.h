#pragma once

// The part of hipSOLVER that the AMD backend uses, as ROCm 6.4 and 7.2 declare it.

#include "controls.h"
#include "hip/hip_runtime_api.h"

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses)

// A test can change the version.
#define hipsolverVersionMajor (EmulatorControls()->hipsolver_version.load())
#define hipsolverVersionMinor 2

using hipsolverHandle_t = void*;

enum hipsolverStatus_t {
  HIPSOLVER_STATUS_SUCCESS,
  HIPSOLVER_STATUS_ALLOC_FAILED = 2,
  HIPSOLVER_STATUS_INVALID_VALUE,
  HIPSOLVER_STATUS_NOT_SUPPORTED = 7,
};
enum hipsolverOperation_t { HIPSOLVER_OP_N, HIPSOLVER_OP_T };
enum hipsolverFillMode_t { HIPSOLVER_FILL_MODE_UPPER, HIPSOLVER_FILL_MODE_LOWER };
enum hipsolverSideMode_t { HIPSOLVER_SIDE_LEFT };
enum hipsolverEigMode_t { HIPSOLVER_EIG_MODE_VECTOR };

// The adapter finds them by name.
#pragma GCC visibility push(default)
extern "C" {

hipsolverStatus_t hipsolverCreate(hipsolverHandle_t* handle);
hipsolverStatus_t hipsolverSetStream(hipsolverHandle_t handle, hipStream_t stream);

#define TRIOPS_ROUTINE(name, ...) hipsolverStatus_t hipsolver##name(hipsolverHandle_t, __VA_ARGS__);
#define TRIOPS_WITH_QUERY(name, T, ...)                \
  TRIOPS_ROUTINE(name##_bufferSize, __VA_ARGS__, int*) \
  TRIOPS_ROUTINE(name, __VA_ARGS__, T*, int, int*)
#define TRIOPS_DECLARE(S, T)                                                                      \
  TRIOPS_ROUTINE(S##getrf_bufferSize, int, int, T*, int, int*)                                    \
  TRIOPS_ROUTINE(S##getrf, int, int, T*, int, T*, int, int*, int*)                                \
  TRIOPS_WITH_QUERY(S##getrs, T, hipsolverOperation_t, int, int, T*, int, int*, T*, int)          \
  TRIOPS_WITH_QUERY(S##potrf, T, hipsolverFillMode_t, int, T*, int)                               \
  TRIOPS_ROUTINE(S##potrfBatched_bufferSize, hipsolverFillMode_t, int, T**, int, int*, int)       \
  TRIOPS_ROUTINE(S##potrfBatched, hipsolverFillMode_t, int, T**, int, T*, int, int*, int)         \
  TRIOPS_ROUTINE(S##geqrf_bufferSize, int, int, T*, int, int*)                                    \
  TRIOPS_ROUTINE(S##geqrf, int, int, T*, int, T*, T*, int, int*)                                  \
  TRIOPS_WITH_QUERY(S##orgqr, T, int, int, int, T*, int, T*)                                      \
  TRIOPS_WITH_QUERY(S##ormqr, T, hipsolverSideMode_t, hipsolverOperation_t, int, int, int, T*,    \
                    int, T*, T*, int)                                                             \
  TRIOPS_WITH_QUERY(S##syevd, T, hipsolverEigMode_t, hipsolverFillMode_t, int, T*, int, T*)       \
  TRIOPS_ROUTINE(S##gesvd_bufferSize, signed char, signed char, int, int, int*)                   \
  TRIOPS_ROUTINE(S##gesvd, signed char, signed char, int, int, T*, int, T*, T*, int, T*, int, T*, \
                 int, T*, int*)
TRIOPS_DECLARE(S, float)
TRIOPS_DECLARE(D, double)
#undef TRIOPS_DECLARE
#undef TRIOPS_WITH_QUERY
#undef TRIOPS_ROUTINE
}
#pragma GCC visibility pop

// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)
