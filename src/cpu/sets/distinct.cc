// The distinct elements. If their keys lie in a narrow range, each sets a bit of a bitmap, and its
// group is the number of set bits before that one. Other elements are sorted and run-length
// encoded.

#include <algorithm>
#include <atomic>
#include <bit>
#include <span>

#include "cpu/sets/groupers.h"
#include "cpu/sets/tuning.h"
#include "math/divider.h"
#include "ops/sort/sort_op.h"

namespace infini::ops::inline triops_abi::cpu {

using namespace sets;

namespace {

template <class Visit>
void ForEachBatch(std::int64_t count, const Visit& visit) {
  ParallelFor(count, kBytesPerElement, [&](std::int64_t begin, std::int64_t end) {
    std::uint64_t buffer[kBatch];
    for (std::int64_t first = begin; first < end; first += kBatch)
      visit(Span{first, std::min(first + kBatch, end)}, buffer);
  });
}

// Threads that write to one bitmap take its cache lines from each other. So each has a copy, as
// long as the copies have no more words than there are elements. They follow the first in `words`.
void SetBits(DataType dtype, const void* input, std::int64_t count, const math::DigitCode& code,
             BitmapWord* words, std::int64_t word_count) {
  const std::int64_t threads =
      std::min(ThreadsFor(static_cast<double>(count) * kBytesPerElement), ThreadCount());
  const std::int64_t copies = std::clamp<std::int64_t>(count / word_count, 1, threads);
  if (copies < std::min(threads, +kMinBitmapCopies)) {
    ParallelFor(word_count, sizeof(BitmapWord), [=](std::int64_t begin, std::int64_t end) {
      std::fill(words + begin, words + end, BitmapWord{});
    });
    return ForEachBatch(count, [&](Span span, std::uint64_t* keys) {
      EncodeDigits(dtype, input, span, code, keys);
      for (std::int64_t i = 0, size = span.size(); i < size; ++i) {
        const std::atomic_ref word(words[keys[i] / 64].bits);
        const std::uint64_t bit = std::uint64_t{1} << keys[i] % 64;
        if ((word.load(std::memory_order_relaxed) & bit) == 0)
          word.fetch_or(bit, std::memory_order_relaxed);
      }
    });
  }
  ParallelFor(copies, kBytesPerThread, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t copy = begin; copy < end; ++copy) {
      BitmapWord* const own = words + copy * word_count;
      std::fill_n(own, word_count, BitmapWord{});
      const Span share = Span{0, count}.Part(copy, copies);
      std::uint64_t keys[kBatch];
      for (std::int64_t first = share.begin; first < share.end; first += kBatch) {
        const std::int64_t size = std::min(kBatch, share.end - first);
        EncodeDigits(dtype, input, {first, first + size}, code, keys);
        // A store for each element would chain those of a few frequent keys.
        for (const std::uint64_t key : std::span(keys, size)) {
          if ((own[key / 64].bits >> key % 64 & 1) == 0)
            own[key / 64].bits |= std::uint64_t{1} << key % 64;
        }
      }
    }
  });
  ParallelFor(word_count, copies * std::int64_t{sizeof(BitmapWord)},
              [=](std::int64_t begin, std::int64_t end) {
                for (std::int64_t copy = 1; copy < copies; ++copy) {
                  for (std::int64_t w = begin; w < end; ++w)
                    words[w].bits |= words[copy * word_count + w].bits;
                }
              });
}

template <class Word>
void WriteValues(const BitmapWord* words, std::int64_t count, std::uint64_t lowest,
                 const math::Order<Word> order, const base::GroupOutputs& out) {
  ParallelFor(count, 8 * kBytesPerElement, [=](std::int64_t begin, std::int64_t end) {
    for (std::int64_t w = begin; w < end; ++w) {
      std::int64_t group = words[w].before;
      const std::uint64_t first_key = lowest + 64 * static_cast<std::uint64_t>(w);
      for (std::uint64_t bits = words[w].bits; bits != 0 && group < out.capacity;
           bits &= bits - 1) {
        static_cast<Word*>(out.values)[group++ * out.values_stride] = order.Bits(
            static_cast<Word>(first_key + static_cast<unsigned>(std::countr_zero(bits))));
      }
    }
  });
}

