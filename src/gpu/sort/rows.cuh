#pragma once

// How the kernels of sorting and selection find, read and write rows. `Word` is always the unsigned
// integer that is as wide as an element. A key is what `math::Order` makes of an element's bits,
// and every kernel sorts keys in ascending order: the largest values of a `topk` are the smallest
// keys.

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/offset_calculator.h"
#include "gpu/primitives/pack.cuh"
#include "gpu/sort/algorithms.h"
#include "math/order.h"
#include "ops/sort/sort_problem.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// The 64-bit type that the atomic functions take, which on Linux is not `std::uint64_t`.
using UInt64 = unsigned long long;

// A key as registers hold it.
template <class Word>
using KeyOf = std::conditional_t<sizeof(Word) == 8, UInt64, unsigned>;
template <class Word>
using OrderOf = math::Order<Word, KeyOf<Word>>;
template <class Word>
inline constexpr KeyOf<Word> kMaxKey = static_cast<Word>(~Word{0});

// Calls `make(Word{}, order)` for the width of the problem's elements.
template <class Make>
SortMethod VisitKeyWidth(const SortProblem& problem, const Make& make) {
  return math::VisitWord(ElementSize(problem.dtype), [&]<class Word>(Word word) -> SortMethod {
    return make(word, OrderOf<Word>(problem.dtype, problem.descending));
  });
}

// One input row, as a sequence of 16-byte packs. Packs lie at aligned addresses, so the first may
// begin `misalignment` elements before the row does.
template <class Word>
struct RowView {
  static constexpr int kPack = kPackBytes / sizeof(Word);

  __device__ RowView(const Word* data, std::int64_t length, std::int64_t step)
      : data(data),
        length(length),
        step(step),
        misalignment(step == 1 ? static_cast<int>(reinterpret_cast<std::uintptr_t>(data) %
                                                  kPackBytes / sizeof(Word))
                               : 0) {}

  // The most packs that a row can touch, whatever its alignment.
  static constexpr std::int64_t MaxPacks(std::int64_t length) {
    return math::CeilDiv(length + kPack - 1, kPack);
  }

  __device__ std::int64_t packs() const {
    return static_cast<std::int64_t>(static_cast<UInt64>(length + misalignment + kPack - 1) /
                                     kPack);
  }
  __device__ std::int64_t FirstIndexOf(std::int64_t pack) const {
    return pack * kPack - misalignment;
  }
  __device__ Word operator[](std::int64_t index) const { return data[index * step]; }

  const Word* data;
  std::int64_t length;
  std::int64_t step;
  int misalignment;
};

// The keys that a thread holds in registers: up to four packs, whose loads are in flight together.
template <class Word>
struct KeyBatch {
  static constexpr int kPack = RowView<Word>::kPack;
  static constexpr int kPacks = std::min<int>(sizeof(Word), 4);
  static constexpr int kSize = kPacks * kPack;

  // Loads the packs `pack_at(0)`, `pack_at(1)`, ..., which must ascend and may lie beyond the row.
  template <class PackAt>
  __device__ __forceinline__ KeyBatch(const RowView<Word>& row, const OrderOf<Word>& order,
                                      const PackAt& pack_at) {
    std::int64_t firsts[kPacks];
#pragma unroll
    for (int u = 0; u < kPacks; ++u) firsts[u] = row.FirstIndexOf(pack_at(u));
    if (row.step == 1 && firsts[0] >= 0 && firsts[kPacks - 1] + kPack <= row.length) {
      Pack<Word, kPack> packs[kPacks];
#pragma unroll
      for (int u = 0; u < kPacks; ++u)
        packs[u] = *reinterpret_cast<const Pack<Word, kPack>*>(row.data + firsts[u]);
#pragma unroll
      for (int i = 0; i < kSize; ++i) keys[i] = packs[i / kPack][i % kPack];
      valid_mask = kAll;
    } else {
#pragma unroll
      for (int u = 0; u < kPacks; ++u) LoadElements(row, u, firsts[u]);
    }
#pragma unroll
    for (int i = 0; i < kSize; ++i) keys[i] = order.Key(keys[i]);
  }

  __device__ bool IsValid(int i) const { return (valid_mask >> i & 1) != 0; }

  // The index in the row of `keys[i]`.
  template <class PackAt>
  __device__ static std::int64_t IndexOf(int i, const RowView<Word>& row, const PackAt& pack_at) {
    return row.FirstIndexOf(pack_at(static_cast<unsigned>(i) / kPack)) +
           static_cast<unsigned>(i) % kPack;
  }

  // `keys[i]` for a run-time `i`, by a tree of selects. Indexing would spill `keys` to memory.
  template <int kFirst = 0, int kCount = kSize>
  __device__ __forceinline__ KeyOf<Word> KeyAt(int i) const {
    if constexpr (kCount == 1) {
      return keys[kFirst];
    } else {
      const KeyOf<Word> lower = KeyAt<kFirst, kCount / 2>(i);
      const KeyOf<Word> upper = KeyAt<kFirst + kCount / 2, kCount / 2>(i);
      return (i & kCount / 2) != 0 ? upper : lower;
    }
  }

