#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/tensor/layout.h"
#include "core/tensor/operand.h"
#include "cpu/elementwise/map.h"
#include "cpu/primitives/block.h"
#include "cpu/primitives/memory.h"

namespace infini::ops::inline triops_abi::cpu {

// One thread's buffers, and its work on the tiles of a map. An operand that is not contiguous is
// packed a tile at a time, in its own dtype. The loop then runs in short pieces, each of which is
// converted just before and after. Only the layout decides where a chunk begins, so an element
// meets the same instructions whatever the alignment and the threads.
class Worker {
 public:
  // The most that a tile may hold of an operand that has to be packed. The buffers are on the
  // stack.
  static constexpr std::int64_t kBufferBytes = 32 << 10;
  // The same for a chunk, in any of its dtypes.
  static constexpr std::int64_t kChunkBytes = 4 << 10;

  // Up to two loops, of which `first` is the one to be left out.
  struct Conversion {
    Converter first, last;
  };

  // What all threads of a call share.
  struct Job {
    Job(const Map::Kernel& kernel, const core::Operands& operands, const core::Axis& columns,
        const core::Axis& rows, std::int64_t count);

    // Whether a single row, however long, needs no packing.
    bool TakesLongRows() const;
    // The same for any number of rows.
    bool TakesManyRows() const;

    const Map::Kernel& kernel;
    const core::Operands& operands;
    core::Axis columns;
    core::Axis rows;
    std::array<Conversion, core::kMaxOperands> conversions{};
    core::Offsets sizes{};  // Of the elements in memory.
    std::int64_t widest = 1;
    std::int64_t chunk;
    bool streams;
    bool prefetches;
    bool avoids_aliasing;
  };

  explicit Worker(const Job& job) : job_(job) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  void Process(const core::Offsets& at, std::int64_t columns, std::int64_t rows);

 private:
  template <std::int64_t kSize>
  struct alignas(kCacheLine) Buffer {
    char bytes[kSize];
  };

  // Where the loop finds an operand. The distances are in bytes.
  struct Source {
    char* first;
    std::int64_t step;   // To the next element, or 0 if one converted chunk stands for all.
    std::int64_t pitch;  // To the next row.
    std::int64_t ahead;  // To what should be fetched now, or 0 for nothing.
  };
  using Sources = std::array<Source, core::kMaxOperands>;

  // What an input's buffer holds, so that a broadcast tile is packed only once.
  struct PackedTile {
    const char* from = nullptr;
    Block block{};
  };

  char* Address(std::size_t k, std::int64_t offset) const;
  Source InPlace(std::size_t k, char* data, const Block& block) const;
  Source Buffered(std::size_t k, const Block& block);
  Source Load(std::size_t k, char* from, Block block);
  char* Convert(std::size_t k, char* to, char* from, std::int64_t count);
  void RunRow(const Sources& sources, std::int64_t row, std::int64_t count, bool streams);
  void Stream(char* to, std::int64_t size);
  void FlushHeld();

  const Job& job_;
  std::array<PackedTile, core::kMaxOperands> packed_;
  std::array<Buffer<kBufferBytes>, core::kMaxOperands> tiles_;
  std::array<Buffer<kChunkBytes>, core::kMaxOperands> chunks_;
  Buffer<kChunkBytes> intermediate_;
  // A chunk on its way out. The bytes of an unfinished line are held just in front of it.
  Buffer<kCacheLine + kChunkBytes> stream_buffer_;
  std::int64_t held_ = 0;
  char* held_end_ = nullptr;  // In the output.
};

}  // namespace infini::ops::inline triops_abi::cpu
