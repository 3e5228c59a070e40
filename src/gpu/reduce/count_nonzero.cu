// Counts non-zero elements. A block's threads form a grid of outputs by slices of the reduction,
// turned so that neighbouring threads read neighbouring memory. Long reductions are split over
// blocks, which add up with atomics: for integers their order does not matter.

#include "base/count_nonzero.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "base/reduced_layout.h"
#include "gpu/backend.h"
#include "gpu/kernel/indexer.h"
#include "gpu/kernel/launch.h"
#include "gpu/kernel/nonzero_bits.h"
#include "gpu/kernel/pack.h"
#include "gpu/map/map.h"

namespace infini::ops::TRIOPS_VENDOR {
namespace {

using base::ReducedLayout;

constexpr int kUnroll = 4;
constexpr std::int64_t kStepsPerThread = 16;

// What a thread loads at each step.
enum class Step { kElement, kPackOfOneOutput, kPackOfManyOutputs };

template <class W>
struct CountGeometry {
  using Count = typename W::Count;

  // `layout` is cut into steps of `size` elements.
  CountGeometry(const ReducedLayout& layout, Step step, int size)
      : kept(layout.kept),
        reduced(step == Step::kPackOfOneOutput ? layout.reduced.Outer() : layout.reduced),
        row_length(layout.reduced.inner().size),
        across(layout.IsAcrossOutputs()) {
    // A misaligned row reaches into one more pack.
    const std::int64_t packs =
        step == Step::kPackOfOneOutput ? math::CeilDiv(row_length + size - 1, size) : 1;
    const std::int64_t step_count = step == Step::kPackOfOneOutput
                                        ? layout.reduced.Outer().count() * packs
                                        : layout.reduced.count();
    const std::int64_t group_count =
        layout.kept.count() / (step == Step::kPackOfManyOutputs ? size : 1);
    // Across outputs, a warp's worth of them keeps the loads dense.
    const auto side_by_side = across ? std::bit_ceil(static_cast<unsigned>(
                                           std::min<std::int64_t>(group_count, kSmallestWarp)))
                                     : 1;
    const auto wanted = static_cast<unsigned>(std::clamp<std::int64_t>(
        math::CeilDiv(step_count, across ? kStepsPerThread : kUnroll), 1, kThreads));
    slices = std::min(std::bit_ceil(wanted), kThreads / side_by_side);
    // Very many short reductions would need more threads than a grid has.
    while (slices > 1 && group_count * slices > kMostThreads / 4) slices /= 2;
    const std::int64_t split_count = math::CeilDiv(step_count, slices * kStepsPerThread);
    packs_per_row = math::Divider<Count>(packs);
    splits = math::Divider<std::uint32_t>(split_count);
    steps = static_cast<Count>(step_count);
    groups = static_cast<Count>(group_count);
    blocks = math::CeilDiv(group_count, kThreads / slices) * split_count;
  }

  Indexer<W, 2> kept;
  Indexer<W, 1> reduced;
  std::int64_t row_length;
  bool across;
  unsigned slices;  // Threads for each group of outputs, a power of two.
  math::Divider<Count> packs_per_row;
  math::Divider<std::uint32_t> splits;
  Count steps;
  Count groups;
  std::int64_t blocks;
};

// Counts one thread's share of one group of outputs.
template <Step kStep, class W, class Word>
struct Counter {
  static constexpr int kSize = kPackBytes / sizeof(Word);
  static constexpr int kOutputs = kStep == Step::kPackOfManyOutputs ? kSize : 1;
  using Loaded = std::conditional_t<kStep == Step::kElement, Word, Pack<Word, kSize>>;

  __device__ Loaded Load(const CountGeometry<W>& geometry, typename W::Count step) {
    if constexpr (kStep == Step::kPackOfOneOutput) {
      const auto [number, pack] = geometry.packs_per_row.Divide(step);
      const Word* const row = input + geometry.reduced(number)[0];
      const std::int64_t column = static_cast<std::int64_t>(pack) * kSize -
                                  static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(row) %
                                                            kPackBytes / sizeof(Word));
      if (column >= 0 && column + kSize <= geometry.row_length)
        return *reinterpret_cast<const Loaded*>(row + column);
#pragma unroll 1
      for (std::int64_t i = std::max<std::int64_t>(column, 0);
           i < column + kSize && i < geometry.row_length; ++i) {
        counts[0] += (row[i] & magnitude) != 0 ? 1 : 0;
      }
      return {};
    } else {
      return *reinterpret_cast<const Loaded*>(input + geometry.reduced(step)[0]);
    }
  }

  __device__ void Add(const Loaded& loaded) {
    if constexpr (kStep == Step::kElement) {
      counts[0] += (loaded & magnitude) != 0 ? 1 : 0;
    } else if constexpr (kStep == Step::kPackOfOneOutput) {
      counts[0] += __popc(NonzeroBits(loaded, magnitude));
    } else {
#pragma unroll
      for (int i = 0; i < kSize; ++i) counts[i] += (loaded[i] & magnitude) != 0 ? 1 : 0;
    }
  }

  const Word* input;
  Word magnitude;
  unsigned counts[kOutputs] = {};
};

template <Step kStep, class W, class Word>
__global__ void __launch_bounds__(kThreads)
    CountNonzeros(const CountGeometry<W> geometry, const Word* input, const Word magnitude,
                  std::int64_t* out) {
  using Count = typename W::Count;
  using Share = Counter<kStep, W, Word>;
  constexpr unsigned kOutputs = Share::kOutputs;
  constexpr unsigned kPitch = kOutputs | 1;  // Odd, to spread the threads over the banks.
  __shared__ unsigned totals[kThreads * kPitch];
  const unsigned side = kThreads / geometry.slices;
  for (unsigned i = threadIdx.x; i < side * kPitch; i += kThreads) totals[i] = 0;
  __syncthreads();

  const auto place = geometry.splits.Divide(blockIdx.x);
  const Count first_group = Count{place.quotient} * side;
  const unsigned group = geometry.across ? threadIdx.x % side : threadIdx.x / geometry.slices;
  const unsigned slice = geometry.across ? threadIdx.x / side : threadIdx.x % geometry.slices;
  if (first_group + group < geometry.groups) {
    Share share{input + geometry.kept((first_group + group) * kOutputs)[ReducedLayout::kInput],
                magnitude};
    const Count chunk = geometry.slices * kStepsPerThread;
    const Count end = std::min<Count>((place.remainder + 1) * chunk, geometry.steps);
    for (Count first = place.remainder * chunk + slice; first < end;
         first += kUnroll * geometry.slices) {
      typename Share::Loaded loaded[kUnroll] = {};
#pragma unroll
      for (unsigned u = 0; u < kUnroll; ++u) {
        if (first + u * geometry.slices < end)
          loaded[u] = share.Load(geometry, first + u * geometry.slices);
      }
      for (const auto& each : loaded) share.Add(each);
    }
#pragma unroll
    for (unsigned i = 0; i < kOutputs; ++i) atomicAdd(&totals[group * kPitch + i], share.counts[i]);
  }
  __syncthreads();

  for (unsigned i = threadIdx.x;
       i < side * kOutputs && first_group + i / kOutputs < geometry.groups; i += kThreads) {
    std::int64_t* const to = out + geometry.kept(first_group * kOutputs + i)[ReducedLayout::kOut];
    const unsigned total = totals[i / kOutputs * kPitch + i % kOutputs];
    if (geometry.splits.divisor() == 1) {
      *to = total;
    } else {
      atomicAdd(reinterpret_cast<unsigned long long*>(to), static_cast<unsigned long long>(total));
    }
  }
}

class CountNonzero final : public ops::CountNonzero {
 public:
  using ops::CountNonzero::CountNonzero;

  void operator()(const Tensor& input, const Dims& /*dim*/, const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());
    const auto clear = [&] { clear_.Copy(context, out, core::Operand::Immediate(0, out.dtype())); };
    if (input.numel() == 0) return clear();
    const bool aligned = reinterpret_cast<std::uintptr_t>(input.data()) % kPackBytes == 0;
    const Step step = step_ == Step::kPackOfManyOutputs && !aligned ? Step::kElement : step_;
    VisitWidth(is_narrow_, [&]<class W>(W) {
      math::VisitWord(input.element_size(), [&]<class Word>(Word) {
        const CountGeometry<W> geometry(layout_, step, pack_size_);
        if (geometry.splits.divisor() > 1) clear();
        Launch(context,
               step == Step::kElement           ? CountNonzeros<Step::kElement, W, Word>
               : step == Step::kPackOfOneOutput ? CountNonzeros<Step::kPackOfOneOutput, W, Word>
                                                : CountNonzeros<Step::kPackOfManyOutputs, W, Word>,
               {geometry.blocks}, geometry, static_cast<const Word*>(input.data()),
               static_cast<Word>(math::MagnitudeBits(input.dtype())),
               static_cast<std::int64_t*>(out.data()));
      });
    });
  }

 private:
  Step ChooseStep() const {
    if (!layout_.IsAcrossOutputs()) {
      const core::Axis& row = layout_.reduced.inner();
      return row.strides[0] == 1 && row.size >= 4 * pack_size_ ? Step::kPackOfOneOutput
                                                               : Step::kElement;
    }
    const core::Axis& row = layout_.kept.inner();
    std::int64_t distances = row.size;
    for (const core::Axis& axis : layout_.reduced.axes()) distances |= axis.strides[0];
    for (std::size_t d = 1; d < layout_.kept.rank(); ++d)
      distances |= layout_.kept.axes()[d].strides[0];
    return row.strides[0] == 1 && distances % pack_size_ == 0 ? Step::kPackOfManyOutputs
                                                              : Step::kElement;
  }

  ReducedLayout layout_ = ReducedLayout::Of(input_, dim_, out_);
  int pack_size_ = kPackBytes / static_cast<int>(input_.element_size());
  Step step_ = ChooseStep();
  bool is_narrow_ = Narrow::Fits(layout_.kept) && Narrow::Fits(layout_.reduced);
  Map clear_{core::Layout::Elementwise(out_, {})};
};

}  // namespace

void AddReductions(Registry& registry) {
  registry.Add<ops::CountNonzero, CountNonzero>(kDeviceType);
}

}  // namespace infini::ops::TRIOPS_VENDOR
