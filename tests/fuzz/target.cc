// The entry point for libFuzzer. An input names one of the property tests, and then makes the
// choices of its `Draw`: so every input is a call with shapes, strides, dtypes and data.

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <vector>

#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

// Each comes as often as it has cases, so that the slow ones are rare.
std::vector<Property> WeightedProperties() {
  std::vector<Property> all;
  for (const Property& property : Properties()) all.insert(all.end(), property.cases, property);
  return all;
}

}  // namespace

// LLVM's OpenMP runtime never frees two small blocks of its own.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const char* __lsan_default_suppressions() { return "leak:libomp.so"; }

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::vector<Property> properties = WeightedProperties();
  if (size < 3) return -1;
  Draw draw({}, data[2], std::span(data, size).subspan(3));
  properties[(data[0] << 8 | data[1]) % properties.size()].RunCase(draw);
  if (::testing::Test::HasFailure()) std::abort();
  return 0;
}

}  // namespace infini::ops::testing
