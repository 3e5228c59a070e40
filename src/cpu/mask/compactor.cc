#include <algorithm>
#include <array>
#include <bit>

#include "base/masked_scatter.h"
#include "base/masked_select.h"
#include "base/nonzero.h"
#include "cpu/backend.h"
#include "cpu/mask/masked_walk.h"
#include "cpu/mask/ranks.h"
#include "cpu/primitives/memory.h"
#include "cpu/primitives/walk.h"
#include "cpu/runtime/parallel.h"
#include "math/divider.h"
#include "ops/contiguous.h"
#include "ops/mask/count_check.h"
#include "ops/mask/masked_layout.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

using base::CountCheck;
using base::MaskedLayout;

// How many elements before `position` are selected.
std::int64_t NumSelectedBefore(const Ranks& ranks, std::int64_t span, std::int64_t position) {
  const std::int64_t flag = position / span;
  const std::int64_t column = position % span;
  return ranks.Rank(flag) * span + (column != 0 && ranks.At(flag, 1) != 0 ? column : 0);
}

// Cuts a run where its flags change, and calls `visit(start, length, is_true)` for each piece.
template <class Visit>
void ForEachFlagRun(const Ranks& ranks, std::int64_t span, const Run& run, const Visit& visit) {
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

// A view with the first `count` elements in row-major order, and fewer than as many again.
Tensor LeadingElements(const Tensor& tensor, std::size_t count) {
  if (tensor.ndim() == 0 || tensor.numel() <= count) return tensor;
  const std::size_t slice = tensor.numel() / tensor.size(0);
  if (slice >= count) return LeadingElements(tensor.Select(0, 0), count);
  return tensor.Slice(0, 0, static_cast<std::int64_t>(math::CeilDiv(count, slice)));
}

class MaskedSelect final : public core::WithWorkspace<ops::MaskedSelect> {
 public:
  using WithWorkspace::WithWorkspace;

  void operator()(const Tensor& input, const Tensor& mask, const Tensor& given,
                  const Sizing& sizing) const override {
    const std::int64_t span = layout_.span;
    const CountCheck check = CountCheck::OfOutput(span, given, sizing);
    const Ranks ranks = ranker_.Run({kName, given.device(), handle()}, mask.data(), check);
    const Tensor out = ranker_.Output(kName, ranks, span, given, sizing);
    const auto size = static_cast<std::int64_t>(input.element_size());
    const MaskedWalk walk(layout_, input, nullptr);
    walk.Share(size, [&](Span share) {
      std::int64_t next = NumSelectedBefore(ranks, span, share.begin);
      const std::int64_t limit = std::min(NumSelectedBefore(ranks, span, share.end), check.size);
      if (next >= limit) return;
      walk.ForEach(
          share, [&](const Run& run, const StridedPointer& from, const StridedPointer& /*to*/) {
            if (next >= limit) return;
            const StridedPointer to(out, 0, out.strides()[0]);
            if (span == 1) {
              next += ranks.Compress(to.From(next).first, to.stride, limit - next, from.first,
                                     from.stride, from.size, run.position, run.length);
              return;
            }
            ForEachFlagRun(
                ranks, span, run, [&](std::int64_t start, std::int64_t length, bool is_true) {
                  if (!is_true || next >= limit) return;
                  to.From(next).CopyFrom(from.From(start), std::min(length, limit - next));
                  next += length;
                });
          });
    });
  }

 private:
  MaskedLayout layout_ = MaskedLayout::Of(input_, mask_, nullptr);
  Ranker ranker_{layout_.flags, workspace_};
};

class MaskedScatter final : public core::WithWorkspace<ops::MaskedScatter> {
 public:
  using WithWorkspace::WithWorkspace;

  void operator()(const Tensor& input, const Tensor& mask, const Tensor& source,
                  const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());
    const std::int64_t span = layout_.span;
    const Ranks ranks = ranker_.Run(context, mask.data(), CountCheck::OfSource(span, source));
    const StridedPointer packed(packed_.Of(context, source.data()), source.element_size(), 0, 1);
    const MaskedWalk walk(layout_, input, &out);
    walk.Share(2 * static_cast<std::int64_t>(packed.size), [&](Span share) {
      std::int64_t next = NumSelectedBefore(ranks, span, share.begin);
      walk.ForEach(
          share, [&](const Run& run, const StridedPointer& from, const StridedPointer& to) {
            if (span == 1) {
              next += ranks.Expand(to.first, to.stride, packed.From(next).first, from.first,
                                   from.stride, from.size, run.position, run.length);
              return;
            }
            ForEachFlagRun(
                ranks, span, run, [&](std::int64_t start, std::int64_t length, bool is_true) {
                  to.From(start).CopyFrom(is_true ? packed.From(next) : from.From(start), length);
                  if (is_true) next += length;
                });
          });
    });
  }

 private:
  MaskedLayout layout_ = MaskedLayout::Of(input_, mask_, &out_);
  Ranker ranker_{layout_.flags, workspace_};
  lowering::Contiguous<Map> packed_{LeadingElements(source_, out_.numel()), workspace_};
};

class Nonzero final : public core::WithWorkspace<ops::Nonzero> {
 public:
  Nonzero(const Tensor& input, const Tensor& out, const Sizing& sizing)
      : WithWorkspace(input, out, sizing) {
    for (const std::size_t size : input.shape())
      sizes_.push_back(math::Divider<std::uint64_t>(static_cast<std::int64_t>(size)));
  }

  void operator()(const Tensor& input, const Tensor& given, const Sizing& sizing) const override {
    const CountCheck check = CountCheck::OfOutput(1, given, sizing);
    const Ranks ranks = ranker_.Run({kName, given.device(), handle()}, input.data(), check);
    const Tensor out = ranker_.Output(kName, ranks, 1, given, sizing);
    if (out.numel() == 0) return;
    ParallelFor(ranker_.chunks(), kChunkFlags * 2, [&](std::int64_t begin, std::int64_t end) {
      std::array<std::uint16_t, kChunkFlags + 8> offsets;
      for (std::int64_t chunk = begin; chunk < end && ranks.before_chunk[chunk] < check.size;
           ++chunk) {
        const std::int64_t rank = ranks.before_chunk[chunk];
        const std::int64_t found = std::min(ranks.List(chunk, offsets.data()), check.size - rank);
        auto* const rows = static_cast<std::int64_t*>(out.data()) + rank * out.strides()[0];
        const auto first = static_cast<std::uint64_t>(chunk * kChunkFlags);
        switch (sizes_.size()) {
          case 1:
            Unravel<1>(first, offsets.data(), found, rows);
            break;
          case 2:
            Unravel<2>(first, offsets.data(), found, rows);
            break;
          case 3:
            Unravel<3>(first, offsets.data(), found, rows);
            break;
          default:
            Unravel<0>(first, offsets.data(), found, rows);
        }
      }
    });
  }

 private:
  // With a `kRank` other than 0, the loop over the dimensions unrolls.
  template <std::size_t kRank>
  void Unravel(std::uint64_t first, const std::uint16_t* offsets, std::int64_t count,
               std::int64_t* __restrict rows) const {
    const std::size_t rank = kRank != 0 ? kRank : sizes_.size();
    const auto* const sizes = sizes_.data();
    const std::int64_t row_stride = out_.strides()[0];
    const std::int64_t column_stride = out_.strides()[1];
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

  Ranker ranker_{input_, workspace_};
  InlineVector<math::Divider<std::uint64_t>> sizes_;
};

}  // namespace

void AddCompactions(Registry& registry) {
  registry.Add<ops::MaskedSelect, MaskedSelect>(kDeviceType);
  registry.Add<ops::MaskedScatter, MaskedScatter>(kDeviceType);
  registry.Add<ops::Nonzero, Nonzero>(kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::cpu
