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

  // Runs the fiber until it calls `Yield`.
  void Resume();
  static void Yield();

 private:
  static void Start();

  void (*entry_)();
  char* stack_;
  void* stack_pointer_;
};

}  // namespace emulator
