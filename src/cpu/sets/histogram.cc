// A privatized histogram: each thread counts its share of the elements in a table of its own, and
// the tables are then added up. Where the bins are too many for that, fewer threads take part, down
// to one that counts straight into the output.

#include "cpu/sets/histogram.h"

#include <algorithm>
#include <mutex>

#include "core/runtime/fault.h"
#include "cpu/primitives/block.h"
#include "cpu/primitives/memory.h"
#include "cpu/sets/key_loops.h"
#include "cpu/sets/tuning.h"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::cpu {

using namespace sets;

namespace {

struct Scratch {
  std::int64_t* memory;
  std::int64_t bins;
  int threads;
};

// `for_each_bin(span, visit)` calls `visit` with the bin of each element of the span.
template <class ForEachBin>
void CountInTables(std::int64_t count, const ForEachBin& for_each_bin, const Scratch& scratch,
                   std::int64_t bins, std::int64_t* out, std::int64_t stride) {
  const auto limit = static_cast<std::uint64_t>(bins);
  // A table has one more bin, for what is left out, and shares no cache line with the next.
  constexpr std::int64_t kLineBins = kCacheLine / sizeof(std::int64_t);
  const std::int64_t pitch = math::CeilDiv(bins + 1, kLineBins) * kLineBins;
  const std::int64_t tables =
      std::min<std::int64_t>(std::min(scratch.threads, ThreadCount()), scratch.bins / pitch);
  if (tables == 0 || (tables == 1 && bins > kMaxCopiedBins)) {
    ParallelFor(bins, kBytesPerElement, [=](std::int64_t begin, std::int64_t end) {
      constexpr std::int64_t kZero = 0;
      if (stride != 1) return CopyStrided(out + begin * stride, stride, &kZero, 0, end - begin);
      std::fill(out + begin, out + end, 0);
    });
    ParallelFor(1, 1, [&](std::int64_t /*begin*/, std::int64_t /*end*/) {
      for_each_bin({0, count}, [=](std::uint64_t bin) {
        if (bin < limit) ++out[static_cast<std::int64_t>(bin) * stride];
      });
    });
    return;
  }
  std::int64_t* const memory = scratch.memory;
  ParallelFor(tables, kBytesPerThread, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t part = begin; part < end; ++part) {
      std::int64_t* const table = memory + part * pitch;
      std::fill_n(table, pitch, 0);
      for_each_bin(Span{0, count}.Part(part, tables),
                   [=](std::uint64_t bin) { ++table[std::min(bin, +limit)]; });
    }
  });
  ParallelFor(bins, tables * kBytesPerElement, [=](std::int64_t begin, std::int64_t end) {
    std::int64_t* const totals = memory + begin;
    for (std::int64_t part = 1; part < tables; ++part)
      std::transform(totals, memory + end, totals + part * pitch, totals, std::plus<>());
    CopyStrided(out + begin * stride, stride, totals, 1, end - begin);
  });
}

}  // namespace

void ApplyCountCheck(const core::Context& context, const base::CountCheck& check,
                     std::int64_t total) {
  if (check.IsBad(total)) core::Throw({check.fault, context.op, total, check.size});
  if (check.count != nullptr) *check.count = total;
}

Histogram::Histogram(DataType dtype, std::int64_t count, core::Workspace& workspace)
    : dtype_(dtype),
      count_(count),
      threads_(ThreadsFor(static_cast<double>(count) * kBytesPerElement)),
      private_bins_(std::min(count * kPrivateBinsPerElement, threads_ * kMaxPrivateBins)),
      tables_(workspace.Reserve<std::int64_t>(private_bins_)) {}

