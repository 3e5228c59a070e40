// Besides GoogleTest's flags:
//   --backend=PATH        loads a plugin, runs the tests of what it adds, and sums them up
//   --complete            fails if the plugin lacks anything that a test needs
//   --implementation=N    makes the property tests' plans with that implementation

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "support/fixture.h"

#include "support/library.h"

namespace infini::ops::testing {
namespace {

constexpr int kSkipped = 77;  // What tests/CMakeLists.txt tells CTest.

// A run that asks for an instruction set must not pass on a lower one.
bool LacksRequestedIsa() {
  const char* const isa = std::getenv("TRIOPS_CPU_ISA");
  if (isa == nullptr || Backends().at(0).devices.at(0).find(isa) != std::string::npos) return false;
  std::cout << "Skipped: this processor lacks " << isa << '\n';
  return true;
}

// The tests of the device types that the plugin adds, or of all if it only adds implementations.
std::string LoadPlugin(const std::string& path) {
  const std::vector<std::string> before = BackendNames();
  LoadBackend(path);
  std::string filter;
  for (const std::string& name : BackendNames()) {
    if (std::find(before.begin(), before.end(), name) == before.end()) filter += "*/" + name + ":";
  }
  return filter.empty() ? "*/*" : filter;
}

// The message with which a test was skipped.
std::string ReasonOf(const ::testing::TestResult& result) {
  for (int i = 0; i < result.total_part_count(); ++i) {
    const ::testing::TestPartResult& part = result.GetTestPartResult(i);
    const std::string message = part.message();
    if (part.skipped()) return message.substr(0, message.find('\n'));
  }
  return {};
}

void PrintConformance() {
  std::map<std::string, std::vector<std::string>> outcomes;
  const ::testing::UnitTest& all = *::testing::UnitTest::GetInstance();
  for (int s = 0; s < all.total_test_suite_count(); ++s) {
    const ::testing::TestSuite& suite = *all.GetTestSuite(s);
    for (int t = 0; t < suite.total_test_count(); ++t) {
      const ::testing::TestInfo& test = *suite.GetTestInfo(t);
      const ::testing::TestResult& result = *test.result();
      if (!test.should_run()) continue;
      const std::string name = std::string(suite.name()) + "." + test.name();
      if (result.Skipped()) {
        outcomes["skipped"].push_back(name + " (" + ReasonOf(result) + ")");
      } else {
        outcomes[result.Failed() ? "fails" : "passes"].push_back(name);
      }
    }
  }
  std::cout << "\nConformance\n";
  for (const char* outcome : {"passes", "skipped", "fails"}) {
    for (const std::string& test : outcomes[outcome])
      std::cout << "  " << outcome << ": " << test << '\n';
  }
  for (const std::string& op : MissingOperators()) std::cout << "  missing: " << op << '\n';
  std::cout << outcomes["passes"].size() << " passed, " << outcomes["fails"].size() << " failed, "
            << outcomes["skipped"].size() << " skipped\n";
}

int Main(int argc, char** argv) {
  // Before GoogleTest starts, which is when it lists the backends.
  bool has_plugin = false;
  bool must_be_complete = false;
  for (const std::string_view argument : std::vector<std::string_view>(argv + 1, argv + argc)) {
    const std::string value(argument.substr(argument.find('=') + 1));
    if (argument == "--complete") must_be_complete = true;
    if (argument.starts_with("--implementation="))
      TestedConfig().set_implementation_index(std::stoul(value));
    if (argument.starts_with("--backend=")) {
      GTEST_FLAG_SET(filter, LoadPlugin(value));
      has_plugin = true;
    }
  }
  ::testing::InitGoogleTest(&argc, argv);
  if (LacksRequestedIsa()) return kSkipped;
  const int status = RUN_ALL_TESTS();
  if (has_plugin) PrintConformance();
  if (must_be_complete && !MissingOperators().empty()) {
    std::cout << "Failed: with --complete, nothing may be missing\n";
    return 1;
  }
  const bool ran_none = ::testing::UnitTest::GetInstance()->successful_test_count() == 0;
  return status == 0 && ran_none && !GTEST_FLAG_GET(list_tests) ? kSkipped : status;
}

}  // namespace
}  // namespace infini::ops::testing

int main(int argc, char** argv) try {
  return infini::ops::testing::Main(argc, argv);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
