// The second pass of compaction: each thread takes a range of the input, finds the rank at its
// start (ranks.h), and writes its own range of the result.

#include "cpu/mask/compactor.h"

#include <algorithm>
#include <array>
#include <bit>

#include "cpu/mask/masked_walk.h"
#include "cpu/mask/tuning.h"
#include "cpu/primitives/memory.h"
#include "cpu/primitives/walk.h"
#include "cpu/runtime/parallel.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

// How many elements before `position` are selected.
std::int64_t NumSelectedBefore(const Ranks& ranks, std::int64_t span, std::int64_t position) {
  const std::int64_t flag = position / span;
  const std::int64_t column = position % span;
  return ranks.Rank(flag) * span + (column != 0 && ranks.At(flag, 1) != 0 ? column : 0);
}

// Cuts a run where its flags change, and calls `visit(start, length, is_true)` for each piece.
template <class Visit>
void ForEachPiece(const Ranks& ranks, std::int64_t span, const Run& run, const Visit& visit) {
  const std::int64_t last = (run.position + run.length - 1) / span;
  std::int64_t start = 0;
  for (std::int64_t flag = run.position / span; flag <= last;) {
    const std::uint64_t word = ranks.At(flag, std::min(last + 1 - flag, kWordFlags));
    const bool is_true = (word & 1) != 0;
    flag = std::min<std::int64_t>(flag + std::countr_zero(is_true ? ~word : word), last + 1);
    const std::int64_t end = std::min(flag * span - run.position, run.length);
    visit(start, end - start, is_true);
    start = end;
  }
}

// A view that has the first `count` elements in row-major order, and under `2 * count` in all. It
// keeps a huge strided source from being copied whole.
Tensor LeadingElements(const Tensor& tensor, std::size_t count) {
  if (tensor.ndim() == 0 || tensor.numel() <= count) return tensor;
  const std::size_t slice = tensor.numel() / tensor.size(0);
  if (slice >= count) return LeadingElements(tensor.Select(0, 0), count);
  return tensor.Slice(0, 0, static_cast<std::int64_t>(math::CeilDiv(count, slice)));
}

}  // namespace

Compactor::Select::Select(const base::MaskedLayout& layout, const Tensor& /*out*/)
    : elements_(layout.elements), span_(layout.span) {}

void Compactor::Select::Run(const core::Context& /*context*/, const Ranks& ranks,
                            const Tensor& input, const Tensor& out) const {
  const std::int64_t span = span_;
  const auto capacity = static_cast<std::int64_t>(out.shape()[0]);
  const MaskedWalk walk(elements_, input, nullptr);
  walk.Share(static_cast<std::int64_t>(input.element_size()), [&](Span share) {
    std::int64_t next = NumSelectedBefore(ranks, span, share.begin);
    const std::int64_t limit = std::min(NumSelectedBefore(ranks, span, share.end), capacity);
    if (next >= limit) return;
    walk.ForEach(share, [&](const cpu::Run& run, const StridedPtr& from, const StridedPtr& /*to*/) {
      if (next >= limit) return;
      const StridedPtr to(out, 0, out.strides()[0]);
      if (span == 1) {
        next += ranks.Compress(to.From(next).first, to.stride, limit - next, from.first,
                               from.stride, from.size, run.position, run.length);
        return;
      }
      ForEachPiece(ranks, span, run, [&](std::int64_t start, std::int64_t length, bool is_true) {
        if (!is_true || next >= limit) return;
        to.From(next).CopyFrom(from.From(start), std::min(length, limit - next));
        next += length;
      });
    });
  });
}

Compactor::Scatter::Scatter(const base::MaskedLayout& layout, const Tensor& /*input*/,
                            const Tensor& source, const Tensor& out, core::Workspace& workspace)
    : elements_(layout.elements),
      span_(layout.span),
      packed_(LeadingElements(source, out.numel()), workspace) {}

void Compactor::Scatter::Run(const core::Context& context, const Ranks& ranks, const Tensor& input,
                             const Tensor& source, const Tensor& out) const {
  const std::int64_t span = span_;
  const StridedPtr packed(packed_.Of(context, source.data()), source.element_size(), 0, 1);
  const MaskedWalk walk(elements_, input, &out);
  walk.Share(2 * static_cast<std::int64_t>(packed.size), [&](Span share) {
    std::int64_t next = NumSelectedBefore(ranks, span, share.begin);
    walk.ForEach(share, [&](const cpu::Run& run, const StridedPtr& from, const StridedPtr& to) {
      if (span == 1) {
        next += ranks.Expand(to.first, to.stride, packed.From(next).first, from.first, from.stride,
                             from.size, run.position, run.length);
        return;
      }
      ForEachPiece(ranks, span, run, [&](std::int64_t start, std::int64_t length, bool is_true) {
        to.From(start).CopyFrom(is_true ? packed.From(next) : from.From(start), length);
        if (is_true) next += length;
      });
    });
  });
}

Compactor::Nonzero::Nonzero(const Tensor::Shape& shape) {
  std::size_t count = 1;
  for (const std::size_t size : shape) {
    sizes_.push_back(math::Divider<std::uint64_t>(static_cast<std::int64_t>(size)));
    count *= size;
  }
  chunks_ = math::CeilDiv(static_cast<std::int64_t>(count), kChunkFlags);
}

// Writes the coordinates of the positions `first + offsets[i]` to `rows`, which are rows of `out`.
// `kRank` is the number of dimensions, so that their loop unrolls, or 0 for any number. On an EPYC,
// two and three dimensions take 20% to 38% longer in the rolled loop.
template <std::size_t kRank>
void Compactor::Nonzero::Unravel(std::uint64_t first, const std::uint16_t* offsets,
                                 std::int64_t count, const Tensor& out,
                                 std::int64_t* __restrict rows) const {
  const std::size_t rank = kRank != 0 ? kRank : sizes_.size();
  const auto* const sizes = sizes_.data();
  const std::int64_t row_stride = out.strides()[0];
  const std::int64_t column_stride = out.strides()[1];
  for (std::int64_t i = 0; i < count; ++i) {
    Prefetch(rows + i * row_stride, kPrefetchBytes / sizeof(std::int64_t));
    std::uint64_t rest = first + offsets[i];
    for (std::size_t d = rank - 1; d > 0; --d) {
      const auto [quotient, remainder] = sizes[d].Divide(rest);
      rows[i * row_stride + static_cast<std::int64_t>(d) * column_stride] =
          static_cast<std::int64_t>(remainder);
      rest = quotient;
    }
    rows[i * row_stride] = static_cast<std::int64_t>(rest);
  }
}

void Compactor::Nonzero::Run(const core::Context& /*context*/, const Ranks& ranks,
                             const Tensor& out) const {
  if (out.numel() == 0) return;
  const auto capacity = static_cast<std::int64_t>(out.shape()[0]);
  const auto unravel = sizes_.size() == 1   ? &Nonzero::Unravel<1>
                       : sizes_.size() == 2 ? &Nonzero::Unravel<2>
                       : sizes_.size() == 3 ? &Nonzero::Unravel<3>
                                            : &Nonzero::Unravel<0>;
  ParallelFor(
      chunks_, kChunkFlags * kNonzeroBytesPerFlag, [&](std::int64_t begin, std::int64_t end) {
        std::array<std::uint16_t, kChunkFlags + 8> offsets;
        for (std::int64_t chunk = begin; chunk < end && ranks.before_chunk[chunk] < capacity;
             ++chunk) {
          const std::int64_t rank = ranks.before_chunk[chunk];
          const std::int64_t found = std::min(ranks.List(chunk, offsets.data()), capacity - rank);
          (this->*unravel)(static_cast<std::uint64_t>(chunk * kChunkFlags), offsets.data(), found,
                           out, static_cast<std::int64_t*>(out.data()) + rank * out.strides()[0]);
        }
      });
}

}  // namespace infini::ops::inline triops_abi::cpu
