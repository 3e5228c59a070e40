// Repeatable float sums of single elements into long segments, by integer atomics in global memory.
// It is chosen for more destinations than the fixed-point sums of smem_accumulate.cuh hold.
//
// 1. A sample of the source picks a window of exponents, in which 64-bit fixed point is exact.
// 2. Each term in the window takes one `atomicAdd`. The others, the outliers, are listed, and an
//    `atomicMax` finds the largest that each destination gets.
// 3. The outliers are scaled by that maximum, and added to a second table.
// 4. A thread for each destination converts its two sums, and adds them to `input`.
//
// Phases 2 and 3 keep frequent destinations in shared memory (sum_cache.cuh). If the sums are up to
// twice as large as L2, phase 2 makes a pass for each half of the destinations.

#include <algorithm>
#include <cstdint>

#include "gpu/scatter/smem_accumulate.cuh"
#include "gpu/scatter/sum_cache.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter {
namespace {

using Sum = unsigned long long;  // NOLINT(google-runtime-int)
using Fixed = FixedPointFloatSum;

constexpr unsigned kBlockThreads = 512;
constexpr int kItemsInFlight = 4;
constexpr unsigned kRound = kBlockThreads * kItemsInFlight;
constexpr int kClearedPacks = 4;  // By each thread.
constexpr int kNoWindow = 256;
constexpr unsigned kKeyOfZero = 2;  // The `Fixed::Key` of 0.0. Only that of -0.0 is lower.

struct alignas(8) Outlier {
  unsigned dest;
  float term;
};

// Destinations are numbered through all segments. A tile is the positions of one block.
struct Tables {
  __device__ Outlier* OutliersOfTile() const {
    return outliers + std::int64_t{blockIdx.x} * tile_size;
  }

  unsigned dests;  // These two count in one segment.
  math::Divider<unsigned> tiles;
  unsigned tile_size;
  int slot_bits;
  int fraction_bits;
  // The window's lowest biased exponent. The highest is `fraction_bits` more. With `kNoWindow`, all
  // terms are outliers, and they are added to `sums`.
  int* window;
  Sum* sums;
  // A destination that got any term has a sum or a key that is not 0.
  unsigned* max_keys;
  Sum* outlier_sums;  // They are valid only where the key exceeds `kKeyOfZero`.
  Outlier* outliers;  // Each tile has room for all its terms.
  unsigned* num_outliers;
  const std::uint64_t* proceed;
};

// Phase 1. All blocks clear `sums` and `max_keys`, and the first finds the window that has the most
// samples.
template <class T>
__global__ void __launch_bounds__(kThreads)
    ScatterFixedPointPrepare(const TRIOPS_GRID_CONSTANT Segments segments, const Tables tables,
                             const std::int64_t packs, const char* source,
                             const GpuReducer<T> reducer) {
  static_assert(kThreads == 256, "There is a thread for each exponent");
  __shared__ unsigned counts[kThreads];
  __shared__ unsigned num_nonzero, best;
  GridDependencySync();
  if (IsStopped(tables.proceed)) return;
  ForEachTile<kClearedPacks>(packs, [&](std::int64_t first) {
    for (int u = 0; u < kClearedPacks && first + u * kThreads < packs; ++u)
      StoreVector(reinterpret_cast<uint4*>(tables.sums) + first + u * kThreads, uint4{0, 0, 0, 0});
  });
  if (blockIdx.x != 0) return;

  const std::int64_t sample = segments.starts(segments.count * threadIdx.x / kThreads)[kSource] +
                              segments.length * threadIdx.x / kThreads * segments.source_step;
  const unsigned key = Fixed::Key(reducer.Read(*reinterpret_cast<const T*>(source + sample)), 0);
  counts[threadIdx.x] = 0;
  if (threadIdx.x == 0) num_nonzero = best = 0;
  __syncthreads();
  if (key > kKeyOfZero) {
    atomicAdd(&counts[Fixed::ExponentOf(Fixed::MagnitudeOf(key))], 1U);
    atomicAdd(&num_nonzero, 1U);
  }
  __syncthreads();
  const auto lowest = static_cast<int>(threadIdx.x);
  const bool is_finite = lowest > 0 && lowest + tables.fraction_bits < 255;
  unsigned inside = 0;
  for (int i = 0; is_finite && i <= tables.fraction_bits; ++i) inside += counts[lowest + i];
  const unsigned score = inside * kThreads + (255 - threadIdx.x);
  if (is_finite) atomicMax(&best, score);
  __syncthreads();
  // A window that misses most terms is not worth a second table.
  if (score == best) *tables.window = 2 * inside >= num_nonzero ? lowest : +kNoWindow;
}

// What phase 2 has for one destination: a sum of terms in the window, and the key of the largest
// outlier, or 0.
struct Update {
  unsigned dest;
  unsigned key;
  Sum sum;
};

// Without an outlier, a key is written only if the destination's sum is then 0.
__device__ __forceinline__ void Commit(const Tables& tables, int window,
                                       const Update (&updates)[kItemsInFlight]) {
  Sum before[kItemsInFlight] = {};
#pragma unroll
  for (int u = 0; u < kItemsInFlight; ++u) {
    const auto [dest, key, sum] = updates[u];
    if (dest != kNoDest && (sum != 0 || key == 0)) before[u] = atomicAdd(tables.sums + dest, sum);
  }
#pragma unroll
  for (int u = 0; u < kItemsInFlight; ++u) {
    const auto [dest, key, sum] = updates[u];
    if (dest == kNoDest || (key == 0 && before[u] + sum != 0)) continue;
    if (key != 0 && window != kNoWindow) tables.outlier_sums[dest] = 0;
    atomicMax(tables.max_keys + dest, std::max(+key, +kKeyOfZero));
  }
}

// Phase 2, for the `pass_size` destinations of each segment from `pass_begin` on.
template <class T>
__global__ void __launch_bounds__(kBlockThreads, 3)
    ScatterFixedPointAdd(const TRIOPS_GRID_CONSTANT Segments segments, const Tables tables,
                         const unsigned pass_begin, const unsigned pass_size, const Indices indices,
                         const char* source, const GpuReducer<T> reducer) {
  const SumCache cache(tables.slot_bits);
  const auto [segment, tile] = tables.tiles.Divide(blockIdx.x);
  const auto start = segments.starts(segment);
  const std::int64_t begin = std::int64_t{tile} * tables.tile_size;
  const auto size =
      static_cast<unsigned>(std::min<std::int64_t>(tables.tile_size, segments.length - begin));
  const std::int64_t first_index = start[kIndex] + begin * segments.index_step;
  const unsigned first_dest = segment * tables.dests;
  source += start[kSource] + begin * segments.source_step;
  GridDependencySync();
  if (IsStopped(tables.proceed)) return;
  if (pass_begin > 0 && threadIdx.x == kBlockThreads - 1)  // This thread has cleared the counter.
    *cache.counter() = tables.num_outliers[blockIdx.x];
  const int window = *tables.window;
  __syncthreads();
  BadIndex bad;
#pragma unroll 1
  for (unsigned done = 0; done < size; done += kRound) {
    const auto own = [&](int u) { return done + u * kBlockThreads + threadIdx.x; };
    std::uint64_t loaded[kItemsInFlight];
    T elements[kItemsInFlight];
#pragma unroll
    for (int u = 0; u < kItemsInFlight; ++u) {
      const unsigned position = std::min(own(u), size - 1);
      loaded[u] = indices.Load(first_index + position * segments.index_step);
      elements[u] = *reinterpret_cast<const T*>(source + position * segments.source_step);
    }
    Update updates[kItemsInFlight];
#pragma unroll
    for (int u = 0; u < kItemsInFlight; ++u) {
      auto& [dest, key, sum] = updates[u] = {};
      const bool is_good =
          indices.Resolve(loaded[u], dest, bad) && own(u) < size && dest - pass_begin < pass_size;
      dest = is_good ? first_dest + dest : +kNoDest;
      const float term = is_good ? reducer.Read(elements[u]) : 0;
      const auto bits = std::bit_cast<unsigned>(term);
      const unsigned shift = (bits << 1 >> 24) - window;
      if (shift <= static_cast<unsigned>(tables.fraction_bits) || bits == 0) {
        const int significand = bits == 0 ? 0 : static_cast<int>(bits & 0x7fffff) | 0x800000;
        sum = static_cast<Sum>(term < 0 ? -significand : significand) << (shift & 63);
      } else if (term == 0) {  // It is -0.0, which changes no sum, and so counts only by itself.
        if (!reducer.reads_self() && LoadRelaxed(tables.max_keys + dest) == 0)
          atomicMax(tables.max_keys + dest, Fixed::Key(term, 0));
        dest = kNoDest;
      } else {
        key = Fixed::Key(term, 0);
        tables.OutliersOfTile()[atomicAdd(cache.counter(), 1U)] = {dest, term};
      }
      const unsigned slot = cache.Claim(dest);
      cache.Add(slot, sum);
      if (slot == kSmemDests) continue;
      if (key != 0) atomicMax(cache.max_keys + slot, key);
      dest = kNoDest;
    }
    Commit(tables, window, updates);
  }
  indices.Report(bad);
  __syncthreads();

  if (threadIdx.x == 0) tables.num_outliers[blockIdx.x] = *cache.counter();
  for (unsigned first = threadIdx.x; first < cache.size(); first += kRound) {
    Update updates[kItemsInFlight];
#pragma unroll
    for (int u = 0; u < kItemsInFlight; ++u) {
      const unsigned slot = first + u * kBlockThreads;
      updates[u] = {kNoDest, 0, 0};
      if (slot < cache.size())
        updates[u] = {cache.owners[slot], cache.max_keys[slot], cache.sums[slot].Value()};
    }
    Commit(tables, window, updates);
  }
}

// Phase 3.
__global__ void __launch_bounds__(kBlockThreads) ScatterFixedPointAddOutliers(const Tables tables) {
  GridDependencySync();
  if (IsStopped(tables.proceed)) return;
  const unsigned size = tables.num_outliers[blockIdx.x];
  if (size == 0) return;
  const Outlier* const outliers = tables.OutliersOfTile();
  Sum* const sums = *tables.window == kNoWindow ? +tables.sums : +tables.outlier_sums;
  const SumCache cache(std::min(33 - __clz(static_cast<int>(size)), +tables.slot_bits));
  __syncthreads();
#pragma unroll 1
  for (unsigned done = 0; done < size; done += kRound) {
    const auto own = [&](int u) { return done + u * kBlockThreads + threadIdx.x; };
    Outlier loaded[kItemsInFlight];
    unsigned max_keys[kItemsInFlight];
#pragma unroll
    for (int u = 0; u < kItemsInFlight; ++u) loaded[u] = outliers[std::min(own(u), size - 1)];
#pragma unroll
    for (int u = 0; u < kItemsInFlight; ++u) max_keys[u] = tables.max_keys[loaded[u].dest];
#pragma unroll
    for (int u = 0; u < kItemsInFlight; ++u) {
      const unsigned dest = own(u) < size ? +loaded[u].dest : +kNoDest;
      const Sum term = Fixed::Term(tables.fraction_bits, max_keys[u], loaded[u].term);
      const unsigned slot = cache.Claim(dest);
      cache.Add(slot, term);
      if (slot == kSmemDests && dest != kNoDest) atomicAdd(sums + dest, term);
    }
  }
  __syncthreads();

  for (unsigned slot = threadIdx.x; slot < cache.size(); slot += kBlockThreads) {
    if (cache.owners[slot] != kNoDest)
      atomicAdd(sums + cache.owners[slot], Sum{cache.sums[slot].Value()});
  }
}

// The total of destination `dest`, which got some term.
__device__ float TotalOf(const Tables& tables, int window, unsigned dest, Sum sum, unsigned key) {
  Sum outliers = 0;
  if (window == kNoWindow) {
    outliers = sum;
    sum = 0;
  } else if (key > kKeyOfZero) {
    outliers = tables.outlier_sums[dest];
  }
  if (sum == 0 || (key != 0 && Fixed::MagnitudeOf(key) >= Fixed::kInfinity)) {
    const SplitSum64 halves{static_cast<unsigned>(outliers), static_cast<unsigned>(outliers >> 32)};
    return Fixed::Total(tables.fraction_bits, halves, key);
  }
  const auto unscaled = [](Sum fixed, int unit_exponent) {
    return static_cast<double>(static_cast<std::int64_t>(fixed)) *
           FixedPointDoubleSum::PowerOfTwo(unit_exponent);
  };
  double total = unscaled(sum, window - 127 - Fixed::kMantissaBits);
  if (outliers != 0) total += unscaled(outliers, Fixed::UnitExponent(tables.fraction_bits, key));
  return static_cast<float>(total);
}

// Phase 4.
template <class T>
__global__ void __launch_bounds__(kThreads)
    ScatterFixedPointFinish(const TRIOPS_GRID_CONSTANT Segments segments, const Tables tables,
                            const Pointers pointers, const GpuReducer<T> reducer) {
  constexpr unsigned kSize = kItemsInFlight * kThreads;
  const unsigned num_dests = tables.dests;
  const unsigned blocks = math::CeilDiv(num_dests, kSize);  // For each segment.
  const unsigned segment = blockIdx.x / blocks;
  const unsigned first = blockIdx.x % blocks * kSize + threadIdx.x;
  const std::int64_t start = segments.starts(segment)[kOut];
  GridDependencySync();
  if (IsStopped(tables.proceed)) return;
  const int window = *tables.window;
  unsigned keys[kItemsInFlight];
  Sum sums[kItemsInFlight];
  T self[kItemsInFlight] = {};
#pragma unroll
  for (int u = 0; u < kItemsInFlight; ++u) {
    const unsigned dest = std::min(first + u * kThreads, num_dests - 1);
    keys[u] = tables.max_keys[segment * num_dests + dest];
    sums[u] = tables.sums[segment * num_dests + dest];
    if (pointers.input != nullptr)
      self[u] = *reinterpret_cast<const T*>(pointers.input + start + dest * segments.dest_step);
  }
#pragma unroll
  for (int u = 0; u < kItemsInFlight; ++u) {
    const unsigned dest = first + u * kThreads;
    const bool is_hit = keys[u] != 0 || sums[u] != 0;
    if (dest >= num_dests || !(is_hit || pointers.is_out_of_place())) continue;
    if (is_hit) {
      const float total = TotalOf(tables, window, segment * num_dests + dest, sums[u], keys[u]);
      self[u] = reducer.AsSum().Finish(self[u], total, 1);
    }
    *reinterpret_cast<T*>(pointers.out + start + dest * segments.dest_step) = self[u];
  }
}

}  // namespace