math::KeyBounds Histogram::Bounds(const core::Context& /*context*/, const void* input) const {
  math::KeyBounds bounds = math::KeyBounds::Empty();
  std::mutex mutex;
  ParallelFor(count_, static_cast<std::int64_t>(ElementSize(dtype_)),
              [&](std::int64_t begin, std::int64_t end) {
                const math::KeyBounds own = BoundsOf(dtype_, input, {begin, end});
                const std::lock_guard lock(mutex);
                bounds = bounds.With(own);
              });
  return bounds;
}

void Histogram::CheckBins(const core::Context& context, const void* input, std::int64_t minlength,
                          const base::CountCheck& check) const {
  const math::KeyBounds bounds = Bounds(context, input);
  const std::uint64_t zero = math::KeyOfZero(dtype_);
  const std::int64_t bins = bounds.BinsFromZero(zero, minlength);
  if (bounds.lowest < zero) {
    core::Throw({core::Fault::Kind::kNegativeElement, context.op,
                 static_cast<std::int64_t>(bounds.lowest - zero), 0});
  }
  ApplyCountCheck(context, check, bins);
}

void Histogram::Count(const core::Context& context, const void* input, std::int64_t bins,
                      std::int64_t* out) const {
  math::VisitWord(ElementSize(dtype_), [&]<class Word>(Word) {
    const auto* const elements = static_cast<const Word*>(input);
    // On the host a negative element has been refused by now, so the bits are the bin.
    const auto for_each_bin = [elements](Span share, const auto visit) {
      constexpr std::int64_t kStep = 2 * kCacheLine / sizeof(Word);
      std::int64_t first = share.begin;
      for (; first + kStep <= share.end; first += kStep) {
        Prefetch(elements, first + kPrefetchBytes / sizeof(Word), kStep);
#pragma GCC unroll 8
        for (std::int64_t i = 0; i < kStep; ++i) visit(elements[first + i]);
      }
      for (; first < share.end; ++first) visit(elements[first]);
    };
    CountInTables(count_, for_each_bin, {tables_.In(context), private_bins_, threads_}, bins, out,
                  1);
  });
}

void Histogram::CountBetween(const core::Context& context, const void* input, double min,
                             double max, std::int64_t bins, core::Operand out) const {
  if (min == max && count_ > 0) {
    const math::KeyBounds bounds = Bounds(context, input);
    math::VisitFloat(dtype_, [&]<class T>(T) {
      min = math::FloatOfKey<T>(bounds.lowest);
      max = math::FloatOfKey<T>(bounds.highest);
    });
    for (const double edge : {max, min}) {
      if (math::IsFiniteEdge(edge)) continue;
      core::Throw({core::Fault::Kind::kRangeNotFinite, context.op, edge, 0});
    }
  }
  const auto find = [&](Span span, std::uint64_t* found) {
    FindEqualBins(dtype_, input, span, min, max, bins, found);
  };
  CountBy(context, std::cref(find), bins, static_cast<std::int64_t*>(out.data), 1);
}

void Histogram::Encode(const core::Context& /*context*/, const void* input,
                       const math::DigitCode& code, std::int64_t* out) const {
  ParallelFor(count_ / code.digits, kBytesPerElement * code.digits,
              [&](std::int64_t begin, std::int64_t end) {
                EncodeDigits(dtype_, input, {begin, end}, code,
                             reinterpret_cast<std::uint64_t*>(out) + begin);
              });
}

void Histogram::CountBy(const core::Context& context, const FindBins& find, std::int64_t bins,
                        std::int64_t* out, std::int64_t stride) const {
  const auto for_each_bin = [&find](Span share, const auto visit) {
    std::uint64_t found[kBatch];
    for (std::int64_t first = share.begin; first < share.end; first += kBatch) {
      const std::int64_t size = std::min(kBatch, share.end - first);
      find({first, first + size}, found);
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < size; ++i) visit(found[i]);
    }
  };
  CountInTables(count_, for_each_bin, {tables_.In(context), private_bins_, threads_}, bins, out,
                stride);
}

}  // namespace infini::ops::inline triops_abi::cpu
