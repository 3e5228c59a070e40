// Binary search, by one of three methods:
//
// - `PlainSearch`, for few queries: a thread bisects a row in global memory.
// - `TreeSearch`, for short rows: a block stages their keys in shared memory in the Eytzinger
//   (breadth-first) layout. In sorted order, the keys of a level would share a few banks.
// - `TreeSearch` with `kIsSampled`, for long rows: the tree has the last key of each segment of the
//   row, and the search ends in global memory. If there are many queries, `FindBucketStarts` first
//   divides each segment's range of keys evenly, and a query goes straight to its bucket. The
//   segments follow the distribution of the keys, so skew crowds only a few buckets.

#include <algorithm>
#include <cstdint>

#include "gpu/primitives/launch.cuh"
#include "gpu/search/searchers.h"
#include "gpu/search/tuning.h"
#include "math/key_set.h"
#include "math/order.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

template <class Word>
struct SearchArguments {
  using Key = math::SetKey<Word>;

  // A search from the right is one from the left for the next key. After the highest that is 0,
  // which `IsBeyondAll` tells.
  __device__ Key BoundOf(Word value) const { return order.Key(value) + right; }
  __device__ bool IsBeyondAll(Key bound) const { return bound < right; }

  const Word* sequences;
  const Word* values;
  void* out;
  math::Order<Word, Key> order;
  unsigned right;
  bool has_64bit_out;
};

// The first of `length` positions that is not before the place, or else `length`.
template <class Count, class IsBefore>
__device__ Count Bisect(Count length, const IsBefore& is_before) {
  Count position = 0;
  for (; length > 0; length /= 2) {
    const Count step = (length + 1) / 2;
    if (is_before(position + step - 1)) position += step;
  }
  return position;
}

template <class Word>
__global__ void PlainSearch(const SearchArguments<Word> a, const Word immediate,
                            const std::uint64_t count,
                            const math::Divider<std::uint64_t> by_queries,
                            const std::uint64_t length) {
  GridDependencySync();
  ForEachTile<1>(count, [&](std::uint64_t i) {
    const auto bound = a.BoundOf(a.values != nullptr ? +a.values[i] : +immediate);
    const Word* const row = a.sequences + by_queries.Divide(i).quotient * length;
    const std::uint64_t place =
        a.IsBeyondAll(bound)
            ? +length
            : Bisect(length, [&](std::uint64_t j) { return a.order.Key(row[j]) < bound; });
    if (a.has_64bit_out) {
      static_cast<std::uint64_t*>(a.out)[i] = place;
    } else {
      static_cast<std::uint32_t*>(a.out)[i] = static_cast<std::uint32_t>(place);
    }
  });
}

// Divides the keys from `low` to `high` among at most 2^`bits` buckets of one width. A higher key
// never gets a lower bucket, even outside that range.
template <class Key>
class Buckets {
 public:
  __device__ Buckets(Key low, Key high, int bits) : low_(low), last_((1U << bits) - 1) {
    const std::uint64_t excess = (high - low) >> bits;
    const auto upper = static_cast<int>(excess >> 32);
    shift_ = upper != 0 ? 64 - __clz(upper) : 32 - __clz(static_cast<int>(excess));
  }

  __device__ unsigned last() const { return last_; }
  __device__ unsigned Of(Key key) const {
    const Key bucket = (key > low_ ? key - low_ : 0) >> shift_;
    return bucket < last_ ? static_cast<unsigned>(bucket) : +last_;
  }

 private:
  Key low_;
  unsigned last_;
  int shift_;
};

// The position of the element that ends a segment. Segments beyond the row repeat its last one.
__device__ unsigned LastOfSegment(const SearchTiling& t, unsigned segment) {
  return std::min((segment + 1) << t.segment_bits, +t.length) - 1;
}

// A thread finds where one bucket starts in its segment. Neighbours take nearly the same path.
template <class Word>
__global__ void FindBucketStarts(const SearchArguments<Word> a, const SearchTiling t,
                                 const math::Divider<std::uint64_t> by_buckets,
                                 std::uint16_t* const starts) {
  GridDependencySync();
  ForEachTile<1>(static_cast<std::uint64_t>(t.rows) * t.buckets, [&](std::uint64_t i) {
    const auto [row_index, in_row] = by_buckets.Divide(i);
    const Word* const row = a.sequences + row_index * t.length;
    const unsigned segment = static_cast<unsigned>(in_row) >> t.bucket_bits;
    const unsigned first = segment << t.segment_bits;
    const unsigned last = LastOfSegment(t, segment);
    const Buckets buckets(a.order.Key(row[first > 0 ? first - 1 : 0]), a.order.Key(row[last]),
                          t.bucket_bits);
    const unsigned bucket = static_cast<unsigned>(in_row) & buckets.last();
    starts[i] = static_cast<std::uint16_t>(Bisect(last - first, [&](unsigned j) {
      return buckets.Of(a.order.Key(row[first + j])) < bucket;
    }));
  });
}

// The trees of a block's rows, as one forest in shared memory. The root of row `r` is the node
// `rows + r`, and node `n` has the children `2n` and `2n + 1`. A perfect tree lacks one key of a
// power of two, so node `r` holds the row's last.
template <class Key>
struct Forest {
  __device__ Key& At(unsigned row, unsigned rank) const {
    const unsigned in_order = ((rows + row) << levels) + rank + 1;
    return nodes[rank + 1 == 1U << levels ? row : in_order >> __ffs(static_cast<int>(in_order))];
  }

  // Replaces each of `ranks`, which names a row at first, by how many of that row's keys are below
  // the bound. Unless the trees are full, their last keys are padding, and are not read.
  template <int kCount>
  __device__ __forceinline__ void Rank(const Key (&bounds)[kCount], bool is_full,
                                       unsigned (&ranks)[kCount]) const {
    // Nodes are counted in bytes, which saves an instruction in each step.
    constexpr unsigned kSize = sizeof(Key);
    unsigned at[kCount];
#pragma unroll
    for (int u = 0; u < kCount; ++u) at[u] = (rows + ranks[u]) * kSize;
#pragma unroll 2
    for (int level = 0; level < levels; ++level) {
#pragma unroll
      for (int u = 0; u < kCount; ++u) {
        const Key key = *reinterpret_cast<const Key*>(reinterpret_cast<const char*>(nodes) + at[u]);
        at[u] = 2 * at[u] + (key < bounds[u] ? +key_bytes : 0);
      }
    }
#pragma unroll
    for (int u = 0; u < kCount; ++u) at[u] = at[u] / kSize & ((1U << levels) - 1);
    if (is_full) {
#pragma unroll
      for (int u = 0; u < kCount; ++u) at[u] += nodes[ranks[u]] < bounds[u] ? 1 : 0;
    }
#pragma unroll
    for (int u = 0; u < kCount; ++u) ranks[u] = at[u];
  }

  Key* nodes;
  unsigned rows;
  int levels;
  // It is `sizeof(Key)`. With a constant, nvcc computes both children and selects one, which makes
  // a step five instructions instead of four.
  unsigned key_bytes;
};

// Replaces each of `places`, which names a segment at first, by the place of its bound in `row`.
template <class Word, class Key, int kCount>
__device__ __forceinline__ void SearchSegments(const SearchArguments<Word>& a,
                                               const SearchTiling& t, const Forest<Key>& forest,
                                               const Word* row, const std::uint16_t* bucket_starts,
                                               const Key (&bounds)[kCount],
                                               unsigned (&places)[kCount]) {
  unsigned ends[kCount];
#pragma unroll
  for (int u = 0; u < kCount; ++u) {
    const unsigned segment = places[u];
    const unsigned first = segment << t.segment_bits;
    places[u] = ends[u] = t.length;
    if (first >= t.length) continue;
    places[u] = first;
    ends[u] = LastOfSegment(t, segment);
    if (t.bucket_bits == 0) continue;
    const Buckets<Key> buckets(segment > 0 ? +forest.At(0, segment - 1) : a.order.Key(row[0]),
                               forest.At(0, segment), t.bucket_bits);
    const unsigned bucket = buckets.Of(bounds[u]);
    const std::uint16_t* const start = bucket_starts + (segment << t.bucket_bits) + bucket;
    places[u] = first + start[0];
    if (bucket != buckets.last()) ends[u] = first + start[1];
  }
  // A thread's searches advance together, so that their loads overlap.
  const auto is_long = [&](int u) { return ends[u] - places[u] > t.max_scanned; };
  for (bool goes_on = true; goes_on;) {
    Word middles[kCount] = {};
#pragma unroll
    for (int u = 0; u < kCount; ++u) {
      if (is_long(u)) middles[u] = row[(places[u] + ends[u]) / 2];
    }
    goes_on = false;
#pragma unroll
    for (int u = 0; u < kCount; ++u) {
      if (!is_long(u)) continue;
      const unsigned middle = (places[u] + ends[u]) / 2;
      if (a.order.Key(middles[u]) < bounds[u]) {
        places[u] = middle + 1;
      } else {
        ends[u] = middle;
      }
      goes_on |= is_long(u);
    }
  }
  // The last few elements are loaded at once. Between two steps of a bisection, other threads would
  // evict their sector from the L1 cache.
#pragma unroll
  for (int u = 0; u < kCount; ++u) {
    const unsigned length = ends[u] - places[u];
    if (length == 0) continue;
    const Word* const rest = row + places[u];
    Word elements[search_tuning::kMaxScanned] = {};
#pragma unroll
    for (unsigned i = 0; i < search_tuning::kMaxScanned; ++i) {
      if (i < length) elements[i] = rest[i];
    }
#pragma unroll
    for (unsigned i = 0; i < search_tuning::kMaxScanned; ++i)
      places[u] += i < length && a.order.Key(elements[i]) < bounds[u] ? 1 : 0;
  }
}

template <class Index, int kCount, class Exists>
__device__ __forceinline__ void StorePlaces(Index* out, const unsigned (&places)[kCount],
                                            const Exists& exists) {
#pragma unroll
  for (int u = 0; u < kCount; ++u) {
    if (exists(u)) StoreStreaming(out + u * kThreads, Index{places[u]});
  }
}

template <class Word, bool kIsSampled>
__global__ void __launch_bounds__(kThreads)
    TreeSearch(const SearchArguments<Word> a, const SearchTiling t,
               const std::uint16_t* const bucket_starts) {
  using Key = math::SetKey<Word>;
  constexpr int kUnroll = kIsSampled ? search_tuning::kSampledUnroll : search_tuning::kUnroll;
  constexpr int kStagingUnroll = 4;
  GridDependencySync();
  const std::int64_t first_row = std::int64_t{blockIdx.x / t.chunks} * t.rows_per_block;
  const auto rows =
      static_cast<unsigned>(std::min<std::int64_t>(t.rows_per_block, t.rows - first_row));
  const Word* const sequences = a.sequences + first_row * t.length;
  const Forest<Key> forest{static_cast<Key*>(DynamicSharedMemory()), rows, t.levels, t.key_bytes};

  // Stage the trees. A whole row is padded with the highest key, which is below no bound.
  const unsigned keys = rows << t.levels;
  const unsigned rank_mask = (1U << t.levels) - 1;
  for (unsigned first = threadIdx.x; first < keys; first += kStagingUnroll * kThreads) {
    Word elements[kStagingUnroll] = {};
#pragma unroll
    for (int u = 0; u < kStagingUnroll; ++u) {
      const unsigned i = first + u * kThreads;
      if (i >= keys) continue;
      elements[u] = sequences[(i >> t.levels) * t.length + LastOfSegment(t, i & rank_mask)];
    }
#pragma unroll
    for (int u = 0; u < kStagingUnroll; ++u) {
      const unsigned i = first + u * kThreads;
      if (i >= keys) continue;
      forest.At(i >> t.levels, i & rank_mask) =
          (i & rank_mask) < t.length ? a.order.Key(elements[u]) : ~Key{0};
    }
  }
  __syncthreads();

  // Search. Whole tiles have code of their own, without bounds checks.
  const std::int64_t skipped = std::int64_t{blockIdx.x % t.chunks} * t.chunk;
  const auto count =
      static_cast<unsigned>(std::min<std::int64_t>(t.chunk, rows * t.queries - skipped));
  const auto search_tile = [&](unsigned first, const auto& exists) {
    const std::int64_t offset = first_row * t.queries + skipped + first;
    const Word* const values = a.values + offset;
    Word loaded[kUnroll] = {};
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (exists(u)) loaded[u] = LoadStreaming(values + u * kThreads);
    }
    unsigned places[kUnroll] = {};
    if (!kIsSampled && rows > 1) {
#pragma unroll
      for (int u = 0; u < kUnroll; ++u)
        places[u] = exists(u) ? t.by_queries.Divide(first + u * kThreads).quotient : 0;
    }
    Key bounds[kUnroll];
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) bounds[u] = a.BoundOf(loaded[u]);
    forest.Rank(bounds, t.length > rank_mask, places);
    if constexpr (kIsSampled)
      SearchSegments(a, t, forest, sequences, bucket_starts + first_row * t.buckets, bounds,
                     places);
    if (a.right != 0) {
#pragma unroll
      for (int u = 0; u < kUnroll; ++u)
        places[u] = a.IsBeyondAll(bounds[u]) ? +t.length : +places[u];
    }
    if (a.has_64bit_out) {
      StorePlaces(static_cast<std::uint64_t*>(a.out) + offset, places, exists);
    } else {
      StorePlaces(static_cast<std::uint32_t*>(a.out) + offset, places, exists);
    }
  };
  unsigned tile = 0;
  for (; tile + kUnroll * kThreads <= count; tile += kUnroll * kThreads)
    search_tile(tile + threadIdx.x, [](int) { return true; });
  if (const unsigned first = tile + threadIdx.x; first < count)
    search_tile(first, [&](int u) { return first + u * kThreads < count; });
}

}  // namespace

void Searcher::Run(const core::Context& context, const base::SearchProblem::Data& data) const {
  math::VisitWord(ElementSize(problem_.dtype), [&]<class Word>(Word) {
    const SearchArguments<Word> arguments{static_cast<const Word*>(data.sequences),
                                          static_cast<const Word*>(data.values.data),
                                          data.out,
                                          {problem_.dtype, false},
                                          data.right ? 1U : 0U,
                                          problem_.index_type == DataType::kInt64};
    if (!tiling_) {
      Launch(context, PlainSearch<Word>, WithPdl(TileGrid(problem_.count(), 1)), arguments,
             static_cast<Word>(data.values.bits), problem_.count(),
             math::Divider<std::uint64_t>(problem_.queries), problem_.length);
      return;
    }
    const SearchTiling& t = *tiling_;
    std::uint16_t* const starts = t.buckets > 0 ? bucket_starts_.In(context) : nullptr;
    if (starts != nullptr) {
      Launch(context, FindBucketStarts<Word>, WithPdl(TileGrid(t.rows * t.buckets, 1)), arguments,
             t, math::Divider<std::uint64_t>(t.buckets), starts);
    }
    const Grid grid{math::CeilDiv<std::int64_t>(t.rows, t.rows_per_block) * t.chunks, kThreads,
                    (t.rows_per_block << t.levels) * sizeof(math::SetKey<Word>)};
    Launch(context, t.segment_bits > 0 ? TreeSearch<Word, true> : TreeSearch<Word, false>,
           WithPdl(grid), arguments, t, starts);
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
