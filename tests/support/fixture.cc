#include "support/fixture.h"

#include <cstdlib>
#include <optional>

#include "core/layout.h"

namespace infini::ops::testing {
namespace {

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

void DeviceTest::SetUp() {
  if (!IsPresent(GetParam())) GTEST_SKIP() << "there is no " << GetParam() << " device";
}

void DeviceTest::TearDown() {
  if (IsSkipped()) return;
  EXPECT_EQ(Refusal([&] { Synchronize(device()); }), "no error");
}

void DeviceTest::ForCases(int count, const std::function<void(Draw&)>& run) const {
  if (const char* percent = std::getenv("TRIOPS_TEST_CASES"))
    count = count * std::stoi(percent) / 100 + 1;
  for (int seed = 0; seed < count; ++seed) {
    Draw draw(device(), static_cast<std::uint64_t>(seed));
    std::optional<LowOffsetLimit> limit;
    if (draw.OneIn(5)) limit.emplace(draw.Of({0, 0, 300}));
    EXPECT_EQ(Refusal([&] {
                run(draw);
                Synchronize(device());
              }),
              "no error");
    ASSERT_FALSE(HasFailure()) << "case " << seed << (limit ? ", 64-bit:\n" : ":\n") << draw.log();
  }
}

std::string DeviceTest::BadData(const std::function<void()>& call) const {
  if (device().IsHost()) return Refusal(call);
  call();
  return Refusal([&] { Synchronize(device()); });
}

LowOffsetLimit::LowOffsetLimit(std::int64_t limit) : outer_(core::Set32BitLimit(limit)) {}
LowOffsetLimit::~LowOffsetLimit() { core::Set32BitLimit(outer_); }

}  // namespace infini::ops::testing
