#pragma once

#include "core/runtime/shared_library.h"

// In a template over `T`: the one of two functions of a library that is for it, looked up once.
#define TRIOPS_FIND_TYPED(library, for_float, for_double)         \
  [&] {                                                           \
    if constexpr (sizeof(T) == sizeof(float)) {                   \
      static const auto found = TRIOPS_FIND(library, for_float);  \
      return found;                                               \
    } else {                                                      \
      static const auto found = TRIOPS_FIND(library, for_double); \
      return found;                                               \
    }                                                             \
  }()
