// The hash tables of `Mode` on arithmetic progressions, which defeat a fixed multiplier.

#include "math/hash.h"

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "support/fixture.h"
#include "support/sort_check.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(HashTest);

// Fibonacci numbers, powers of two and their neighbours.
std::vector<std::uint64_t> Steps() {
  std::vector<std::uint64_t> steps{1, 2};
  while (steps.back() < std::uint64_t{1} << 48) steps.push_back(steps.back() + steps.end()[-2]);
  for (int bit = 2; bit < 48; ++bit) {
    for (const int off : {-1, 0, 1}) steps.push_back((std::uint64_t{1} << bit) + off);
  }
  return steps;
}

// To fill half of a table.
template <class Word>
double MeanProbes(Word step) {
  constexpr int kBits = 13;
  constexpr int kKeys = 1 << (kBits - 1);
  constexpr int kShift = std::numeric_limits<Word>::digits - kBits;
  std::vector<std::optional<Word>> table(1 << kBits);
  int count = 0;
  for (Word i = 0; i < kKeys; ++i) {
    math::Probes<Word> probes(i * step, 1);
    Word slot = probes.First() >> kShift;
    for (++count; table[slot] && table[slot] != i * step; ++count) slot = probes.Next() >> kShift;
    table[slot] = i * step;
  }
  return static_cast<double>(count) / kKeys;
}

TEST(ProbeTest, NoProgressionNeedsManyProbes) {
  for (const std::uint64_t step : Steps()) {
    EXPECT_LT(MeanProbes(step), 3) << step;
    EXPECT_LT(MeanProbes(static_cast<std::uint32_t>(step)), 3) << step;
  }
}

DEVICE_TEST(HashTest, TheModeOfAProgressionIsItsRepeatedElement) {
  for (const std::size_t length : {50, 1000, 20000}) {
    for (const auto& [dtype, step] :
         {std::pair{kInt64, 832040}, {kInt32, 46368}, {kFloat64, 832040}, {kFloat32, 512}}) {
      Array x = Empty(dtype, {length});
      for (std::size_t i = 0; i < length; ++i)
        x.Set({i}, Encode(static_cast<Real>(i) * step, dtype));
      x.Set({3}, x.Get({length - 7}));
      x.Upload();
      EXPECT_TRUE(SortCheck(x, 0).Mode());
    }
  }
}

}  // namespace
}  // namespace infini::ops::testing
