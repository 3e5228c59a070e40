// The scans, in one kernel that reads and writes memory once, for every layout (tiling.h). A block
// loads a tile into shared memory (image.h). Each thread totals its slice, the slices combine their
// totals, and each thread then scans its slice from what came before it. Where lines are longer
// than a tile, that includes the earlier tiles (look_back.h).
//
// Small calls on short lines take short_lines.h instead.
//
// Only the layout decides what is combined with what, so the bits are the same on every run.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "base/cumulative.h"
#include "base/scan_layout.h"
#include "core/workspace.h"
#include "gpu/backend.h"
#include "gpu/kernel/launch.h"
#include "gpu/scan/image.h"
#include "gpu/scan/look_back.h"
#include "gpu/scan/short_lines.h"
#include "gpu/scan/slices.h"
#include "gpu/scan/tiling.h"
#include "gpu/scan/total.h"
#include "math/folds.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::ScanLayout;

constexpr std::size_t kInput = ScanLayout::kInput;
constexpr std::size_t kOut = ScanLayout::kOut;

// The places that a thread reads before it writes any, so that their latencies overlap.
constexpr unsigned kBatch = 4;

struct ScanCall {
  core::Operand input, out;
  bool multiplies;
  std::uint32_t first_tile;
  unsigned* tickets;  // Null unless tiles wait for each other.
  std::uint64_t* nodes;
};

// The running total of one thread, which starts afresh with each line.
template <class Fold, class T>
class Runner {
 public:
  using Total = TotalOf<T>;

  __device__ Runner(Total before, unsigned place_in_line, unsigned length)
      : left_(length - place_in_line), length_(length) {
    (kKeepsApart ? before_ : running_) = before;
  }

  __device__ void Scan(T* place, unsigned pitch, unsigned count) {
    for (; count >= kBatch; count -= kBatch, place += kBatch * pitch) {
      T values[kBatch];
#pragma unroll
      for (unsigned u = 0; u < kBatch; ++u) values[u] = place[u * pitch];
      if (left_ >= kBatch) {
        left_ -= kBatch;
#pragma unroll
        for (unsigned u = 0; u < kBatch; ++u) place[u * pitch] = Add(values[u]);
      } else {
#pragma unroll
        for (unsigned u = 0; u < kBatch; ++u) place[u * pitch] = Step(values[u]);
      }
    }
#pragma unroll 1
    for (; count > 0; --count, place += pitch) *place = Step(*place);
  }

 private:
  // Small floats would be lost if they were added to a large sum one by one.
  static constexpr bool kKeepsApart =
      std::is_floating_point_v<Total> && std::is_same_v<Fold, math::Sum>;

  __device__ T Add(T value) {
    running_ = Fold{}(running_, math::Convert<Total, Halves>(value));
    return math::Convert<T, Halves>(kKeepsApart ? Fold{}(before_, running_) : running_);
  }

  __device__ T Step(T value) {
    if (left_ == 0) {
      left_ = length_;
      before_ = running_ = Fold::kIdentity;
    }
    --left_;
    return Add(value);
  }

  Total before_ = Fold::kIdentity;
  Total running_ = Fold::kIdentity;
  unsigned left_, length_;
};