  // Calls `visit(key, i)` for each key that lies within the row.
  template <class Visit>
  __device__ __forceinline__ void ForEach(const Visit& visit) const {
    if (valid_mask == kAll) {
#pragma unroll
      for (int i = 0; i < kSize; ++i) visit(keys[i], i);
    } else if (valid_mask != 0) {
#pragma unroll
      for (int i = 0; i < kSize; ++i) {
        if (IsValid(i)) visit(keys[i], i);
      }
    }
  }

  // Returns a bit for each key that lies within the row and passes `test`.
  template <class Test>
  __device__ __forceinline__ unsigned MaskOf(const Test& test) const {
    unsigned hits = 0;
#pragma unroll
    for (int i = 0; i < kSize; ++i) hits |= test(keys[i]) ? 1U << i : 0;
    return hits & valid_mask;
  }

  KeyOf<Word> keys[kSize] = {};
  unsigned valid_mask = 0;

 private:
  static constexpr unsigned kAll = (1U << kSize) - 1;

  __device__ __forceinline__ void LoadElements(const RowView<Word>& row, int u,
                                               std::int64_t first) {
    if (first >= row.length) return;
    const int begin = first < 0 ? row.misalignment : 0;
    const auto end = static_cast<int>(std::min(row.length - first, std::int64_t{kPack}));
    valid_mask |= ((1U << end) - (1U << begin)) << u * kPack;
    std::int64_t offset = first * row.step;
#pragma unroll
    for (int i = u * kPack; i < (u + 1) * kPack; ++i, offset += row.step) {
      if (IsValid(i)) keys[i] = row.data[offset];
    }
  }
};

// A `pack_at` for the packs `first`, `first + stride`, ...
__device__ inline auto PacksFrom(std::int64_t first, unsigned stride = 1) {
  return [=](int u) { return first + u * stride; };
}

// The kernel parameter that stands for a `SortProblem`'s row layout.
struct DeviceRows {
  using Starts = OffsetCalculator<Index64, 3>::Offsets;

  explicit DeviceRows(const SortProblem& problem)
      : starts(problem.rows.starts),
        count(problem.rows.count()),
        length(problem.rows.length),
        steps{problem.rows.steps[0], problem.rows.steps[1], problem.rows.steps[2]},
        has_int64_indices(problem.index_type == DataType::kInt64) {}

  __device__ Starts StartsOf(std::int64_t row) const {
    return starts(static_cast<std::uint64_t>(row));
  }

  template <class Word>
  __device__ RowView<Word> Input(const Data& data, const Starts& at) const {
    return {static_cast<const Word*>(data.input) + at[SortProblem::kInput], length,
            steps[SortProblem::kInput]};
  }

  // Writes an element and its input index at `position` of the outputs that are not null.
  template <class Word>
  __device__ void Store(const Data& data, const Starts& at, std::int64_t position, Word bits,
                        std::int64_t index) const {
    if (data.values != nullptr)
      static_cast<Word*>(
          data.values)[at[SortProblem::kValues] + position * steps[SortProblem::kValues]] = bits;
    if (data.indices == nullptr) return;
    const std::int64_t offset = at[SortProblem::kIndices] + position * steps[SortProblem::kIndices];
    if (has_int64_indices) {
      static_cast<std::int64_t*>(data.indices)[offset] = index;
    } else {
      static_cast<std::int32_t*>(data.indices)[offset] = static_cast<std::int32_t>(index);
    }
  }

  // Replaces `blockIdx.x` in kernels that `LaunchOverRows` starts.
  __device__ std::int64_t Block() const { return first_block + blockIdx.x; }

  OffsetCalculator<Index64, 3> starts;
  std::int64_t count;
  std::int64_t length;
  std::array<std::int64_t, 3> steps;
  std::int64_t first_block = 0;
  bool has_int64_indices;
};

// Calls `Launch`, several times if there are more threads than one grid can have.
template <class... Parameters>
void LaunchOverRows(const core::Context& context, void (*kernel)(DeviceRows, Parameters...),
                    Grid grid, DeviceRows rows,
                    const std::type_identity_t<Parameters>&... arguments) {
  std::int64_t slice = grid.blocks;
  while (slice > 1 && !core::Fits32Bits(slice * grid.threads)) slice = math::CeilDiv(slice, 2);
  for (; rows.first_block < grid.blocks; rows.first_block += slice) {
    Launch(context, kernel,
           {std::min(slice, grid.blocks - rows.first_block), grid.threads, grid.shared_bytes,
            grid.enable_pdl},
           rows, arguments...);
  }
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
