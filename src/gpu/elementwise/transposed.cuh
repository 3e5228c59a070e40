#pragma once

// Elementwise kernel with a tiled transpose, for calls in which an input is densest along another
// axis than the output. A block takes one square tile. It loads each input along that input's own
// dense axis, so that all loads coalesce, transposes those that need it through shared memory,
// applies the functor, and stores along the output's dense axis.

#include <algorithm>
#include <array>
#include <cstdint>

#include "gpu/elementwise/args.cuh"
#include "gpu/elementwise/map.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

template <class Args>
inline constexpr int kTileSide = Args::kWidest <= 4 ? 64 : 32;

struct TileCounts {
  math::Divider<std::uint32_t> along_x;
  math::Divider<std::uint32_t> along_y;
};

// A thread's elements of a tile. `lane` is its position along the dense axis. Across that axis it
// starts at `line` and takes every `kStep`-th.
template <int kSide>
struct TileShare {
  static constexpr int kStep = kThreads / kSide;
  static constexpr int kCount = kSide / kStep;

  // Calls `visit(i, offset)` for the share's elements that lie inside the tile.
  template <class Visit>
  __device__ void ForEach(int lanes, std::int64_t lane_stride, int lines, std::int64_t line_stride,
                          const Visit& visit) const {
    std::int64_t offset = lane * lane_stride + line * line_stride;
    const int left = lane < lanes ? lines - line : 0;
#pragma unroll
    for (int i = 0; i < kCount; ++i, offset += kStep * line_stride) {
      if (i * kStep < left) visit(i, offset);
    }
  }

  int lane = static_cast<int>(threadIdx.x % kSide);
  int line = static_cast<int>(threadIdx.x / kSide);
};

template <class T, int kSide>
struct TileValues {
  using Share = TileShare<kSide>;

  __device__ void Transpose(const Share& share, void* memory) {
    // Padding each row to an odd number of words avoids bank conflicts down a column.
    constexpr int kPitch = kSide + (sizeof(T) < 4 ? 4 / sizeof(T) : 1);
    T* const tile = static_cast<T*>(memory);
#pragma unroll
    for (int i = 0; i < Share::kCount; ++i)
      tile[(share.line + i * Share::kStep) * kPitch + share.lane] = values[i];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < Share::kCount; ++i)
      values[i] = tile[share.lane * kPitch + share.line + i * Share::kStep];
    __syncthreads();
  }

  std::array<T, Share::kCount> values;
};

template <class Op, class Out, class... In>
__global__ void __launch_bounds__(kThreads)
    ElementwiseTransposed(const MapArgs<Op, Out, In...> args, const TileGeometry tiles,
                          const TileCounts counts) {
  constexpr int kSide = kTileSide<decltype(args)>;
  __shared__ std::uint64_t memory[kSide * (kSide * decltype(args)::kWidest + 8) / 8];
  GridDependencySync(map_tuning::kPdlTriggerBlocks);
  if (IsStopped(args.write_enable)) return;

  const auto across = counts.along_x.Divide(blockIdx.x);
  const auto down = counts.along_y.Divide(across.quotient);
  const core::Offsets plane = tiles.planes(down.quotient);
  const std::int64_t left = std::int64_t{across.remainder} * kSide;
  const std::int64_t top = std::int64_t{down.remainder} * kSide;
  const int width = static_cast<int>(std::min<std::int64_t>(tiles.x.size - left, kSide));
  const int height = static_cast<int>(std::min<std::int64_t>(tiles.y.size - top, kSide));
  const auto corner = [&](std::size_t k) {
    return plane[k] + left * tiles.x.strides[k] + top * tiles.y.strides[k];
  };
  const TileShare<kSide> share;

  const auto load = [&]<class T>(std::size_t k, TileValues<T, kSide>& input) {
    const T* const data = static_cast<const T*>(args.operands[k].data);
    for (T& value : input.values) value = math::FromBits<T>(args.operands[k].bits);
    if (data == nullptr) return;
    const bool swap = tiles.is_transposed[k];
    const T* const from = data + corner(k);
    share.ForEach(swap ? height : width, swap ? tiles.y.strides[k] : tiles.x.strides[k],
                  swap ? width : height, swap ? tiles.x.strides[k] : tiles.y.strides[k],
                  [&](int i, std::int64_t offset) { input.values[i] = from[offset]; });
  };
  const auto run = [&](TileValues<typename In::Type, kSide>... inputs) {
    (load(In::kIndex, inputs), ...);
    ((tiles.is_transposed[In::kIndex] ? inputs.Transpose(share, memory) : void()), ...);
    const auto results = args(inputs.values...);
    Out* const out = args.out() + corner(0);
    share.ForEach(width, tiles.x.strides[0], height, tiles.y.strides[0],
                  [&](int i, std::int64_t offset) { out[offset] = results[i]; });
  };
  run(TileValues<typename In::Type, kSide>{}...);
}

// Returns false, and does nothing, if there are too many tiles.
template <class Op, class Out, class... In>
bool LaunchTransposed(const core::Context& context, const MapArgs<Op, Out, In...>& args,
                      const TileGeometry& tiles) {
  constexpr int kSide = kTileSide<MapArgs<Op, Out, In...>>;
  const std::int64_t along_x = math::CeilDiv(tiles.x.size, kSide);
  const std::int64_t along_y = math::CeilDiv(tiles.y.size, kSide);
  const std::int64_t blocks = along_x * along_y * tiles.count;
  if (blocks > kMaxBlocks) return false;
  Launch(context, ElementwiseTransposed<Op, Out, In...>, WithPdl({blocks}), args, tiles,
         TileCounts{math::Divider<std::uint32_t>(along_x), math::Divider<std::uint32_t>(along_y)});
  return true;
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
