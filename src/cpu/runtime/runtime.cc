#include "cpu/runtime/runtime.h"

#include <fmt/format.h>

#include <array>
#include <atomic>
#include <bit>
#include <string>

#include "cpu/runtime/isa.h"
#include "cpu/runtime/parallel.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

// The scratch pool keeps one block of each power of two, up to 64 MiB: fresh memory would cost a
// page fault for every page, on every call.
class CpuRuntime final : public Runtime {
 public:
  ~CpuRuntime() override {
    for (void* block : pool_) Runtime::Free(block);
  }

  std::string DeviceName(int /*device*/) override {
    return fmt::format("CPU, {}, {} threads", NameOf(ChosenIsa()), ThreadCount());
  }

  // A bad TRIOPS_CPU_ISA throws here, and not later inside a parallel region.
  void Prepare(int /*device*/) override { ChosenIsa(); }

  void* AllocateScratch(std::size_t size, void* /*stream*/) override {
    if (ClassOf(size) >= pool_.size()) return Allocate(size);
    void* const block = pool_[ClassOf(size)].exchange(nullptr);
    return block != nullptr ? block : Allocate(std::bit_ceil(size));
  }

  void FreeScratch(void* memory, std::size_t size, void* /*stream*/) noexcept override {
    Free(ClassOf(size) < pool_.size() ? pool_[ClassOf(size)].exchange(memory) : memory);
  }

 private:
  static std::size_t ClassOf(std::size_t size) { return std::bit_width(size - 1); }

  std::array<std::atomic<void*>, 27> pool_{};
};

}  // namespace

std::unique_ptr<Runtime> MakeRuntime() { return std::make_unique<CpuRuntime>(); }

}  // namespace infini::ops::inline triops_abi::cpu
