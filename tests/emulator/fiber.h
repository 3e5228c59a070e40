#pragma once

#include <cstddef>

namespace emulator {

// A stack of its own to run `entry` on, which must never return. `swapcontext` would make two
// system calls at each switch, and there are hundreds of millions.
class Fiber {
 public:
  explicit Fiber(void (*entry)());
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  // Leaves the host's stack or a fiber's, and continues `next`, or the host if that is null.
  static void SwitchTo(Fiber* next);

 private:
  static void Start();

  void (*entry_)();
  char* stack_;
  void* stack_pointer_;
};

}  // namespace emulator
