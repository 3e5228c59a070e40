#include <gtest/gtest.h>
#include <infini/ops.h>

#include <memory>
#include <string>

#include "core/dispatch/lowerings.h"
#include "support/refusal.h"

namespace infini::ops::testing {
namespace {

std::string Plugin(const char* name) {
  return std::string(TRIOPS_TEST_PLUGINS "/lib") + name + ".so";
}

TEST(PluginTest, AddsADeviceTypeByNameAndOnlyOnce) {
  LoadBackend(Plugin("good"));
  Buffer buffer(8, Device::TypeNamed("good"));
  EXPECT_EQ(buffer.device().ToString(), "good:0");
  EXPECT_EQ(Refusal([] { LoadBackend(Plugin("good")); }),
            "backend: could not add " + Plugin("good") +
                ": registry: good already has a runtime; the backends are: " +
                Registry::Global().Names());
}

TEST(PluginTest, SaysWhyALibraryIsNoUse) {
  EXPECT_EQ(Refusal([] { LoadBackend(Plugin("newer")); }),
            "backend: " + Plugin("newer") +
                " has version 3; expected 2: rebuild it against this release");
  EXPECT_EQ(Refusal([] { LoadBackend(Plugin("empty")); }),
            "backend: " + Plugin("empty") +
                " has no entry point triops_backend; expected one from TRIOPS_BACKEND");
  const std::string missing = Refusal([] { LoadBackend(Plugin("missing")); });
  EXPECT_TRUE(missing.starts_with("backend: could not load " + Plugin("missing")) &&
              missing.find("No such file") != std::string::npos)
      << missing;
  EXPECT_TRUE(missing.find("; the backends are: cpu") != std::string::npos) << missing;
}

TEST(PluginTest, RefusesOneThatWasBuiltWithAnotherSdk) {
  const std::string message = Refusal([] { LoadBackend(Plugin("other_sdk")); });
  EXPECT_TRUE(message.starts_with("backend: " + Plugin("other_sdk") +
                                  " was built with the SDK 0.1.0+other; expected ") &&
              message.ends_with(": rebuild it against this release"))
      << message;
}

struct PlainRuntime final : Runtime {
  std::string DeviceName(int /*device*/) override { return "Plain"; }
};

template <int kTag>
struct TaggedZero final : Zero {
  using Zero::Zero;
  void operator()(const Tensor& /*out*/) const override {}
};

TEST(PluginTest, ALoweringGivesWayOnlyToAClassThatCameBeforeIt) {
  constexpr auto kType = Device::Type::kCpu;
  Registry registry;
  registry.AddRuntime(kType, std::make_unique<PlainRuntime>());
  const auto add_class = [&](std::size_t index) {
    registry.Add<Zero, TaggedZero<0>>(kType, index);
  };
  const auto add_lowering = [&](std::size_t index) {
    const core::LoweringScope scope;
    registry.Add<Zero, TaggedZero<1>>(kType, index);
  };

  add_class(0);
  const Registry::Factory own = registry.FindFactory("zero", kType, 0);
  add_lowering(0);
  add_lowering(1);
  EXPECT_EQ(registry.FindFactory("zero", kType, 0), own);
  EXPECT_NE(registry.FindFactory("zero", kType, 1), own);
  const std::string taken = "zero: implementation 1 for cpu is already registered; taken are: 0, 1";
  EXPECT_REFUSED(add_class(1), taken);
  EXPECT_REFUSED(add_lowering(1), taken);
}

}  // namespace
}  // namespace infini::ops::testing
