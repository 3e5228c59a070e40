#pragma once

// A stand-in for rocBLAS's handle, which hipBLAS and hipSOLVER both use. It has the strictest
// behaviour of ROCm 6 and 7. Where the library could give wrong or varying results, it refuses.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

#include "libraries.h"

namespace emulator {

class BlasHandle {
 public:
  // Null without memory. During a capture it ends the process, as hipBLASLt does.
  static BlasHandle* Create();

  void SetStream(hipStream_t stream);
  void SetAtomics(bool are_allowed) { allows_atomics_ = are_allowed; }

  // Frees the handle's own memory, which fails during a capture.
  bool SetWorkspace(void* memory, std::size_t size);
  // The size of the workspace, if the user has given one.
  std::optional<std::size_t> GivenBytes() const;

  // Between these two, routines only note the workspace that they need.
  void StartQuery() { queried_bytes_ = 0; }
  std::size_t StopQuery();

  // Submits a routine that overwrites `bytes` of workspace. False if it is refused.
  template <class Step>
  bool Run(std::size_t bytes, const Step& step) {
    if (queried_bytes_) return NoteQuery(bytes);
    if (!MayRun() || !Reserve(bytes)) return false;
    Perform(stream_, [step, bytes, memory = memory_] {
      std::memset(memory, 0xc7, bytes);
      step();
    });
    return true;
  }

 private:
  bool NoteQuery(std::size_t bytes);
  bool MayRun();
  bool Reserve(std::size_t bytes);

  void* memory_ = nullptr;
  std::size_t size_ = 1;
  bool owns_memory_ = true;
  bool allows_atomics_ = true;
  std::optional<std::size_t> queried_bytes_;

  hipStream_t stream_ = nullptr;
  std::optional<hipStream_t> busy_stream_;  // That of its last routine.
  std::uint64_t synchronisations_ = 0;      // Of the device, at that time.
};

inline BlasHandle& HandleOf(void* handle) { return *static_cast<BlasHandle*>(handle); }

}  // namespace emulator