void LowerTo(std::int64_t& shared, std::int64_t value) {
  const std::atomic_ref least(shared);
  std::int64_t seen = least.load(std::memory_order_relaxed);
  while (value < seen && !least.compare_exchange_weak(seen, value, std::memory_order_relaxed)) {
  }
}

}  // namespace

Distinct::Distinct(DataType dtype, std::int64_t count, core::Workspace& workspace)
    : dtype_(dtype), count_(count) {
  workspace.Share(
      [&] {
        // The keys of wide floats are almost never close together.
        if (count < 2 || (IsFloatingPoint(dtype) && ElementSize(dtype) > 2)) return;
        max_bits_ = count * kBitmapBitsPerElement;
        histogram_.emplace(dtype, count, workspace);
        bitmap_ = workspace.Reserve<BitmapWord>(math::CeilDiv(max_bits_, 64));
      },
      [&] {
        sorted_ = workspace.Reserve<char>(count * static_cast<std::int64_t>(ElementSize(dtype)));
        positions_ = workspace.Reserve<std::int64_t>(count);
        workspace.Share(
            [&] {
              const Tensor keys(nullptr, {static_cast<Tensor::Size>(count)}, dtype);
              const Tensor indices(nullptr, keys.shape(), DataType::kInt64);
              if (count > 1)
                sorter_.emplace(lowering::SortProblemOf(keys, 0, &keys, &indices), workspace);
            },
            [&] { encoder_.emplace(base::RunInput::kElements, dtype, count, workspace); });
      });
}

void Distinct::Run(const core::Context& context, const void* input,
                   const base::GroupSink& sink) const {
  if (histogram_) {
    const math::KeyBounds bounds = histogram_->Bounds(context, input);
    if (const std::uint64_t bits = bounds.TableSize(static_cast<std::uint64_t>(max_bits_)))
      return RunBitmap(context, input, bounds.lowest, static_cast<std::int64_t>(bits), sink);
  }
  if (!sorter_) return encoder_->Run(context, input, nullptr, sink);
  sorter_->Run(context, {input, sorted_.In(context), positions_.In(context)});
  encoder_->Run(context, sorted_.In(context), positions_.In(context), sink);
}

void Distinct::RunBitmap(const core::Context& context, const void* input, std::uint64_t lowest,
                         std::int64_t bits, const base::GroupSink& sink) const {
  BitmapWord* const words = bitmap_.In(context);
  const std::int64_t word_count = math::CeilDiv(bits, 64);
  const math::DigitCode code{.lowest = lowest};
  SetBits(dtype_, input, count_, code, words, word_count);
  const std::int64_t groups = RankWords(words, word_count);
  const base::GroupOutputs out = OutputsFor(context, sink, groups);
  const std::int64_t kept = std::min(groups, out.capacity);
  if (out.values != nullptr) {
    math::VisitWord(ElementSize(dtype_), [&]<class Word>(Word) {
      WriteValues(words, word_count, lowest, math::Order<Word>(dtype_, false), out);
    });
  }

  if (out.firsts != nullptr) std::fill_n(out.firsts, kept, count_);
  const auto find_groups = [&](Span span, std::uint64_t* found) {
    EncodeDigits(dtype_, input, span, code, found);
    RankBits(words, found, span.size());
    if (out.inverse != nullptr) std::copy_n(found, span.size(), out.inverse + span.begin);
    if (out.firsts == nullptr) return;
    for (std::int64_t i = 0; i < span.size(); ++i) {
      if (static_cast<std::int64_t>(found[i]) < kept) LowerTo(out.firsts[found[i]], span.begin + i);
    }
  };
  if (out.inverse != nullptr || (out.firsts != nullptr && out.counts == nullptr))
    ForEachBatch(count_, find_groups);
  if (out.counts == nullptr) return;
  // Few threads count into many groups, so they should not have to look them up too.
  const auto read_groups = [&](Span span, std::uint64_t* found) {
    std::copy_n(out.inverse + span.begin, span.size(), found);
  };
  if (out.inverse != nullptr) {
    histogram_->CountBy(context, std::cref(read_groups), kept, out.counts, out.counts_stride);
  } else {
    histogram_->CountBy(context, std::cref(find_groups), kept, out.counts, out.counts_stride);
  }
}

}  // namespace infini::ops::inline triops_abi::cpu
