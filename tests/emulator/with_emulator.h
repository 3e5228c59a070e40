#pragma once

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "emulator/controls.h"
#include "infini/ops/device.h"

namespace infini::ops::testing {

// A test with the emulator's controls. It is skipped without the emulator.
class WithEmulator : public ::testing::Test {
 protected:
  void SetUp() override {
    const char* const folder = std::getenv("TRIOPS_BACKEND_PATH");
    folder_ = folder != nullptr ? folder : "";
    plugin_ = folder_ + "/libtriops_emulated_amd.so";
    void* const plugin = dlopen(plugin_.c_str(), RTLD_NOW | RTLD_NOLOAD);
    if (plugin == nullptr) GTEST_SKIP() << "needs the emulator";
    controls_ = reinterpret_cast<decltype(&EmulatorControls)>(dlsym(plugin, "EmulatorControls"))();
  }

  const Device first_{Device::Type::kAmd, 0};
  const Device second_{Device::Type::kAmd, 1};
  std::string folder_;
  std::string plugin_;
  emulator::Controls* controls_ = nullptr;
};

}  // namespace infini::ops::testing
