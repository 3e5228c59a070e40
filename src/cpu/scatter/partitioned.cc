// Radix-partitioned scatter: any operation, with a dense index whose table would not fit the cache.
//
// All threads work on one group of segments (bin_layout.h) at a time.
// 1. A stable counting sort partitions the elements into buckets, by the high bits of their bin.
// 2. A task accumulates a bucket in a table that fits the cache, and writes its part of `out`.
// 3. A crowded bucket is cut into chunks with a table each, so that a skewed index leaves no thread
//    idle. Those tables are merged in order, and then written.

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "cpu/runtime/parallel.h"
#include "cpu/scatter/bin_layout.h"
#include "math/divider.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::cpu::scatter {
namespace {

std::int64_t BucketSize(std::int64_t bins) {
  const std::int64_t size = std::max(std::clamp(bins / kUsualBuckets, kMinBucketBins, kCachedBins),
                                     math::CeilDiv(bins, kMaxBuckets));
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(size)));
}

using PerBucket = std::array<std::int64_t, kMaxBuckets + 1>;

class ScatterPartitioned final : public Method {
 public:
  ScatterPartitioned(const ScatterLayout& layout, core::Workspace& workspace)
      : bins_(layout),
        element_size_(layout.element_size()),
        bucket_size_(BucketSize(bins_.bins())),
        buckets_(math::CeilDiv(bins_.bins(), bucket_size_)),
        chunk_size_(std::min(
            std::max(kMinElementsPerBin * bucket_size_, bins_.elements() / kEnoughBucketChunks),
            BinLayout::kMaxInTable)),
        threads_(
            ThreadsFor(static_cast<double>(bins_.elements() + bins_.bins()) * kBytesPerElement)),
        cursors_(workspace.Reserve<PerBucket>(threads_)),
        bin_numbers_(workspace.Reserve<std::uint32_t>(bins_.elements())),
        values_(workspace.Reserve<char>(bins_.elements() * element_size_)),
        thread_tables_(layout, threads_, bucket_size_, workspace),
        chunk_tables_(layout, bins_.elements() / chunk_size_ * 2, bucket_size_, workspace) {}

  bool CopiesInput() const override { return bins_.layout().covers_out; }

  bool Run(const core::Context& context, const ScatterLayout::Data& data) const override {
    const auto run = [&](const Accumulator& accumulator) {
      for (std::int64_t number = 0; number < bins_.groups(); ++number) {
        const Call call{context, data, accumulator, bins_.GroupAt(number)};
        ReduceBuckets(call, Partition(call));
      }
    };
    WithAccumulator(bins_.layout(), data.alpha, std::cref(run));
    return true;
  }

 private:
  struct Call {
    const core::Context& context;
    const ScatterLayout::Data& data;
    const Accumulator& accumulator;
    BinLayout::Group group;
  };

  // Phase 1. Returns where each bucket starts.
  PerBucket Partition(const Call& call) const {
    const int parts = std::min(threads_, ThreadCount());
    const int shift = std::countr_zero(static_cast<std::uint64_t>(bucket_size_));
    PerBucket* const shared = cursors_.In(call.context);
    // Each thread takes some positions, and calls `visit` with a local copy of its cursors.
    const auto for_all = [&](const ScatterLayout::Data& data, const auto& visit) {
      ShareOut(parts, parts, [&](int /*thread*/, Span some) {
        for (std::int64_t part = some.begin; part < some.end; ++part) {
          PerBucket cursors = shared[part];
          const auto with_cursors = [&](const Batch& batch) { visit(cursors, batch); };
          bins_.Read(call.group, data, Span{0, bins_.layout().positions.size}.Part(part, parts),
                     std::cref(with_cursors));
          shared[part] = cursors;
        }
      });
    };

    // Count each part's elements by bucket, scan the counts into cursors, and move the elements.
    std::fill_n(shared, parts, PerBucket{});
    for_all({nullptr, nullptr, call.data.index, nullptr},
            [shift](PerBucket& counts, const Batch& batch) {
              ForEachBin(batch, [&counts, shift](std::int64_t, std::uint32_t bin) {
                ++counts[bin >> shift];
              });
            });
    PerBucket starts{};
    for (std::int64_t bucket = 0, total = 0; bucket < buckets_; starts[++bucket] = total) {
      for (int part = 0; part < parts; ++part) total += std::exchange(shared[part][bucket], total);
    }
    for_all(call.data, [&](PerBucket& cursors, const Batch& batch) {
      math::VisitWord(static_cast<std::size_t>(element_size_), [&]<class Word>(Word) {
        const Word* const values = static_cast<const Word*>(batch.values);
        std::uint32_t* const bucket_bins = bin_numbers_.In(call.context);
        Word* const bucket_values = reinterpret_cast<Word*>(values_.In(call.context));
        ForEachBin(batch, [=, &cursors](std::int64_t i, std::uint32_t bin) {
          const std::int64_t end = cursors[bin >> shift]++;
          bucket_bins[end] = bin & ((1U << shift) - 1);
          bucket_values[end] = values[i];
          Prefetch(bucket_bins, end + 32);
          Prefetch(bucket_values, end + 128 / sizeof(Word));
        });
      });
    });
    return starts;
  }

