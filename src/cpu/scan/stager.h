#pragma once

#include <cstddef>
#include <cstdint>

#include "core/tensor/operand.h"
#include "cpu/primitives/block.h"
#include "cpu/primitives/memory.h"
#include "infini/ops/data_type.h"

namespace infini::ops::inline triops_abi::cpu {

// Hands a thread the tiles of a scan's operands as elements of one dtype with contiguous columns:
// in place if they are so, and otherwise through buffers that stay in the cache.
class Stager {
 public:
  static constexpr std::int64_t kMaxElements = 512;

  struct View {
    void* data;
    std::int64_t pitch;  // In elements.
  };

  Stager(core::Operand input, core::Operand out, DataType computed, bool streams)
      : input_(input), out_(out), computed_(computed), streams_(streams) {}
  Stager(const Stager&) = delete;
  Stager& operator=(const Stager&) = delete;
  ~Stager();

  // Asks for the input that a later `Load` will want.
  void PrefetchInput(std::int64_t offset, const Block& block) const;

  // The input is converted by way of the dtype of `out`.
  View Load(std::int64_t offset, const Block& block);

  // Where the results go, until `Store` is called with the same arguments.
  View Results(std::int64_t offset, const Block& block);
  void Store(std::int64_t offset, const Block& block);

 private:
  struct alignas(kCacheLine) Bytes {
    char bytes[kMaxElements * sizeof(std::uint64_t)];
  };

  bool Streams(const Block& block) const;
  bool WritesInPlace(const Block& block) const;

  core::Operand input_, out_;
  DataType computed_;
  bool streams_;
  Bytes buffers_[2];
  Bytes results_;
};

}  // namespace infini::ops::inline triops_abi::cpu
