#include "fiber.h"

#include <sys/mman.h>

#include <new>
#include <utility>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

#ifndef __x86_64__
#error "The emulator's fibers are written for x86-64."
#endif

// Saves the registers that a callee must keep, and continues on the other stack.
extern "C" void TriopsSwitchStack(void** saved, void* target);
asm(R"(
  .pushsection .text
  .hidden TriopsSwitchStack
  .globl TriopsSwitchStack
TriopsSwitchStack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

namespace emulator {
namespace {

constexpr std::size_t kStackBytes = 256 << 10;
constexpr std::size_t kGuardBytes = 4 << 10;

struct Stack {
  const void* bottom = nullptr;
  std::size_t size = 0;
};

Fiber* running = nullptr;
Stack host_stack;
void* host_stack_pointer = nullptr;
bool is_leaving_host = false;

// AddressSanitizer must be told of each change of stack.
void Leave([[maybe_unused]] void** state, [[maybe_unused]] Stack target) {
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_start_switch_fiber(state, target.bottom, target.size);
#endif
}

void Arrive([[maybe_unused]] void* state) {
#ifdef __SANITIZE_ADDRESS__
  if (is_leaving_host)
    return __sanitizer_finish_switch_fiber(state, &host_stack.bottom, &host_stack.size);
  __sanitizer_finish_switch_fiber(state, nullptr, nullptr);
#endif
}

}  // namespace

Fiber::Fiber(void (*entry)())
    : entry_(entry),
      stack_(static_cast<char*>(
          mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
  if (stack_ == MAP_FAILED || mprotect(stack_, kGuardBytes, PROT_NONE) != 0) throw std::bad_alloc();
  // Stacks that all began at the same place in their page would share a few sets of the cache.
  static std::size_t made = 0;
  void** const top = reinterpret_cast<void**>(stack_ + kStackBytes - made++ % 64 * 64);
  // As if `Start` had been called, and had switched away at once.
  top[-2] = reinterpret_cast<void*>(&Start);
  stack_pointer_ = static_cast<void*>(top - 8);
}

Fiber::~Fiber() { munmap(stack_, kStackBytes); }

void Fiber::Start() {
  Arrive(nullptr);
  running->entry_();
}

void Fiber::SwitchTo(Fiber* next) {
  Fiber* const own = std::exchange(running, next);
  is_leaving_host = own == nullptr;
  void* state = nullptr;
  Leave(&state, next != nullptr ? Stack{next->stack_, kStackBytes} : host_stack);
  TriopsSwitchStack(own != nullptr ? &own->stack_pointer_ : &host_stack_pointer,
                    next != nullptr ? next->stack_pointer_ : host_stack_pointer);
  Arrive(state);
}

}  // namespace emulator
