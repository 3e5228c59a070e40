#include "cpu/runtime/stack.h"

#include <pthread.h>
#include <ucontext.h>

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

namespace infini::ops::inline triops_abi::cpu {
namespace {

// Stacks grow downwards, towards `low`.
struct Bounds {
  std::uintptr_t low = 0;
  std::size_t size = 0;
};

Bounds BoundsOfThread() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* low = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &low, &size);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<std::uintptr_t>(low), size};
}

thread_local std::optional<Bounds> bounds;
// `makecontext` cannot pass a pointer to its function, so this does.
thread_local const std::function<void()>* entry;

[[gnu::noinline]] void RunOnNewStack(std::size_t size, const std::function<void()>& body) {
  std::exception_ptr thrown;
  const std::function<void()> guarded = [&] {
    try {
      body();
    } catch (...) {
      thrown = std::current_exception();
    }
  };
  const auto stack = std::make_unique_for_overwrite<char[]>(size);
  ucontext_t caller;
  ucontext_t callee;
  getcontext(&callee);
  callee.uc_stack = {.ss_sp = stack.get(), .ss_flags = 0, .ss_size = size};
  callee.uc_link = &caller;
  entry = &guarded;
  makecontext(&callee, [] { (*entry)(); }, 0);
  const auto outer = std::exchange(bounds, {{reinterpret_cast<std::uintptr_t>(stack.get()), size}});
  swapcontext(&caller, &callee);
  bounds = outer;
  if (thrown) std::rethrow_exception(thrown);
}

}  // namespace

void RunWithStack(std::size_t bytes, const std::function<void()>& body) {
  if (!bounds) bounds = BoundsOfThread();
  // On a fiber the frame lies outside the thread's bounds, and the space left is unknown.
  const std::size_t left =
      reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - bounds->low;
  if (left >= bytes && left <= bounds->size) return body();
  RunOnNewStack(2 * bytes, body);  // A nested call then finds enough too.
}

}  // namespace infini::ops::inline triops_abi::cpu
