// The streams of the device, and their channel for bad data. Memory and copies use the defaults of
// `Runtime`, which work on host memory.

#include "runtime.h"

#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace acme {
namespace {

using namespace infini::ops;

std::mutex mutex;
std::map<void*, core::Fault> faults;  // The first of each stream.
std::vector<core::Fault> orphans;     // Those of streams that are gone.

class AcmeRuntime final : public Runtime {
 public:
  std::string DeviceName(int /*device*/) override { return "Acme 1000"; }

  void* CreateStream() override { return new char; }

  void DestroyStream(void* stream) noexcept override {
    const std::lock_guard lock(mutex);
    // Keep its fault for the report at exit, since a new stream may get the same address.
    if (auto fault = faults.extract(stream)) orphans.push_back(fault.mapped());
    delete static_cast<char*>(stream);
  }

  void ThrowRecorded(Streams streams) override {
    const std::lock_guard lock(mutex);
    const auto fault = streams ? faults.find(*streams) : faults.begin();
    if (fault == faults.end()) return;
    try {
      core::Throw(faults.extract(fault).mapped());
    } catch (Error& error) {
      error.set_deferred();
      throw;
    }
  }
};

void PrintUncollected() {
  const std::lock_guard lock(mutex);
  for (const auto& [stream, fault] : faults) orphans.push_back(fault);
  for (const core::Fault& fault : orphans) {
    try {
      core::Throw(fault);
    } catch (const Error& error) {
      core::PrintUncollected(error);
    }
  }
}

}  // namespace

std::unique_ptr<Runtime> MakeRuntime() {
  std::atexit(PrintUncollected);
  return std::make_unique<AcmeRuntime>();
}

void Record(void* stream, const core::Fault& fault) {
  const std::lock_guard lock(mutex);
  faults.emplace(stream, fault);
}

}  // namespace acme
