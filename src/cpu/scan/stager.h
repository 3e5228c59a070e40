#pragma once

#include <cstddef>
#include <cstdint>

#include "core/tensor/operand.h"
#include "cpu/primitives/block.h"
#include "cpu/primitives/memory.h"
#include "infini/ops/data_type.h"

namespace infini::ops::inline triops_abi::cpu {

// Gives a thread the tiles of a scan in the computed dtype, with a contiguous inner axis. A tile
// that already has that form is used in place, and any other passes through buffers in the L1
// cache.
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

  // Prefetches the input of a later `Load`.
  void PrefetchInput(std::int64_t offset, const Block& block) const;

  // The input is converted to the dtype of `out` first, and then to the computed one.
  View Load(std::int64_t offset, const Block& block);

  // Where to write the results. `Store` must follow, with the same arguments.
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
