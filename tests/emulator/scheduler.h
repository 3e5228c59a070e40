#pragma once

// Runs kernels on the host. Each thread of a block is a fiber. A wave runs until all its lanes have
// ended or reached a barrier, and only then the next wave starts, so that a missing barrier gives a
// wrong result in one of the two orders.

#include <array>
#include <cstddef>
#include <cstdint>

#include "hip/hip_runtime_api.h"

namespace emulator {

struct Settings {
  unsigned wave;
  bool reverses;  // The order of blocks and of waves.
};

// From TRIOPS_EMULATOR_WAVE (32 or 64) and TRIOPS_EMULATOR_ORDER (forward or reverse).
Settings& CurrentSettings();

// What the running thread sees.
struct ThreadState {
  struct Index {
    unsigned x;
  } thread, block, grid, threads;
  unsigned wave;
  void* shared_memory;
};
extern ThreadState current;

void Barrier();

// Gives a value to the wave, and returns those of all its lanes. A lane that took no part has
// garbage.
struct WaveValues {
  std::array<std::uint64_t, 64> values;
  std::uint64_t active;
  std::uint64_t odd;  // The lanes whose value is.
};
const WaveValues& Exchange(std::uint64_t value);

struct Launch {
  const void* kernel;
  unsigned blocks;
  unsigned threads;
  std::size_t shared_bytes;
};

// A kernel with its arguments, which may be copied as bytes. A `std::function` for each kernel
// would be a sixth of the code to compile.
struct Body {
  void (*call)(const void* closure);
  const void* closure;
  std::size_t size;
};

// Runs `body` for every thread of the grid. Launches from several host threads take turns.
void RunGrid(const Launch& launch, const Body& body);

// These two are the runtime's: a launch is checked, and then run or captured.
bool IsCapturing(hipStream_t stream);
void Submit(hipStream_t stream, const Launch& launch, const Body& body);

}  // namespace emulator
