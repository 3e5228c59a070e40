// Counts non-zero elements. A task takes a group of outputs and a stretch of the reduction. Tasks
// that share outputs add up with atomics: for integers their order does not matter.

#include "base/count_nonzero.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "base/reduced_layout.h"
#include "cpu/backend.h"
#include "cpu/isa.h"
#include "cpu/map/map.h"
#include "cpu/map/stage.h"
#include "cpu/parallel.h"
#include "cpu/walk.h"
#include "math/divider.h"

#define HWY_TARGET_INCLUDE "cpu/reduce/count_nonzero.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class Word>
HWY_INLINE std::uint32_t CountLine(const Word* line, std::int64_t stride, std::int64_t count,
                                   Word magnitude) {
  const hn::ScalableTag<Word> d;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  std::size_t zeros = 0;
  std::int64_t i = 0;
  for (; stride == 1 && lanes > 1 && i + lanes <= count; i += lanes) {
    zeros += hn::CountTrue(
        d, hn::Eq(hn::And(hn::LoadU(d, line + i), hn::Set(d, magnitude)), hn::Zero(d)));
  }
  auto found = static_cast<std::uint32_t>(static_cast<std::size_t>(i) - zeros);
  for (; i < count; ++i) found += (line[i * stride] & magnitude) != 0 ? 1 : 0;
  return found;
}

// Adds the non-zero elements of each column of `block` to `counts`.
template <class Word>
void CountColumns(const Word* input, const Block block, bool by_row, Word magnitude,
                  std::uint32_t* HWY_RESTRICT counts) {
  if (!by_row) {
    for (std::int64_t c = 0; c < block.columns; ++c)
      counts[c] +=
          CountLine(input + c * block.column_stride, block.row_stride, block.rows, magnitude);
    return;
  }
  const std::int64_t stride = block.column_stride;
  for (std::int64_t r = 0; r < block.rows; ++r) {
    const Word* const row = input + r * block.row_stride;
    for (std::int64_t c = 0; c < block.columns; ++c)
      counts[c] += (row[c * stride] & magnitude) != 0 ? 1 : 0;
  }
}

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::cpu {
namespace {

using base::ReducedLayout;

constexpr std::int64_t kTaskElements = 1 << 16;
constexpr std::int64_t kMostOutputs = 4096;
// With fewer rows to a task, the atomics would cost as much as the counting.
constexpr std::int64_t kFewestRows = 256;
// An inner loop shorter than this is all overhead, even if its memory is the denser.
constexpr std::int64_t kShortLoop = 8;

class CountNonzero final : public ops::CountNonzero {
 public:
  using ops::CountNonzero::CountNonzero;

  void operator()(const Tensor& input, const Dims& /*dim*/, const Tensor& out) const override {
    const std::int64_t splits = math::CeilDiv(layout_.reduced.count(), stretch_);
    if (splits != 1)
      clear_.Copy({kName, out.device(), handle()}, out, core::Operand::Immediate(0, out.dtype()));
    math::VisitWord(input.element_size(), [&]<class Word>(Word) {
      ParallelFor(math::CeilDiv(layout_.kept.count(), group_) * splits,
                  group_ * stretch_ * std::int64_t{sizeof(Word)},
                  [&](std::int64_t begin, std::int64_t end) {
                    for (std::int64_t task = begin; task < end; ++task) {
                      const std::int64_t first = task / splits * group_;
                      ForEachRun(layout_.kept, first,
                                 std::min(first + group_, layout_.kept.count()),
                                 [&](const Run& outputs) {
                                   Count(static_cast<const Word*>(input.data()), outputs,
                                         task % splits * stretch_, splits > 1,
                                         static_cast<std::int64_t*>(out.data()));
                                 });
                    }
                  });
    });
  }

 private:
  template <class Word>
  void Count(const Word* input, const Run& outputs, std::int64_t first, bool adds,
             std::int64_t* out) const {
    const core::Offsets& step = layout_.kept.inner().strides;
    std::array<std::uint32_t, kMostOutputs> counts;
    std::fill_n(counts.begin(), outputs.length, 0);
    ForEachRun(layout_.reduced, first, std::min(first + stretch_, layout_.reduced.count()),
               [&](const Run& rows) {
                 const Block block{outputs.length, rows.length, step[ReducedLayout::kInput],
                                   layout_.reduced.inner().strides[0]};
                 const bool by_row = across_ ? block.columns >= std::min(kShortLoop, block.rows)
                                             : block.rows < std::min(kShortLoop, block.columns);
                 TRIOPS_DISPATCH(CountColumns<Word>)(
                     input + outputs.at[ReducedLayout::kInput] + rows.at[0], block, by_row,
                     static_cast<Word>(math::MagnitudeBits(input_.dtype())), counts.data());
               });
    for (std::int64_t i = 0; i < outputs.length; ++i) {
      std::int64_t& total = out[outputs.at[ReducedLayout::kOut] + i * step[ReducedLayout::kOut]];
      if (adds) {
        std::atomic_ref(total).fetch_add(counts[i], std::memory_order_relaxed);
      } else {
        total = counts[i];
      }
    }
  }

  ReducedLayout layout_ = ReducedLayout::Of(input_, dim_, out_);
  bool across_ = layout_.IsAcrossOutputs();
  std::int64_t stretch_ = std::clamp<std::int64_t>(
      layout_.reduced.count(), 1,
      across_ ? std::max(kTaskElements / layout_.kept.inner().size, kFewestRows) : kTaskElements);
  std::int64_t group_ = across_ && layout_.kept.inner().size * stretch_ >= kTaskElements
                            ? std::min(layout_.kept.inner().size, kMostOutputs)
                            : std::clamp<std::int64_t>(kTaskElements / stretch_, 1, kMostOutputs);
  Map clear_{core::Layout::Elementwise(out_, {})};
};

}  // namespace

void AddReductions(Registry& registry) {
  registry.Add<ops::CountNonzero, CountNonzero>(kDeviceType);
}

}  // namespace infini::ops::cpu
#endif
