#pragma once

// Moves a tile of whole rows between global and shared memory. Neighbouring threads follow the
// memory order of each tensor, so the columns of a matrix are read in runs of as many elements as
// the tile has rows.

#include <cstdint>

#include "gpu/sort/rows.cuh"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Maps a linear position to an element of the tile, in the memory order of one tensor.
class TileTraversal {
 public:
  struct Coordinates {
    unsigned row, column;
  };

  TileTraversal(std::int64_t rows, std::int64_t columns, bool is_columnar)
      : inner_(is_columnar ? rows : columns),
        count_(static_cast<unsigned>(rows * columns)),
        is_columnar_(is_columnar) {}

  __device__ unsigned count() const { return count_; }

  __device__ Coordinates operator[](unsigned position) const {
    const auto [outer, inner] = inner_.Divide(position);
    return is_columnar_ ? Coordinates{inner, outer} : Coordinates{outer, inner};
  }

 private:
  math::Divider<unsigned> inner_;
  unsigned count_;
  bool is_columnar_;
};

struct RowTileShape {
  // A tile of `rows` rows, each of which writes `outputs` elements.
  RowTileShape(const SortProblem& problem, std::int64_t rows, std::int64_t outputs)
      : rows(static_cast<unsigned>(rows)),
        in(rows, problem.rows.length, problem.rows.IsColumnar(SortProblem::kInput)),
        out(rows, outputs, problem.rows.IsColumnar(SortProblem::kIndices)) {}

  unsigned rows;
  TileTraversal in, out;
};

// The rows of this block, which must not outnumber its threads. The last tile is padded with copies
// of the last row, whose results are never written. The constructor ends with a barrier.
template <class Word, unsigned kMaxRows>
class RowTile {
 public:
  __device__ RowTile(const DeviceRows& rows, const Data& data, const RowTileShape& shape)
      : rows_(rows), data_(data), shape_(shape) {
    __shared__ DeviceRows::Starts starts[kMaxRows];
    const std::int64_t first = rows.Block() * shape.rows;
    starts_ = starts;
    count_ = static_cast<unsigned>(std::min<std::int64_t>(shape.rows, rows.count - first));
    if (threadIdx.x < shape.rows)
      starts[threadIdx.x] = rows.StartsOf(first + std::min<unsigned>(threadIdx.x, count_ - 1));
    __syncthreads();
  }

  __device__ bool IsValid(unsigned row) const { return row < count_; }

  __device__ Word Input(unsigned row, unsigned column) const {
    return static_cast<const Word*>(
        data_.input)[starts_[row][SortProblem::kInput] + column * rows_.steps[SortProblem::kInput]];
  }

  __device__ void Store(unsigned row, unsigned column, Word bits, unsigned index) const {
    rows_.Store(data_, starts_[row], column, bits, index);
  }

  // Calls `keep(row, column, bits)` for each input element. Threads past the end load the last
  // element again, which is cheaper than a branch around the load.
  template <int kUnroll = 8, class Keep>
  __device__ __forceinline__ void Load(const Keep& keep) const {
    const unsigned count = shape_.in.count();
    for (unsigned first = threadIdx.x; first < count; first += kUnroll * blockDim.x) {
      TileTraversal::Coordinates coordinates[kUnroll];
      Word bits[kUnroll];
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        coordinates[u] = shape_.in[std::min(first + u * blockDim.x, count - 1)];
        bits[u] = Input(coordinates[u].row, coordinates[u].column);
      }
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        if (first + u * blockDim.x < count)
          keep(coordinates[u].row, coordinates[u].column, bits[u]);
      }
    }
  }

  // Calls `visit(row, column)` for each element of the outputs.
  template <class Visit>
  __device__ __forceinline__ void ForEachOutput(const Visit& visit) const {
#pragma unroll 4
    for (unsigned position = threadIdx.x; position < shape_.out.count(); position += blockDim.x) {
      const auto [row, column] = shape_.out[position];
      if (IsValid(row)) visit(row, column);
    }
  }

 private:
  const DeviceRows& rows_;
  const Data& data_;
  const RowTileShape& shape_;
  const DeviceRows::Starts* starts_;
  unsigned count_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
