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

// The functors of `Copy` and `Select`. A worker recognises them by their address, to take
// shortcuts.
inline constexpr math::Identity kCopyFunctor;
inline constexpr math::Select kSelectFunctor;

// One thread's buffers, and its work on the tiles of a map. An operand that is not contiguous is
// packed into a buffer one tile at a time, in its own dtype. The loop then runs on chunks of the
// tile, each of which is converted in the L1 cache just before and after. Only the layout decides
// where a chunk begins, so an element meets the same instructions, and gives the same bits,
// whatever the alignment and the number of threads.
class Worker {
 public:
  // The size of the buffers, which are on the stack: for a packed tile of one operand, and for a
  // chunk in any of its dtypes.
  static constexpr std::int64_t kBufferBytes = 32 << 10;
  static constexpr std::int64_t kChunkBytes = 4 << 10;

  // A conversion in up to two steps. With only one, `first` is empty.
  struct Conversion {
    Converter first, last;
  };

  // What all threads of a call share.
  struct Job {
    Job(const Map::Kernel& kernel, const core::Operands& operands, const core::Axis& columns,
        const core::Axis& rows, std::int64_t count);

    // Whether the loop can take a single row of any length without packing it.
    bool TakesLongRows() const;
    // Whether it can take any number of rows so.
    bool TakesManyRows() const;
    // Whether it copies to other memory within one dtype.
    bool IsPlainCopy() const;

    const Map::Kernel& kernel;
    const core::Operands& operands;
    core::Axis columns;
    core::Axis rows;
    std::array<Conversion, core::kMaxOperands> conversions{};
    core::Offsets sizes{};  // The element size of each operand in memory.
    std::int64_t widest = 1;
    std::int64_t chunk;  // In elements.
    bool streams;        // Whether the output is written with non-temporal stores.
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
    std::int64_t ahead;  // To what is prefetched, or 0 for no prefetching.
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
  // A chunk of results before its streaming stores. The last `held_` bytes of the previous chunk,
  // which did not fill a cache line, are just in front of it.
  Buffer<kCacheLine + kChunkBytes> stream_buffer_;
  std::int64_t held_ = 0;
  char* held_end_ = nullptr;  // Where the held bytes end in the output.
};

}  // namespace infini::ops::inline triops_abi::cpu
