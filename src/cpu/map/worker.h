#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/layout.h"
#include "core/operand.h"
#include "cpu/map/map.h"
#include "cpu/map/stage.h"

namespace infini::ops::cpu {

// One thread's buffers, and its work on the tiles of a map.
class Worker {
 public:
  // The most that a tile may hold of an operand that has to be staged. The buffers are on the
  // stack.
  static constexpr std::int64_t kBufferBytes = 32 << 10;

  // What all threads of a call share.
  struct Job {
    Job(const Map::Kernel& kernel, const core::Operands& operands, const core::Axis& columns,
        const core::Axis& rows, std::int64_t count);

    // The dtype that operand `k` has to be rounded to, if its one conversion would skip that.
    std::optional<DataType> Via(std::size_t k) const;

    // Whether a single row, however long, needs no buffer.
    bool TakesLongRows() const;

    const Map::Kernel& kernel;
    const core::Operands& operands;
    core::Axis columns;
    core::Axis rows;
    core::Offsets sizes{};  // Of the loop's elements.
    std::int64_t widest = 1;
    bool streams;
  };

  explicit Worker(const Job& job) : job_(job) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  void Process(const core::Offsets& at, std::int64_t columns, std::int64_t rows);

 private:
  struct alignas(kCacheLine) Buffer {
    char bytes[kBufferBytes];
  };

  // Where the loop finds an operand. The distances are in bytes.
  struct Source {
    char* first;
    std::int64_t step;   // To the next element, or 0 if one piece stands for all.
    std::int64_t pitch;  // To the next row.
    std::int64_t ahead;  // To what should be fetched now, or 0 for nothing.
  };
  using Sources = std::array<Source, core::kMaxOperands>;

  // What an input's buffer holds, so that a broadcast tile is staged only once.
  struct Staged {
    const char* from = nullptr;
    Block block{};
  };

  char* Address(std::size_t k, std::int64_t offset) const;
  bool IsUsable(std::size_t k, const Block& block) const;
  Source InPlace(std::size_t k, char* data, const Block& block) const;
  Source Buffered(std::size_t k, const Block& block);
  Source Load(std::size_t k, char* from, Block block);
  void Store(char* to, const Block& block);
  void RunRow(const Sources& sources, std::int64_t row, std::int64_t count, bool streams);

  const Job& job_;
  std::array<Staged, core::kMaxOperands> staged_;
  std::array<Buffer, core::kMaxOperands> buffers_;
  Buffer spare_;
};

}  // namespace infini::ops::cpu
