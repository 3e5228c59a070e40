#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "core/dispatch/context.h"
#include "infini/ops/error.h"

namespace infini::ops::inline triops_abi::core {

// Carves one workspace into arrays. An operator reserves them when it is made, and finds them at
// each call.
class Workspace {
 public:
  static constexpr std::size_t kAlignment = 128;

  template <class T>
  class Part {
   public:
    Part() = default;
    explicit Part(std::size_t offset) : offset_(offset) {}

    T* In(const Context& context) const {
      const std::size_t padding =
          (0 - reinterpret_cast<std::uintptr_t>(context.workspace)) % kAlignment;
      return reinterpret_cast<T*>(static_cast<char*>(context.workspace) + padding + offset_);
    }

   private:
    std::size_t offset_ = 0;
  };

  template <class T>
  Part<T> Reserve(std::int64_t count) {
    const Part<T> part(size_);
    constexpr std::size_t kLargest = std::size_t{1} << 60;
    if (static_cast<std::size_t>(count) > kLargest / sizeof(T)) {
      throw Error("workspace: the size in bytes overflows 64 bits");
    }
    size_ +=
        (static_cast<std::size_t>(count) * sizeof(T) + kAlignment - 1) / kAlignment * kAlignment;
    return part;
  }

  // Runs each of `stages`, which make engines that reserve scratch memory here, and lets them all
  // use the same bytes. What a stage reserves is then valid only until the next one runs. Whatever
  // passes from stage to stage is reserved outside.
  template <class... Stages>
  void Share(const Stages&... stages) {
    const std::size_t start = size_;
    std::size_t end = start;
    ((size_ = start, stages(), end = std::max(end, size_)), ...);
    size_ = end;
  }

  // With room to align the caller's pointer.
  std::size_t size_in_bytes() const { return size_ == 0 ? 0 : size_ + kAlignment; }

 private:
  std::size_t size_ = 0;
};

// The abstract operator `Key`, as the base of a concrete one that reserves scratch memory.
template <class Key>
class WithWorkspace : public Key {
 public:
  using Key::Key;

  std::size_t workspace_size_in_bytes() const final { return workspace_.size_in_bytes(); }

 protected:
  Workspace workspace_;
};

}  // namespace infini::ops::inline triops_abi::core