Method PlanGlobalFixedPoint(const ScatterLayout& layout, Proceed proceed,
                            core::Workspace& workspace) {
  const Segments segments(layout, layout.ElementSegments());
  const std::int64_t dests = layout.destinations.count();
  const std::int64_t all_dests = segments.count * dests;
  const std::int64_t rounds = std::clamp<std::int64_t>(
      math::CeilDiv(layout.count(), kRound * kFixedPointBlocks), 1,
      std::min(+kMaxFixedPointRounds, math::CeilDiv(segments.length, kRound)));
  const std::int64_t tiles = math::CeilDiv(segments.length, rounds * kRound);
  const int slot_bits = rounds > 2 ? kMaxFixedPointSlotBits : kMaxFixedPointSlotBits - 1;
  const Grid add =
      WithPdl({segments.count * tiles, kBlockThreads, SumCache::kSlotBytes << slot_bits});
  const Grid finish = WithPdl({segments.count * math::CeilDiv(dests, kItemsInFlight * kThreads)});

  std::int64_t passes = math::CeilDiv(dests, kCachedFixedPointDests);
  if (passes > kMaxFixedPointPasses || segments.length < kMinMultipassTermsPerDest * dests)
    passes = 1;
  const auto pass_size = static_cast<unsigned>(math::CeilDiv(dests, passes));

  // The keys follow the sums, so that one loop clears both.
  const std::int64_t packs = math::CeilDiv(all_dests + math::CeilDiv(all_dests, 2), 2);
  const auto sums = workspace.Reserve<Sum>(2 * packs);
  const auto outlier_sums = workspace.Reserve<Sum>(all_dests);
  const auto window = workspace.Reserve<int>(1);
  const auto outliers = workspace.Reserve<Outlier>(add.blocks * rounds * kRound);
  const auto num_outliers = workspace.Reserve<unsigned>(add.blocks);
  const auto run = [=](const core::Context& context, const ScatterLayout::Data& data) {
    const Tables tables{.dests = static_cast<unsigned>(dests),
                        .tiles = math::Divider<unsigned>(tiles),
                        .tile_size = static_cast<unsigned>(rounds * kRound),
                        .slot_bits = slot_bits,
                        .fraction_bits = FractionBits(layout),
                        .window = window.In(context),
                        .sums = sums.In(context),
                        .max_keys = reinterpret_cast<unsigned*>(sums.In(context) + all_dests),
                        .outlier_sums = outlier_sums.In(context),
                        .outliers = outliers.In(context),
                        .num_outliers = num_outliers.In(context),
                        .proceed = proceed.In(context)};
    const Pointers pointers(data);
    VisitFloatSum(layout, data, [&]<class T>(const GpuReducer<T>& reducer) {
      Launch(context, ScatterFixedPointPrepare<T>, WithPdl(TileGrid(packs, kClearedPacks)),
             segments, tables, packs, pointers.source, reducer);
      for (unsigned begin = 0; begin < dests; begin += pass_size) {
        Launch(context, ScatterFixedPointAdd<T>, add, segments, tables, begin, pass_size,
               IndicesOf(context, layout, data), pointers.source, reducer);
      }
      Launch(context, ScatterFixedPointAddOutliers, add, tables);
      Launch(context, ScatterFixedPointFinish<T>, finish, segments, tables, pointers, reducer);
    });
  };
  return {.run = run,
          .visits_all_destinations = true,
          .takes_null_input = true,
          .can_be_stopped = true};
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter
