// For more targets than one table holds. The threads deal a bundle's elements, in order, into
// buckets of neighbouring slots, and then fold each bucket in a table. A crowded bucket is cut into
// chunks with a table each, so skewed indices leave no thread idle.

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "cpu/runtime/parallel.h"
#include "cpu/scatter/grid.h"
#include "math/divider.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::cpu::scatter {
namespace {

// Few buckets are dealt faster. There are more only where a table would leave the cache.
constexpr std::int64_t kUsualBuckets = 64;
constexpr std::int64_t kMaxBuckets = 256;
constexpr std::int64_t kSmallestBucket = 1 << 12;  // In slots.
constexpr std::int64_t kCachedBucket = 1 << 15;
constexpr std::int64_t kElementsPerSlot = 4;  // Of a chunk, at least.
constexpr std::int64_t kEnoughChunks = 64;

std::int64_t BucketSize(std::int64_t slots) {
  const std::int64_t size =
      std::max(std::clamp(slots / kUsualBuckets, kSmallestBucket, kCachedBucket),
               math::CeilDiv(slots, kMaxBuckets));
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(size)));
}

using PerBucket = std::array<std::int64_t, kMaxBuckets + 1>;

class Buckets final : public Writer {
 public:
  Buckets(const ScatterLayout& layout, core::Workspace& workspace)
      : grid_(layout),
        element_size_(static_cast<std::int64_t>(ElementSize(layout.dtype))),
        size_(BucketSize(grid_.slots())),
        buckets_(math::CeilDiv(grid_.slots(), size_)),
        chunk_(std::min(std::max(kElementsPerSlot * size_, grid_.elements() / kEnoughChunks),
                        Grid::kMaxInTable)),
        threads_(ThreadsFor(static_cast<double>(grid_.elements() + grid_.slots()) * 16)),
        ends_(workspace.Reserve<PerBucket>(threads_)),
        slots_(workspace.Reserve<std::uint32_t>(grid_.elements())),
        values_(workspace.Reserve<char>(grid_.elements() * element_size_)),
        own_(layout, threads_, size_, workspace),
        kept_(layout, grid_.elements() / chunk_ * 2, size_, workspace) {}

  bool Copies() const override { return grid_.layout().covers; }

  bool Run(const core::Context& context, const ScatterLayout::Data& data) const override {
    const auto run = [&](const Folder& folder) {
      for (std::int64_t number = 0; number < grid_.bundles(); ++number) {
        const Call call{context, data, folder, grid_.BundleAt(number)};
        Fold(call, Deal(call));
      }
    };
    WithFolder(grid_.layout(), data.alpha, std::cref(run));
    return true;
  }

 private:
  struct Call {
    const core::Context& context;
    const ScatterLayout::Data& data;
    const Folder& folder;
    Grid::Bundle bundle;
  };

  // Returns where each bucket starts.
  PerBucket Deal(const Call& call) const {
    const int parts = std::min(threads_, ThreadCount());
    const int shift = std::countr_zero(static_cast<std::uint64_t>(size_));
    PerBucket* const shared = ends_.In(call.context);
    // Calls `visit` with a part's own copy of its numbers.
    const auto for_all = [&](const ScatterLayout::Data& data, const auto& visit) {
      ShareOut(parts, parts, [&](int /*thread*/, Span some) {
        for (std::int64_t part = some.begin; part < some.end; ++part) {
          PerBucket ends = shared[part];
          const auto with_ends = [&](const Batch& batch) { visit(ends, batch); };
          grid_.Read(call.bundle, data, Span{0, grid_.layout().along.size}.Part(part, parts),
                     std::cref(with_ends));
          shared[part] = ends;
        }
      });
    };

    std::fill_n(shared, parts, PerBucket{});
    for_all({nullptr, nullptr, call.data.index, nullptr},
            [shift](PerBucket& counts, const Batch& batch) {
              ForEachSlot(batch, [&counts, shift](std::int64_t, std::uint32_t slot) {
                ++counts[slot >> shift];
              });
            });
    PerBucket starts{};
    for (std::int64_t bucket = 0, total = 0; bucket < buckets_; starts[++bucket] = total) {
      for (int part = 0; part < parts; ++part) total += std::exchange(shared[part][bucket], total);
    }
    for_all(call.data, [&](PerBucket& ends, const Batch& batch) {
      math::VisitWord(static_cast<std::size_t>(element_size_), [&]<class Word>(Word) {
        const Word* const values = static_cast<const Word*>(batch.values);
        std::uint32_t* const dealt_slots = slots_.In(call.context);
        Word* const dealt_values = reinterpret_cast<Word*>(values_.In(call.context));
        ForEachSlot(batch, [=, &ends](std::int64_t i, std::uint32_t slot) {
          const std::int64_t end = ends[slot >> shift]++;
          dealt_slots[end] = slot & ((1U << shift) - 1);
          dealt_values[end] = values[i];
          Prefetch(dealt_slots, end + 32);
          Prefetch(dealt_values, end + 128 / sizeof(Word));
        });
      });
    });
    return starts;
  }

