#include "infini/ops/runtime.h"

#include <chrono>
#include <cstdlib>
#include <cstring>

#include "core/runtime/fail.h"

namespace infini::ops::inline triops_abi {

Runtime::~Runtime() = default;

int Runtime::DeviceCount() { return 1; }
int Runtime::Select(int device) { return device; }
void Runtime::Prepare(int /*device*/) {}

void* Runtime::Allocate(std::size_t size) {
  constexpr std::size_t kCacheLine = 64;
  void* memory = nullptr;
  if (posix_memalign(&memory, kCacheLine, size) != 0) {
    core::Fail("host", "could not allocate {} bytes: out of memory", size);
  }
  return memory;
}

void Runtime::Free(void* memory) noexcept { std::free(memory); }

void* Runtime::AllocateScratch(std::size_t size, void* /*stream*/) { return Allocate(size); }

void Runtime::FreeScratch(void* memory, std::size_t /*size*/, void* /*stream*/) noexcept {
  Free(memory);
}

void Runtime::CopyBytes(void* to, const void* from, std::size_t size, void* /*stream*/) {
  std::memmove(to, from, size);
}

void* Runtime::CreateStream() { return nullptr; }
void Runtime::DestroyStream(void* /*stream*/) noexcept {}
void Runtime::Wait(Streams /*streams*/) {}
void Runtime::ThrowRecorded(Streams /*streams*/) {}

double Runtime::Time(void* stream, const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work(Handle(stream));
  Wait(stream);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Runtime::Replay Runtime::Capture(void* /*stream*/, const Work& work) {
  return [work](void* stream) { work(Handle(stream)); };
}

bool Runtime::IsCapturing(void* /*stream*/) { return false; }

}  // namespace infini::ops::inline triops_abi
