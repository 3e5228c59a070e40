#include <gtest/gtest.h>
#include <infini/ops.h>

#include <cstdlib>
#include <iostream>
#include <string>

namespace {

constexpr int kSkipped = 77;  // What tests/CMakeLists.txt tells CTest.

// A run that asks for an instruction set must not pass on a lower one.
bool LacksRequestedIsa() {
  const char* const isa = std::getenv("TRIOPS_CPU_ISA");
  if (isa == nullptr || infini::ops::Backends().at(0).devices.at(0).find(isa) != std::string::npos)
    return false;
  std::cout << "Skipped: this processor lacks " << isa << '\n';
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  if (LacksRequestedIsa()) return kSkipped;
  const int status = RUN_ALL_TESTS();
  const bool ran_none = testing::UnitTest::GetInstance()->successful_test_count() == 0;
  return status == 0 && ran_none && !GTEST_FLAG_GET(list_tests) ? kSkipped : status;
}