  template <class Visit>
  static void ForEachSlot(const Batch batch, const Visit visit) {
    std::int64_t i = 0;
    for (; i + 8 <= batch.count; i += 8) {
      batch.PrefetchNext(i);
      for (std::int64_t j = 0; j < 8; ++j) visit(i + j, batch.slots[i + j]);
    }
#pragma GCC unroll 1
    for (; i < batch.count; ++i) visit(i, batch.slots[i]);
  }

  void Fold(const Call& call, const PerBucket& starts) const {
    // The first task of each bucket, and its first kept table.
    PerBucket tasks{};
    PerBucket kept{};
    for (std::int64_t b = 0; b < buckets_; ++b) {
      const std::int64_t chunks =
          std::max<std::int64_t>(math::CeilDiv(starts[b + 1] - starts[b], chunk_), 1);
      tasks[b + 1] = tasks[b] + chunks;
      kept[b + 1] = kept[b] + (chunks > 1 ? chunks : 0);
    }
    ShareOut(tasks[buckets_], threads_, [&](int thread, Span some) {
      for (std::int64_t task = some.begin; task < some.end; ++task) {
        const std::int64_t b =
            std::upper_bound(tasks.begin(), tasks.begin() + buckets_, task) - tasks.begin() - 1;
        const std::int64_t chunks = tasks[b + 1] - tasks[b];
        const std::int64_t chunk = task - tasks[b];
        const Table table =
            chunks > 1 ? kept_.At(call.context, kept[b] + chunk) : own_.At(call.context, thread);
        FoldChunk(call, table, Span{starts[b], starts[b + 1]}.Part(chunk, chunks));
        if (chunks == 1)
          grid_.Write(call.bundle, call.data, {b * size_, (b + 1) * size_}, table, call.folder);
      }
    });
    if (kept[buckets_] > 0) Join(call, kept);
  }

  void FoldChunk(const Call& call, const Table& table, Span elements) const {
    call.folder.Clear(table, size_);
    for (std::int64_t i = elements.begin; i < elements.end; i += kBatch) {
      const std::int64_t count = std::min(kBatch, elements.end - i);
      const std::uint32_t* const slots = slots_.In(call.context) + i;
      const char* const values = values_.In(call.context) + i * element_size_;
      call.folder.FoldSlots(table,
                            {slots, values, count, reinterpret_cast<const char*>(slots + count),
                             values + count * element_size_, sizeof(*slots), element_size_});
    }
  }

  // A thread takes the same slots of all crowded buckets.
  void Join(const Call& call, const PerBucket& kept) const {
    constexpr std::int64_t kAtOnce = 256;
    ShareOut(size_ / kAtOnce, threads_, [&](int /*thread*/, Span some) {
      const Span slots{some.begin * kAtOnce, some.end * kAtOnce};
      for (std::int64_t b = 0; b < buckets_; ++b) {
        if (kept[b] == kept[b + 1]) continue;
        const Table table = kept_.At(call.context, kept[b]).From(slots.begin);
        for (std::int64_t later = kept[b] + 1; later < kept[b + 1]; ++later)
          call.folder.FoldTable(table, kept_.At(call.context, later).From(slots.begin),
                                slots.size());
        grid_.Write(call.bundle, call.data, {b * size_ + slots.begin, b * size_ + slots.end}, table,
                    call.folder);
      }
    });
  }

  Grid grid_;
  std::int64_t element_size_;
  std::int64_t size_;  // The slots of a bucket.
  std::int64_t buckets_;
  std::int64_t chunk_;  // The most elements for one table.
  int threads_;
  core::Workspace::Part<PerBucket> ends_;
  core::Workspace::Part<std::uint32_t> slots_;
  core::Workspace::Part<char> values_;
  TableStock own_;   // For each thread.
  TableStock kept_;  // For each chunk of a crowded bucket.
};

}  // namespace

std::unique_ptr<Writer> MakeBuckets(const ScatterLayout& layout, core::Workspace& workspace) {
  return std::make_unique<Buckets>(layout, workspace);
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter
