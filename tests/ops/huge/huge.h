#pragma once

// The tests in this folder take every engine past 2^31 and 2^32. They run only with
// TRIOPS_TEST_HUGE.

#include <infini/ops.h>
#include <unistd.h>

#include <cstdlib>

#include "support/fixture.h"

namespace infini::ops::testing {

// A GPU without the memory gives an `Error`, but a host would kill the process.
inline bool CanRun(Device device, long gigabytes) {
  return std::getenv("TRIOPS_TEST_HUGE") != nullptr &&
         (!device.IsHost() ||
          sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) >= gigabytes * 1'000'000'000);
}

}  // namespace infini::ops::testing

#define NEEDS_GIGABYTES(count) \
  if (!CanRun(device(), count)) GTEST_SKIP() << "needs TRIOPS_TEST_HUGE and " << (count) << " GB"
