#pragma once

#include "core/runtime/shared_library.h"

// For use in a template over `T`: looks up a library's function for that type, once.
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
