// `Triu` and `Tril`. The diagonal cuts each row into a segment to copy and a segment to clear. If
// the rows are shorter than a few cache lines, a precomputed mask of one matrix is applied instead.
// An input whose rows are strided, or short with gaps, is first copied by the map engine, and then
// cleared in place.

#include "cpu/create/triangle_mask.h"

#include <algorithm>
#include <utility>

#include "cpu/create/tuning.h"
#include "cpu/primitives/block.h"
#include "cpu/primitives/independent.h"
#include "cpu/primitives/memory.h"
#include "cpu/runtime/parallel.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

using create_tuning::kChunkBytes;
using create_tuning::kShortRowBytes;

// Copies, or writes zeros if `from` is null.
void WriteBytes(char* to, const char* from, std::int64_t bytes, bool streams) {
  static constexpr char kZeros[kChunkBytes + kCacheLine] = {};
  if (!streams || bytes < kShortRowBytes) {
    from != nullptr ? std::copy_n(from, bytes, to) : std::fill_n(to, bytes, 0);
    return;
  }
  if (from != nullptr) return StreamBytes(to, from, bytes);
  for (std::int64_t chunk = 0; bytes > 0; to += chunk, bytes -= chunk) {
    chunk = std::min(bytes, kChunkBytes + BytesToNextLine(to));
    StreamBytes(to, kZeros, chunk);
  }
}

}  // namespace

inline std::int64_t TriangleMask::OffsetInMatrix(std::int64_t position) const {
  return static_cast<std::int64_t>(matrix_.Divide(static_cast<std::uint64_t>(position)).remainder);
}

// Cuts the `length` elements from `position` into segments that are kept or cleared, and calls
// `visit(first, count, is_kept)` for each, with `first` counted from `position`. Rows that the
// diagonal does not cross form one segment.
template <class Visit>
void TriangleMask::ForEachSegment(std::int64_t position, std::int64_t length,
                                  const Visit& visit) const {
  const std::int64_t columns = layout_.columns;
  for (std::int64_t done = 0, count = 0; done < length; done += count) {
    const std::int64_t place = OffsetInMatrix(position + done);
    const auto row =
        static_cast<std::int64_t>(row_.Divide(static_cast<std::uint64_t>(place)).quotient);
    const std::int64_t edge = row + layout_.offset;
    const bool is_right = place - row * columns >= edge;
    const std::int64_t end = is_right
                                 ? std::clamp(1 - layout_.offset, row + 1, layout_.rows) * columns
                             : edge < columns ? row * columns + edge
                                              : layout_.rows * columns;
    count = std::min(end - place, length - done);
    visit(done, count, is_right == layout_.keeps_right);
  }
}

TriangleMask::TriangleMask(base::TriangleLayout layout) : layout_(std::move(layout)) {
  if (layout_.in_place.count() == 0) return;
  matrix_ = Divider(layout_.rows * layout_.columns);
  const std::int64_t bytes = layout_.rows * layout_.columns * size_;
  if (layout_.columns * size_ >= kShortRowBytes || bytes > create_tuning::kMaxMaskBytes) return;
  // The mask continues into the next matrices, so that a chunk may start anywhere in the first.
  const std::int64_t all = layout_.in_place.count() * size_;
  mask_.resize(static_cast<std::size_t>(std::min(all, bytes + kChunkBytes)));
  ForEachSegment(0, std::ssize(mask_) / size_, [&](auto first, auto count, bool is_kept) {
    std::fill_n(mask_.begin() + first * size_, count * size_, is_kept ? ~0 : 0);
  });
}

void TriangleMask::Run(const core::Context& context, const Tensor& input, const Tensor& out) const {
  if (out.numel() == 0) return;
  char* const to = static_cast<char*>(out.data());
  const char* from = static_cast<const char*>(input.data());
  const auto& [length, steps] = layout_.copying.inner();
  const bool is_short =
      length * size_ < create_tuning::kMinGappedRowBytes && length < layout_.in_place.inner().size;
  if (from != to && (steps[0] != 1 || steps[1] != 1 || is_short)) {
    copy_.Copy(context, layout_.BoxOf(out, 0), layout_.BoxOf(input, 1));
    from = to;
  }
  const core::Layout& walk = from == to ? layout_.in_place : layout_.copying;
  const std::int64_t count = from == to ? layout_.ChangedCount() : walk.count();
  const bool streams = mask_.empty() && PaysToStream(count * size_);
  const auto visit = [&](const cpu::Run& run) {
    Write(to + run.at[0] * size_, from + run.at[1] * size_, walk.inner().strides[0], run, streams);
  };
  // Each thread takes a range from both ends, which balances the copying against the clearing.
  // The two ranges of the last thread meet in the middle.
  const std::int64_t half = count - count / 2;
  ParallelFor(half, 4 * size_, [&](std::int64_t begin, std::int64_t end) {
    ForEachRun(walk, begin, end == half ? count - begin : end, visit);
    if (end < half) ForEachRun(walk, count - end, count - begin, visit);
    if (streams) FinishStreaming();
  });
}

// `stride` is 1 unless `from` is `to`.
inline void TriangleMask::Write(char* to, const char* from, std::int64_t stride,
                                const cpu::Run& run, bool streams) const {
  if (stride == 1 && !mask_.empty()) return ApplyMask(to, from, run);
  ForEachSegment(run.position, run.length, [&](auto first, auto count, bool is_kept) {
    if (is_kept && from == to) return;
    if (stride == 1) {
      return WriteBytes(to + first * size_, is_kept ? from + first * size_ : nullptr, count * size_,
                        streams);
    }
    math::VisitWord(static_cast<std::size_t>(size_), [&]<class Word>(Word zero) {
      CopyStrided(reinterpret_cast<Word*>(to) + first * stride, stride, &zero, 0, count);
    });
  });
}

inline void TriangleMask::ApplyMask(char* to, const char* from, const cpu::Run& run) const {
  const std::int64_t bytes = run.length * size_;
  for (std::int64_t done = 0; done < bytes; done += kChunkBytes) {
    const char* const mask = mask_.data() + OffsetInMatrix(run.position + done / size_) * size_;
    const std::int64_t chunk = std::min(kChunkBytes, bytes - done);
    if (layout_.in_place.count() * size_ > kCachedBytes) {
      Prefetch(from, done + kPrefetchBytes, chunk);
      Prefetch(to, done + kPrefetchBytes, chunk);
    }
    TRIOPS_INDEPENDENT
    for (std::int64_t i = 0; i < chunk; ++i)
      to[done + i] = static_cast<char>(from[done + i] & mask[i]);
  }
}

}  // namespace infini::ops::inline triops_abi::cpu
