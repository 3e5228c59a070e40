#include "scheduler.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <mutex>
#include <set>
#include <stdexcept>
#include <string>

#include "fiber.h"

namespace emulator {

ThreadState current;

namespace {

constexpr std::size_t kMaxThreads = 1024;
constexpr int kGarbage = 0xcd;

enum class State { kReady, kAtExchange, kAtBarrier, kDone };

struct Machine {
  std::mutex mutex;
  std::array<std::unique_ptr<Fiber>, kMaxThreads> fibers;
  std::array<State, kMaxThreads> states;
  State woken;  // The lanes in this state take their turns, up to `end`.
  unsigned end;
  WaveValues given;
  WaveValues exchanged;
  Body body;
  std::set<const void*> traced;
};

Machine& machine = *new Machine;  // Never destroyed: its fibers never end.

// The first lane from `thread` on whose turn it is, which becomes the current one.
Fiber* NextLane(unsigned thread) {
  while (thread < machine.end && machine.states[thread] != machine.woken) ++thread;
  if (thread == machine.end) return nullptr;
  current.thread.x = thread;
  return machine.fibers[thread].get();
}

// Lanes hand over to each other: by way of the host, there would be twice the switches.
void Stop(State state) {
  machine.states[current.thread.x] = state;
  Fiber::SwitchTo(NextLane(current.thread.x + 1));
}

void RunThreads() {
  while (true) {
    machine.body.call(machine.body.closure);
    Stop(State::kDone);
  }
}

// Returns whether a lane waits at a barrier.
bool RunWave(unsigned first, unsigned end) {
  machine.end = end;
  for (machine.woken = State::kReady;; machine.woken = State::kAtExchange) {
    machine.given.active = machine.given.odd = 0;
    if (Fiber* const lane = NextLane(first)) Fiber::SwitchTo(lane);
    if (machine.given.active == 0) break;
    machine.exchanged = machine.given;
    std::memset(machine.given.values.data(), kGarbage, sizeof(machine.given.values));
  }
  return std::count(&machine.states[first], &machine.states[first] + (end - first),
                    State::kAtBarrier) > 0;
}

void RunBlock(unsigned threads, const Settings& settings) {
  const unsigned waves = (threads + settings.wave - 1) / settings.wave;
  std::fill_n(machine.states.begin(), threads, State::kReady);
  for (bool waits = true; waits;) {
    waits = false;
    for (unsigned i = 0; i < waves; ++i) {
      const unsigned first = (settings.reverses ? waves - 1 - i : i) * settings.wave;
      waits |= RunWave(first, std::min(first + settings.wave, threads));
    }
    std::replace(machine.states.begin(), machine.states.begin() + threads, State::kAtBarrier,
                 State::kReady);
  }
}

// Appends the kernel's place in its library to the file that TRIOPS_EMULATOR_TRACE names.
void Trace(const void* kernel) {
  static const char* const path = std::getenv("TRIOPS_EMULATOR_TRACE");
  Dl_info library{};
  if (path == nullptr || !machine.traced.insert(kernel).second || dladdr(kernel, &library) == 0)
    return;
  if (std::FILE* file = std::fopen(path, "a")) {
    std::fprintf(file, "%016tx\n",
                 static_cast<const char*>(kernel) - static_cast<const char*>(library.dli_fbase));
    std::fclose(file);
  }
}

// Whether the variable has the second of its two values.
bool IsSetTo(const char* variable, const std::string& usual, const std::string& other) {
  const char* const value = std::getenv(variable);
  if (value == nullptr || value == usual) return false;
  if (value == other) return true;
  throw std::invalid_argument(std::string(variable) + " must be " + usual + " or " + other);
}

}  // namespace

Settings& CurrentSettings() {
  static Settings settings{IsSetTo("TRIOPS_EMULATOR_WAVE", "64", "32") ? 32U : 64U,
                           IsSetTo("TRIOPS_EMULATOR_ORDER", "forward", "reverse")};
  return settings;
}

void Barrier() { Stop(State::kAtBarrier); }

const WaveValues& Exchange(std::uint64_t value) {
  const unsigned lane = current.thread.x % current.wave;
  machine.given.values[lane] = value;
  machine.given.active |= std::uint64_t{1} << lane;
  machine.given.odd |= (value & 1) << lane;
  Stop(State::kAtExchange);
  return machine.exchanged;
}

void RunGrid(const Launch& launch, const Body& body) {
  const std::lock_guard lock(machine.mutex);
  const Settings settings = CurrentSettings();
  Trace(launch.kernel);
  // Of just the size that was asked for, so that AddressSanitizer sees an overrun.
  const std::unique_ptr<void, void (*)(void*)> shared(
      std::malloc(launch.shared_bytes + (launch.shared_bytes == 0 ? 1 : 0)), std::free);
  machine.body = body;
  for (unsigned thread = 0; thread < launch.threads; ++thread) {
    if (!machine.fibers[thread]) machine.fibers[thread] = std::make_unique<Fiber>(RunThreads);
  }
  current = {{0}, {0}, {launch.blocks}, {launch.threads}, settings.wave, shared.get()};
  for (unsigned i = 0; i < launch.blocks; ++i) {
    std::memset(shared.get(), kGarbage, launch.shared_bytes);
    current.block.x = settings.reverses ? launch.blocks - 1 - i : i;
    RunBlock(launch.threads, settings);
  }
}

}  // namespace emulator
