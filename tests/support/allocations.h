#pragma once

#include <cstddef>

namespace infini::ops::testing {

// How often this thread has called `operator new`, in the tests or in the library.
std::size_t AllocationCount();

}  // namespace infini::ops::testing