template <class Fold, class T>
__device__ void ScanImage(const ScanTiling& tiling, const ScanTile& tile, T* image,
                          TotalOf<T>* board, std::uint64_t* nodes) {
  using Total = TotalOf<T>;
  const unsigned places = tile.rows * tile.length;
  const unsigned length = tiling.along.step;
  const unsigned pitch = tiling.pitch;
  if (tiling.slices == 1) {
#pragma unroll 1
    for (unsigned column = threadIdx.x; column < tile.columns; column += kThreads)
      Runner<Fold, T>(Fold::kIdentity, 0, length).Scan(image + column, pitch, places);
    return;
  }

  Slices<Fold, Total> team(tiling, tile, board);
  const unsigned items = tiling.items;
  const unsigned first = team.slice * items;
  const unsigned end = team.is_busy ? std::min(first + items, places) : 0;
  // How many places of its line come before the last of this slice.
  const unsigned depth = tiling.by_length.Divide(first + items - 1).remainder;

  Total total = Fold::kIdentity;
#pragma unroll 4
  for (unsigned i = std::max(first, first + items - 1 - depth); i < end; ++i)
    total = Fold{}(total, math::Convert<Total, Halves>(image[i * pitch + team.column]));
  const Total* totals = team.Show(total);
  for (unsigned distance = 1; distance * items < length; distance *= 2) {
    if (team.is_busy && distance * items <= depth)
      total = Fold{}(totals[(team.slice - distance) * team.width], total);
    totals = team.Show(total);
  }

  const unsigned place_in_line = tiling.by_length.Divide(first).remainder;
  Total before = place_in_line == 0 ? Fold::kIdentity : totals[(team.slice - 1) * team.width];
  if (tiling.IsChained()) {
    before = Fold{}(LookBack(tiling, tile, team, reinterpret_cast<ScanNode<Total>*>(nodes),
                             totals[(tiling.slices - 1) * team.width]),
                    before);
  }
  if (first < end) {
    Runner<Fold, T>(before, place_in_line, length)
        .Scan(image + first * pitch + team.column, pitch, end - first);
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    ScanTiles(const ScanCall call, const TRIOPS_GRID_CONSTANT ScanTiling tiling) {
  __shared__ TotalOf<T> board[2 * kThreads];
  // This block's tile, and a later one that it asks the cache for. Blocks spend much of their time
  // waiting for each other, and this keeps memory busy meanwhile.
  __shared__ ScanTile tiles[2];
  if (threadIdx.x < 2) {
    std::uint32_t number = call.first_tile + blockIdx.x + threadIdx.x * tiling.ahead;
    // With tickets, a tile waits only for tiles that have started.
    if (call.tickets != nullptr && threadIdx.x == 0) number = atomicAdd(call.tickets, 1U);
    tiles[threadIdx.x] = tiling.Tile(number);
  }
  __syncthreads();
  const ScanTile& tile = tiles[0];
  const auto size = static_cast<unsigned>(ElementSize(call.input.dtype));
  const auto input = [&](const ScanTile& of) {
    return static_cast<char*>(call.input.data) + of.at[kInput] * size;
  };
  const auto out = [&] { return static_cast<T*>(call.out.data) + tile.at[kOut]; };
  T* const image = ImageFor(tiling, input(tile), call.input.dtype != call.out.dtype, out());

  if (call.first_tile + blockIdx.x < tiling.announcers)
    TileMover(tiling.input_walk, tiles[1]).Announce(input(tiles[1]), size, tiling.lines_per_run);
  LoadImage({tiling.input_walk, tile}, input(tile), call.input.dtype, call.out.dtype, image);
  __syncthreads();
  if (call.multiplies) {
    ScanImage<math::Product>(tiling, tile, image, board, call.nodes);
  } else {
    ScanImage<math::Sum>(tiling, tile, image, board, call.nodes);
  }
  __syncthreads();
  StoreImage({tiling.out_walk, tile}, out(), image);
}

// Integers of one width share a kernel.
template <class T>
using Scanned = std::conditional_t<IsFloatingPoint(math::kDataTypeOf<T>), T, math::WordOf<T>>;

template <class Key>
class Scan final : public core::WithWorkspace<Key> {
 public:
  Scan(const Tensor& input, std::int64_t dim, const Tensor& out)
      : Scan::WithWorkspace(input, dim, out) {
    if (tiling_.count > ScanTiling::kMostTiles)
      core::ThrowVendorError(Key::kName, "plan the scan", "the tensor is too large");
  }

  void operator()(const Tensor& input, std::int64_t /*dim*/, const Tensor& out) const override {
    const core::Context context(Key::kName, out.device(), this->handle());
    ScanCall call{input, out, std::is_same_v<Key, Cumprod>, 0, nullptr, nullptr};
    if (short_lines_) {
      return math::VisitType(out.dtype(), [&]<class T>(T) {
        Launch(context, ScanShortLines<Scanned<T>>, short_lines_->grid(),
               static_cast<const Scanned<T>*>(input.data()), static_cast<Scanned<T>*>(out.data()),
               call.multiplies, *short_lines_);
      });
    }
    const auto kernel =
        math::VisitType(out.dtype(), []<class T>(T) { return &ScanTiles<Scanned<T>>; });
    if (tiling_.IsChained()) {
      std::uint64_t* const words = words_.In(context);
      ZeroBytes(context, words, static_cast<std::size_t>(word_count_) * sizeof(*words));
      call.tickets = reinterpret_cast<unsigned*>(words);
      call.nodes = words + kTicketWords;
    }
    for (std::int64_t first = 0; first < tiling_.count; first += kMostBlocks) {
      call.first_tile = static_cast<std::uint32_t>(first);
      Launch(context, kernel,
             {std::min(tiling_.count - first, kMostBlocks), kThreads, tiling_.shared_bytes}, call,
             tiling_);
    }
  }

 private:
  // The counter has a cache line to itself.
  static constexpr std::int64_t kTicketWords = core::Workspace::kAlignment / sizeof(std::uint64_t);

  std::optional<ShortLines> short_lines_ = ShortLines::Of(this->input_, this->dim_, this->out_);
  int size_ = static_cast<int>(this->out_.element_size());
  ScanTiling tiling_{ScanLayout::Of(this->input_, this->dim_, this->out_),
                     {static_cast<int>(this->input_.element_size()), size_, kResidentBytes}};
  std::int64_t word_count_ =
      tiling_.IsChained() ? kTicketWords + tiling_.node_count * math::CeilDiv(size_, 4) : 0;
  core::Workspace::Part<std::uint64_t> words_ =
      this->workspace_.template Reserve<std::uint64_t>(word_count_);
};

}  // namespace

void AddScans(Registry& registry) {
  registry.Add<Cumsum, Scan<Cumsum>>(kDeviceType);
  registry.Add<Cumprod, Scan<Cumprod>>(kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
