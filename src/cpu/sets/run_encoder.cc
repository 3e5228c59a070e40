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
void WriteInverse(const Ranks& ends, std::int64_t count, const std::int64_t* positions,
                  std::int64_t* inverse) {
  const std::uint64_t* const words = ends.words;
  inverse[positions != nullptr ? positions[0] : 0] = 0;
  ParallelFor(count - 1, sets::kBytesPerElement, [=, &ends](std::int64_t begin, std::int64_t end) {
    std::int64_t run = ends.Rank(begin);
    for (auto i = static_cast<std::uint64_t>(begin); i < static_cast<std::uint64_t>(end); ++i) {
      run += static_cast<std::int64_t>(words[i / kWordFlags] >> i % kWordFlags & 1);
      inverse[positions != nullptr ? positions[i + 1] : static_cast<std::int64_t>(i + 1)] = run;
    }
  });
}

template <class Word>
void WriteRuns(const Ranks& ends, std::int64_t count, std::int64_t runs, const Word* input,
               const std::int64_t* positions, const base::GroupOutputs out) {
  const std::int64_t chunks = math::CeilDiv(count - 1, kChunkFlags);
  const auto write = [=](std::int64_t run, std::int64_t begin, std::int64_t end) {
    if (run >= out.capacity) return;
    if (out.values != nullptr)
      static_cast<Word*>(out.values)[run * out.values_stride] = input[begin];
    if (out.counts != nullptr) out.counts[run * out.counts_stride] = end - begin;
    if (out.firsts != nullptr) out.firsts[run] = positions != nullptr ? positions[begin] : begin;
  };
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
                  for (std::int64_t i = 0; i < listed; ++i) {
                    const std::int64_t end = chunk * kChunkFlags + offsets[i] + 1;
                    write(run++, begin, end);
                    begin = end;
                  }
                }
                if (has_final) write(runs - 1, begin, count);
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
    WriteRuns(ranked.first, count_, runs, static_cast<const Word*>(input), positions, out);
  });
}

}  // namespace infini::ops::inline triops_abi::cpu
