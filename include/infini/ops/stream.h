#pragma once

#include <functional>
#include <memory>

#include "infini/ops/device.h"
#include "infini/ops/handle.h"
#include "infini/ops/runtime.h"

namespace infini::ops::inline triops_abi {

// Waits for one stream, or for the whole device, and then does `CheckErrors`.
void Synchronize(Device device, void* stream);
void Synchronize(Device device);

// Throws the first bad data that was recorded on the stream (or on any stream) or in a graph,
// without waiting. The next call on the stream does the same. Each record is thrown once, and the
// device stays usable. One that is never thrown is printed when the process exits.
void CheckErrors(Device device, void* stream);
void CheckErrors(Device device);

// An ordered queue of work on a device, which does not wait for the default stream. On the CPU a
// call is done when it returns. The destructor waits.
class Stream {
 public:
  explicit Stream(Device device = {});

  Device device() const { return device_; }

  // The vendor's stream, for `Handle::set_stream`.
  void* get() const { return stream_.get(); }

  // A handle with this stream and no workspace.
  Handle handle() const { return Handle(get()); }

  void Synchronize() const { ops::Synchronize(device_, get()); }
  void CheckErrors() const { ops::CheckErrors(device_, get()); }

  // Calls `work(handle())`, waits, and returns the seconds that the device spent on it.
  double Time(const Runtime::Work& work) const;

 private:
  Device device_;
  std::unique_ptr<void, std::function<void(void*)>> stream_;
};

// The calls that `work(handle)` makes, recorded to be launched as one. A GPU captures them in a
// graph, with the scalars of that moment. The CPU keeps `work` and calls it at each launch, so what
// it refers to must outlive the graph.
class Graph {
 public:
  Graph(const Stream& stream, const Runtime::Work& work);

  // `stream` may be any stream of the same device.
  void Launch(const Stream& stream) const;

 private:
  Device device_;
  Runtime::Replay replay_;
};

}  // namespace infini::ops::inline triops_abi
