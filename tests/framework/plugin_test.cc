#include <gtest/gtest.h>
#include <infini/ops.h>

#include <string>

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

}  // namespace
}  // namespace infini::ops::testing
