#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>

#include "infini/ops/handle.h"

namespace infini::ops::inline triops_abi {

// What a backend provides besides operators. Users reach it through `Buffer`, `Stream` and `Graph`.
// The defaults suit one synchronous device that works on host memory. Methods that take no device
// act on the current one, but `Free` and `DestroyStream` must work whichever that is. All may be
// called from several threads.
class Runtime {
 public:
  // One stream, or all streams of the device if it is empty.
  using Streams = std::optional<void*>;
  using Work = std::function<void(const Handle&)>;
  using Replay = std::function<void(void* stream)>;

  Runtime() = default;
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  virtual ~Runtime();

  virtual int DeviceCount();
  virtual std::string DeviceName(int device) = 0;

  // Makes `device` current for this thread. Returns a number that, given to `Select`, restores what
  // was current before.
  virtual int Select(int device);

  // Called for each new plan, to set up once what calls on `device` must not allocate.
  virtual void Prepare(int device);

  virtual void* Allocate(std::size_t size);
  virtual void Free(void* memory) noexcept;

  // Pooled memory that is valid, in the order of `stream`, between these two calls.
  virtual void* AllocateScratch(std::size_t size, void* stream);
  virtual void FreeScratch(void* memory, std::size_t size, void* stream) noexcept;

  // Copies in the order of `stream`. Either side may be on the host.
  virtual void CopyBytes(void* to, const void* from, std::size_t size, void* stream);

  virtual void* CreateStream();
  virtual void DestroyStream(void* stream) noexcept;
  virtual void Wait(Streams streams);

  // Throws the bad data that kernels have recorded, after `Error::set_deferred`, and forgets it.
  // Every call begins with this, so it must not wait for the device.
  virtual void ThrowRecorded(Streams streams);

  // The seconds that the device spends on what `work` puts on `stream`.
  virtual double Time(void* stream, const Work& work);

  // Records what `work` puts on `stream`. The default keeps `work` itself, and calls it again.
  virtual Replay Capture(void* stream, const Work& work);
  // Whether `stream` is being recorded, by `Capture` or by another library.
  virtual bool IsCapturing(void* stream);
};

}  // namespace infini::ops::inline triops_abi
