#pragma once

#include <cstddef>

namespace infini::ops::inline triops_abi {

// The stream and the scratch memory of one call. It owns neither.
class Handle {
 public:
  Handle() = default;
  explicit Handle(void* stream) : stream_(stream) {}

  // The vendor's stream, such as a `cudaStream_t`. Null is the device's default stream.
  void* stream() const { return stream_; }
  void set_stream(void* stream) { stream_ = stream; }

  // Memory on the call's device, of any alignment. If it is null, the call draws on a pool.
  void* workspace() const { return workspace_; }
  void set_workspace(void* workspace) { workspace_ = workspace; }

  std::size_t workspace_size_in_bytes() const { return workspace_size_in_bytes_; }
  void set_workspace_size_in_bytes(std::size_t size) { workspace_size_in_bytes_ = size; }

 private:
  void* stream_ = nullptr;
  void* workspace_ = nullptr;
  std::size_t workspace_size_in_bytes_ = 0;
};

}  // namespace infini::ops::inline triops_abi
