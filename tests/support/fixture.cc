#include "support/fixture.h"

#include <omp.h>

#include <cstdlib>
#include <optional>

#include "base/count_nonzero.h"
#include "core/dispatch/small_call.h"
#include "core/tensor/layout.h"

namespace infini::ops::testing {
namespace {

// Nearly all tests are small calls, which would leave the kernels for large ones unreached.
const std::int64_t kSmallCallLimit = core::SetSmallCallLimit(0);

bool IsPresent(const std::string& name) {
  for (const BackendInfo& backend : Backends()) {
    if (backend.name == name) return !backend.devices.empty();
  }
  return false;
}

}  // namespace

std::vector<std::string> BackendNames() {
  std::vector<std::string> names;
  for (const BackendInfo& backend : Backends()) names.push_back(backend.name);
  return names;
}

Device& TestedDevice() {
  static Device device;
  return device;
}

std::int64_t Nonzeros(const Tensor& tensor) {
  Array count(tensor.device(), DataType::kInt64, {});
  CountNonzero::Call(tensor, count);
  return static_cast<std::int64_t>(count.Fetch().Get({}));
}

Config& TestedConfig() {
  static Config config;
  return config;
}

std::set<std::string>& MissingOperators() {
  static std::set<std::string> missing;
  return missing;
}

void DeviceTest::RunOnDevice(const std::function<void()>& body) {
  if (!IsPresent(GetParam())) GTEST_SKIP() << "there is no " << GetParam() << " device";
  TestedDevice() = {Device::TypeNamed(GetParam())};
  std::string missing;
  try {
    body();
  } catch (const UnsupportedError& error) {
    const bool is_ours =
        TestedDevice().type() <= Device::Type::kAmd && TestedConfig().implementation_index() == 0;
    if (is_ours) throw;
    missing = error.what();
    MissingOperators().insert(missing.substr(0, missing.find(':')) + " on " + GetParam());
  }
  EXPECT_EQ(Refusal([&] { Synchronize(TestedDevice()); }), "no error");
  if (!missing.empty()) GTEST_SKIP() << missing;
}

std::vector<Property>& Properties() {
  static std::vector<Property> properties;
  return properties;
}

void Property::RunCase(Draw& draw) const {
  std::optional<LowOffsetLimit> limit;
  if (draw.OneIn(5)) limit.emplace(draw.Of({0, 0, 300}));
  std::optional<SmallCalls> shortcuts;
  if (draw.seed() % 4 == 3) shortcuts.emplace();
  EXPECT_EQ(Refusal([&] {
              check(draw);
              Synchronize(TestedDevice());
            }),
            "no error");
  EXPECT_FALSE(::testing::Test::HasFailure())
      << "case " << draw.seed() << (limit ? ", 64-bit:\n" : ":\n") << draw.log();
}

void Property::RunCases() const {
  const char* const percent = std::getenv("TRIOPS_TEST_CASES");
  const int count = percent != nullptr ? cases * std::stoi(percent) / 100 + 1 : cases;
  for (int seed = 0; seed < count && !::testing::Test::HasFailure(); ++seed) {
    Draw draw(TestedDevice(), static_cast<std::uint64_t>(seed));
    RunCase(draw);
  }
}

std::string DeviceCase::BadData(const std::function<void()>& call) const {
  try {
    call();
    Synchronize(device());
  } catch (const UnsupportedError&) {
    throw;
  } catch (const Error& error) {
    EXPECT_EQ(error.is_deferred(), !device().IsHost()) << error.what();
    return error.what();
  }
  return "no error";
}

LowOffsetLimit::LowOffsetLimit(std::int64_t limit)
    : Scoped([outer = core::Set32BitLimit(limit)] { core::Set32BitLimit(outer); }) {}

SmallCalls::SmallCalls() : Scoped([] { core::SetSmallCallLimit(0); }) {
  core::SetSmallCallLimit(kSmallCallLimit);
}

Deterministic::Deterministic(bool is_deterministic)
    : Scoped([] { TestedConfig().set_deterministic(true); }) {
  TestedConfig().set_deterministic(is_deterministic);
}

Threads::Threads(int count) : Scoped([outer = Count()] { omp_set_num_threads(outer); }) {
  omp_set_num_threads(count);
}

int Threads::Count() { return omp_get_max_threads(); }

}  // namespace infini::ops::testing
