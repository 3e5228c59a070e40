// Run-length encoding. The map engine compares neighbours, and the compactor ranks the flags where
// they differ. Each thread then lists those of its chunks, and writes the runs that begin there.

#include <algorithm>
#include <bit>

#include "cpu/sets/groupers.h"
#include "cpu/sets/tuning.h"
#include "math/divider.h"
#include "ops/elementwise/formulate.h"
#include "ops/elementwise/functions.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

Tensor Vector(const void* data, std::int64_t size, DataType dtype) {
  return {data, {static_cast<Tensor::Size>(size)}, dtype};
}

// Here and below, flag i of `ends` is set if a run ends at element i, and another follows.
// Element i + 1 is in the run that has as many flags before it, and `store` writes that number.
template <class Store>
void NumberRuns(const Ranks& ends, std::int64_t begin, std::int64_t end, const Store store) {
  std::int64_t run = ends.Rank(begin);
  for (std::int64_t i = begin; i < end;) {
    std::uint64_t flags = ends.words[i / kWordFlags] >> i % kWordFlags;
    const std::int64_t stop = std::min((i / kWordFlags + 1) * kWordFlags, end);
    if (flags == 0 || flags == ~std::uint64_t{0}) {  // These two loops are vectorised.
      for (; i < stop && flags == 0; ++i) store(i + 1, run);
      for (; i < stop; ++i) store(i + 1, ++run);
    }
#pragma GCC unroll 4
    for (; i < stop; ++i, flags >>= 1) store(i + 1, run += static_cast<std::int64_t>(flags & 1));
  }
}

void WriteInverse(const Ranks& ends, std::int64_t count, const std::int64_t* positions,
                  std::int64_t* inverse) {
  inverse[positions != nullptr ? positions[0] : 0] = 0;
  ParallelFor(count - 1, sets::kBytesPerElement, [=, &ends](std::int64_t begin, std::int64_t end) {
    if (positions == nullptr)
      return NumberRuns(ends, begin, end,
                        [=](std::int64_t i, std::int64_t run) { inverse[i] = run; });
    NumberRuns(ends, begin, end,
               [=](std::int64_t i, std::int64_t run) { inverse[positions[i]] = run; });
  });
}

// Consecutive runs. The first is number `first`, and begins at the element `begin`. The last
// element of each is `origin` plus its entry in `lasts`.
struct ListedRuns {
  std::int64_t first, count, begin, origin;
  const std::uint16_t* lasts;
};

// The arguments are passed by value, so that the compiler knows that the stores do not change them.
template <class Word>
[[gnu::noinline]] void WriteListed(const ListedRuns runs, const Word* input,
                                   const std::int64_t* positions, const base::GroupOutputs out) {
  const std::int64_t count = std::min(runs.count, out.capacity - runs.first);
  const auto for_each = [=](const auto write) {
    std::int64_t begin = runs.begin;
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t end = runs.origin + runs.lasts[i] + 1;
      write(runs.first + i, begin, end);
      begin = end;
    }
  };
  // If all runs but the first have one element, their values are a plain copy.
  const bool are_single = count > 1 && runs.lasts[count - 1] - runs.lasts[0] == count - 1;
  if (out.values != nullptr && are_single && out.values_stride == 1) {
    Word* const values = static_cast<Word*>(out.values) + runs.first;
    values[0] = input[runs.begin];
    std::copy_n(input + (runs.origin + runs.lasts[1]), count - 1, values + 1);
  } else if (out.values != nullptr) {
    for_each([=](std::int64_t run, std::int64_t begin, std::int64_t /*end*/) {
      static_cast<Word*>(out.values)[run * out.values_stride] = input[begin];
    });
  }
  if (out.counts != nullptr && are_single && out.counts_stride == 1) {
    out.counts[runs.first] = runs.origin + runs.lasts[0] + 1 - runs.begin;
    std::fill_n(out.counts + runs.first + 1, count - 1, 1);
  } else if (out.counts != nullptr) {
    for_each([=](std::int64_t run, std::int64_t begin, std::int64_t end) {
      out.counts[run * out.counts_stride] = end - begin;
    });
  }
  if (out.firsts != nullptr) {
    for_each([=](std::int64_t run, std::int64_t begin, std::int64_t /*end*/) {
      out.firsts[run] = positions != nullptr ? positions[begin] : begin;
    });
  }
}