  template <class Visit>
  static void ForEachBin(const Batch batch, const Visit visit) {
    std::int64_t i = 0;
    for (; i + 8 <= batch.count; i += 8) {
      batch.PrefetchNext(i);
      for (std::int64_t j = 0; j < 8; ++j) visit(i + j, batch.bins[i + j]);
    }
#pragma GCC unroll 1
    for (; i < batch.count; ++i) visit(i, batch.bins[i]);
  }

  // Phase 2.
  void ReduceBuckets(const Call& call, const PerBucket& starts) const {
    // A task is one chunk. Only the chunks of crowded buckets have tables in `chunk_tables_`.
    PerBucket first_task{};
    PerBucket first_table{};
    for (std::int64_t b = 0; b < buckets_; ++b) {
      const std::int64_t chunks =
          std::max<std::int64_t>(math::CeilDiv(starts[b + 1] - starts[b], chunk_size_), 1);
      first_task[b + 1] = first_task[b] + chunks;
      first_table[b + 1] = first_table[b] + (chunks > 1 ? chunks : 0);
    }
    ShareOut(first_task[buckets_], threads_, [&](int thread, Span some) {
      for (std::int64_t task = some.begin; task < some.end; ++task) {
        const std::int64_t b =
            std::upper_bound(first_task.begin(), first_task.begin() + buckets_, task) -
            first_task.begin() - 1;
        const std::int64_t chunks = first_task[b + 1] - first_task[b];
        const std::int64_t chunk = task - first_task[b];
        const Table table = chunks > 1 ? chunk_tables_.At(call.context, first_table[b] + chunk)
                                       : thread_tables_.At(call.context, thread);
        AccumulateChunk(call, table, Span{starts[b], starts[b + 1]}.Part(chunk, chunks));
        if (chunks == 1)
          bins_.Write(call.group, call.data, {b * bucket_size_, (b + 1) * bucket_size_}, table,
                      call.accumulator);
      }
    });
    if (first_table[buckets_] > 0) MergeChunks(call, first_table);
  }

  void AccumulateChunk(const Call& call, const Table& table, Span elements) const {
    call.accumulator.Clear(table, bucket_size_);
    for (std::int64_t i = elements.begin; i < elements.end; i += kBatch) {
      const std::int64_t count = std::min(kBatch, elements.end - i);
      const std::uint32_t* const bins = bin_numbers_.In(call.context) + i;
      const char* const values = values_.In(call.context) + i * element_size_;
      call.accumulator.AccumulateBatch(
          table, {bins, values, count, reinterpret_cast<const char*>(bins + count),
                  values + count * element_size_, sizeof(*bins), element_size_});
    }
  }

  // Phase 3. A thread takes the same range of bins in all crowded buckets.
  void MergeChunks(const Call& call, const PerBucket& first_table) const {
    constexpr std::int64_t kAtOnce = 256;
    ShareOut(bucket_size_ / kAtOnce, threads_, [&](int /*thread*/, Span some) {
      const Span bins{some.begin * kAtOnce, some.end * kAtOnce};
      for (std::int64_t b = 0; b < buckets_; ++b) {
        if (first_table[b] == first_table[b + 1]) continue;
        const Table table = chunk_tables_.At(call.context, first_table[b]).From(bins.begin);
        for (std::int64_t later = first_table[b] + 1; later < first_table[b + 1]; ++later)
          call.accumulator.MergeTable(table, chunk_tables_.At(call.context, later).From(bins.begin),
                                      bins.size());
        bins_.Write(call.group, call.data,
                    {b * bucket_size_ + bins.begin, b * bucket_size_ + bins.end}, table,
                    call.accumulator);
      }
    });
  }

  BinLayout bins_;
  std::int64_t element_size_;
  std::int64_t bucket_size_;  // The bins of a bucket, a power of two.
  std::int64_t buckets_;
  std::int64_t chunk_size_;  // The most elements for one table.
  int threads_;
  core::Workspace::Part<PerBucket> cursors_;
  core::Workspace::Part<std::uint32_t> bin_numbers_;
  core::Workspace::Part<char> values_;
  TablePool thread_tables_;  // For each thread.
  TablePool chunk_tables_;   // For each chunk of a crowded bucket.
};

}  // namespace

std::unique_ptr<Method> MakePartitioned(const ScatterLayout& layout, core::Workspace& workspace) {
  return std::make_unique<ScatterPartitioned>(layout, workspace);
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter
