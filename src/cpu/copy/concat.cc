// `Cat` with cache blocking. The threads divide the tiles of the output among them. A tile fits the
// L1 cache, so it does not matter that each strip (see `CatLayout`) may write only part of a cache
// line. Strided and converted inputs go to the map engine.

#include "cpu/copy/concat.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "cpu/copy/tuning.h"
#include "cpu/primitives/memory.h"
#include "cpu/primitives/short_rows.h"
#include "cpu/runtime/isa.h"
#include "cpu/runtime/parallel.h"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::cpu {

using concat_tuning::kTileBytes;

Concat::Concat(const base::CatLayout& layout) {
  const std::int64_t size = layout.element_size;
  for (const base::CatLayout::StridedInput& input : layout.strided) {
    const std::int64_t bytes = input.layout.count() * size;
    const bool is_small = bytes < kBytesPerThread;
    (is_small ? small_ : large_).push_back({input.index, input.offset * size, Map(input.layout)});
    if (is_small) small_bytes_ += bytes;
  }
  if (layout.strips.empty()) return;
  strips_.reserve(layout.strips.size());
  rows_ = layout.rows;
  pitch_ = layout.pitch * size;
  for (const base::CatLayout::Strip& strip : layout.strips) {
    is_dense_ = is_dense_ && strip.offset * size == width_;
    const std::int64_t begin = std::exchange(width_, width_ + strip.width * size);
    strips_.push_back({strip.index, strip.offset * size, strip.pitch * size, begin, width_});
  }
  const std::int64_t mean_width = width_ / std::ssize(strips_);
  const std::int64_t bytes = rows_ * width_;
  const bool is_thin = bytes > kMaxUnfetchedBytes && !IsIntel() && !PaysToStream(bytes);
  const std::int64_t tile_bytes = is_thin ? concat_tuning::kThinTileBytes : kTileBytes;
  tile_rows_ = std::clamp<std::int64_t>(
      std::max(tile_bytes / width_, concat_tuning::kBytesPerStrip / mean_width), 1, rows_);
  tile_width_ = std::min(width_, kTileBytes / tile_rows_);
  is_dense_ = is_dense_ && (tile_rows_ == 1 || (tile_width_ == width_ && pitch_ == width_));
}

void Concat::Run(const core::Context& context, const std::vector<Tensor>& tensors,
                 const Tensor& out) const {
  char* const to = static_cast<char*>(out.data());
  const auto copy = [&](const StridedInput& input) {
    input.map.Copy(context, {to + input.offset, out.dtype()}, tensors[input.index]);
  };
  for (const StridedInput& input : large_) copy(input);
  if (const std::int64_t count = std::ssize(small_); count > 0) {
    ParallelFor(count, 2 * small_bytes_ / count, [&](std::int64_t begin, std::int64_t end) {
      std::for_each(small_.begin() + begin, small_.begin() + end, copy);
    });
  }
  if (strips_.empty()) return;
  const std::int64_t across = math::CeilDiv(width_, tile_width_);
  const bool streams = PaysToStream(rows_ * width_);
  ParallelFor(across * math::CeilDiv(rows_, tile_rows_), 2 * tile_rows_ * tile_width_,
              [&](std::int64_t begin, std::int64_t end) {
                for (std::int64_t i = begin; i < end; ++i)
                  CopyTile(tensors, to, i / across * tile_rows_, i % across * tile_width_, streams);
                if (streams) FinishStreaming();
              });
}

void Concat::CopyTile(const std::vector<Tensor>& tensors, char* out, std::int64_t top,
                      std::int64_t left, bool streams) const {
  const std::int64_t rows = std::min(tile_rows_, rows_ - top);
  const std::int64_t right = std::min(left + tile_width_, width_);
  auto strip = std::ranges::upper_bound(strips_, left, {}, &Strip::end);
  // A tile of several strips is assembled in a buffer, so that it can be streamed as whole lines.
  const bool is_staged = streams && is_dense_ && strip->end < right;
  alignas(kCacheLine) char staged[kTileBytes];
  char* const row = out + top * pitch_;
  const bool prefetches = rows_ * width_ > kMaxUnfetchedBytes && IsIntel();
  for (; strip != strips_.end() && strip->begin < right; ++strip) {
    const std::int64_t first = std::max(left, strip->begin);
    const std::int64_t bytes = std::min(right, strip->end) - first;
    const char* const from = static_cast<const char*>(tensors[strip->index].data()) +
                             (top * strip->pitch + first - strip->begin);
    char* const to = row + (strip->offset + first - strip->begin);
    if (prefetches && strip->pitch == bytes) Prefetch(from, rows * bytes, rows * bytes);
    if (is_staged) {
      CopyRows(staged + (first - left), width_, from, strip->pitch, bytes, rows);
    } else if (streams && bytes >= concat_tuning::kMinStreamedBytes) {
      for (std::int64_t r = 0; r < rows; ++r)
        StreamBytes(to + r * pitch_, from + r * strip->pitch, bytes);
    } else {
      CopyRows(to, pitch_, from, strip->pitch, bytes, rows);
    }
  }
  if (is_staged) StreamBytes(row + left, staged, rows * (right - left));
}

}  // namespace infini::ops::inline triops_abi::cpu