template <class Word>
void WriteRuns(const Ranks& ends, std::int64_t count, const Word* input,
               const std::int64_t* positions, const base::GroupOutputs& out) {
  const std::int64_t chunks = math::CeilDiv(count - 1, kChunkFlags);
  // Where the run begins that reaches the element `first`, which starts a word of flags.
  const auto begin_of = [&](std::int64_t first) {
    std::int64_t word = first / kWordFlags;
    while (word > 0 && ends.words[word - 1] == 0) --word;
    return word == 0 ? 0 : word * kWordFlags - std::countl_zero(ends.words[word - 1]);
  };
  // A chunk writes the runs that end in it, and the last one the final run too.
  ParallelFor(std::max<std::int64_t>(chunks, 1), kChunkFlags * sets::kBytesPerElement,
              [&](std::int64_t first, std::int64_t last) {
                const std::int64_t chunks_end = std::min(last, chunks);
                const bool has_final = last >= chunks;
                std::int64_t run = ends.before_chunk[first];
                if (run == ends.before_chunk[chunks_end] && !has_final) return;
                std::int64_t begin = begin_of(first * kChunkFlags);
                std::uint16_t offsets[kChunkFlags + 8];
                for (std::int64_t chunk = first; chunk < chunks_end; ++chunk) {
                  const std::int64_t listed = ends.List(chunk, offsets);
                  if (listed == 0) continue;
                  WriteListed({run, listed, begin, chunk * kChunkFlags, offsets}, input, positions,
                              out);
                  run += listed;
                  begin = chunk * kChunkFlags + offsets[listed - 1] + 1;
                }
                offsets[0] = 0;
                if (has_final)
                  WriteListed({run, 1, begin, count - 1, offsets}, input, positions, out);
              });
}

}  // namespace

RunEncoder::RunEncoder(base::RunInput kind, DataType dtype, std::int64_t count,
                       core::Workspace& workspace)
    : dtype_(dtype),
      count_(count),
      compactor_(Vector(nullptr, std::max<std::int64_t>(count - 1, 0), DataType::kBool),
                 workspace) {
  if (kind == base::RunInput::kHeadFlags || count < 2) return;
  heads_ = workspace.Reserve<std::uint8_t>(count - 1);
  const Tensor either = Vector(nullptr, count - 1, dtype);
  compare_.emplace(
      core::Layout::Elementwise(Vector(nullptr, count - 1, DataType::kBool), {&either, &either}));
}

void RunEncoder::Run(const core::Context& context, const void* input, const std::int64_t* positions,
                     const base::GroupSink& sink) const {
  if (count_ == 0) {
    OutputsFor(context, sink, 0);
    return;
  }
  void* later_heads = static_cast<char*>(const_cast<void*>(input)) + 1;
  if (compare_) {
    later_heads = heads_.In(context);
    const Tensor all = Vector(input, count_, dtype_);
    compare_->Apply(
        context, base::FormulateComparison(base::kFunction<math::fn::NotEqual>, all.Slice(0, 0, -1),
                                           all.Slice(0, 1, count_),
                                           Vector(later_heads, count_ - 1, DataType::kBool)));
  }
  const std::pair ranked = compactor_.RankAndCount(context, later_heads);
  const std::int64_t runs = ranked.second + 1;
  const base::GroupOutputs out = OutputsFor(context, sink, runs);
  if (out.inverse != nullptr) WriteInverse(ranked.first, count_, positions, out.inverse);
  math::VisitWord(ElementSize(dtype_), [&]<class Word>(Word) {
    WriteRuns(ranked.first, count_, static_cast<const Word*>(input), positions, out);
  });
}

}  // namespace infini::ops::inline triops_abi::cpu
