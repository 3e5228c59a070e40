#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "support/array.h"
#include "support/draw.h"
#include "support/refusal.h"

#include "support/library.h"

namespace infini::ops::testing {

// Runs a test on each backend. Its name ends in the backend's.
class DeviceTest : public ::testing::TestWithParam<std::string> {
 protected:
  // Skips if the device is not there, or a plugin lacks an operator that `body` makes.
  static void RunOnDevice(const std::function<void()>& body);
};

// That of the test that is running. It is the CPU for a fuzzer.
Device& TestedDevice();

// For tensors that are too large for a model on the host.
std::int64_t Nonzeros(const Tensor& tensor);

// What the body of such a test can use.
class DeviceCase {
 protected:
  Device device() const { return TestedDevice(); }

  Array Make(DataType dtype, const Shape& shape, const std::vector<Real>& values,
             const Placement& placement = {}) const {
    return {device(), dtype, shape, values, placement};
  }
  Array Empty(DataType dtype, const Shape& shape, const Placement& placement = {}) const {
    return {device(), dtype, shape, placement};
  }
  // A tensor without memory, which is enough for `Make`.
  Tensor Like(DataType dtype, const Tensor::Shape& shape) const {
    return {nullptr, shape, dtype, device()};
  }

  // The message for bad data: from the call on the CPU, and elsewhere from whatever waits next.
  std::string BadData(const std::function<void()>& call) const;
};

struct Property {
  // Some cases have a low limit for 32-bit offsets, and some take the shortcuts for small calls.
  void RunCase(Draw& draw) const;
  // Runs the seeded cases, until one fails. TRIOPS_TEST_CASES scales their number, in percent.
  void RunCases() const;

  void (*check)(Draw& draw);
  int cases;
};

// Those of all property tests.
std::vector<Property>& Properties();

// Changes a setting while it lives.
class Scoped {
 public:
  explicit Scoped(std::function<void()> restore) : restore_(std::move(restore)) {}
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  ~Scoped() { restore_(); }

 private:
  std::function<void()> restore_;
};

// Lowers the limit for 32-bit offsets in new plans.
struct LowOffsetLimit : Scoped {
  explicit LowOffsetLimit(std::int64_t limit);
};

// Lets small calls take their shortcuts, as they do outside the tests.
struct SmallCalls : Scoped {
  SmallCalls();
};

// Sets OpenMP's number of threads.
struct Threads : Scoped {
  explicit Threads(int count);
  static int Count();
};

// Sets `deterministic` for `RunPlanned`.
struct Deterministic : Scoped {
  explicit Deterministic(bool is_deterministic);
};

// What `RunPlanned` plans with.
Config& TestedConfig();

// Plans afresh, and runs with a workspace of just the size that the plan asks for: misaligned,
// poisoned and guarded.
template <class Key, class... Arguments>
void RunPlanned(Device device, const Arguments&... arguments) {
  const auto plan = Key::Make(TestedConfig(), arguments...);
  const std::size_t size = plan->workspace_size_in_bytes();
  if (size == 0) return (*plan)(arguments...);
  Array workspace(device, DataType::kUInt8, {size}, Shifted(1));
  Handle handle;
  handle.set_workspace(workspace.tensor().data());
  handle.set_workspace_size_in_bytes(size);
  (*plan)(handle, arguments...);
  EXPECT_TRUE(workspace.KeepsGuards());
}

std::vector<std::string> BackendNames();

// Those that a test has asked for in vain.
std::set<std::string>& MissingOperators();

}  // namespace infini::ops::testing

#define DEVICE_SUITE(Suite)                                              \
  using Suite = DeviceTest;                                              \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::ValuesIn(BackendNames()), \
                           [](const auto& test) { return test.param; })

#define DEVICE_TEST(Suite, Name)              \
  struct Suite##Name : DeviceCase {           \
    void Run();                               \
  };                                          \
  TEST_P(Suite, Name) {                       \
    RunOnDevice([] { Suite##Name{}.Run(); }); \
  }                                           \
  void Suite##Name::Run()

// The body checks one case, and has `draw`.
#define PROPERTY_TEST(Suite, Name, cases)                                                        \
  struct Suite##Name : DeviceCase {                                                              \
    void Check(Draw& draw);                                                                      \
  };                                                                                             \
  const Property k##Suite##Name =                                                                \
      Properties().emplace_back(Property{[](Draw& draw) { Suite##Name{}.Check(draw); }, cases}); \
  TEST_P(Suite, Name) {                                                                          \
    RunOnDevice([] { k##Suite##Name.RunCases(); });                                              \
  }                                                                                              \
  void Suite##Name::Check(Draw& draw)
