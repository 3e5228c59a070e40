// The steps of `multinomial`. Each is a flat loop whose threads share nothing, so that a few long
// rows fill the GPU as well as many short ones.

#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/record.cuh"
#include "gpu/random/random.h"
#include "math/categorical.h"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using Kind = core::Fault::Kind;
using Divider = math::Divider<std::uint64_t>;

// The 32-bit words in a block of Philox.
constexpr int kWords = 4;

// Writes the keys of the exponential race. A thread has one block of Philox, and so four
// neighbouring weights.
template <class T>
__global__ void RaceKeysKernel(base::DrawProblem problem, base::RandomSource source,
                               const T* weights, math::WordOf<T>* keys, FaultSink sink) {
  GridDependencySync();
  const std::int64_t count = problem.rows * problem.length;
  ForEachTile<1>(math::CeilDiv(count, kWords), [&](std::int64_t block) {
    const std::int64_t first = block * kWords;
    T own[kWords];
#pragma unroll
    for (int w = 0; w < kWords; ++w) own[w] = first + w < count ? weights[first + w] : 0;
    const math::RandomBlock random = source.Load().Block(block);
#pragma unroll
    for (int w = 0; w < kWords; ++w) {
      if (first + w < count) keys[first + w] = math::RaceKey(own[w], random[w]);
      if (!math::IsWeight(own[w]))
        RecordFault(sink, Kind::kBadWeight, own[w], (first + w) / problem.length);
    }
  });
}

// A thread copies one index. The first key of 0 in a row tells how many weights could be drawn.
template <class Key>
__global__ void TakeWinnersKernel(base::DrawProblem problem, const Key* keys,
                                  const std::int64_t* indices, std::int64_t* out, FaultSink sink) {
  GridDependencySync();
  ForEachTile<1>(problem.rows * problem.samples, [&](std::int64_t i) {
    const std::int64_t index = indices[i];
    out[i] = keys[i] != 0 ? index : +math::kNothingDrawn;
    if (keys[i] != 0) return;
    const std::int64_t place = i % problem.samples;
    if (place == 0 || keys[i - 1] != 0)
      RecordFault(sink, Kind::kTooFewWeights, place, i / problem.samples);
  });
}

// A thread turns one group of weights into fixed point, and writes their sum.
template <class T>
__global__ void SumGroupsKernel(base::DrawProblem problem, Divider groups, const T* weights,
                                const T* largest, std::uint64_t* sums, FaultSink sink) {
  using Row = math::FixedPointRow<T>;
  GridDependencySync();
  ForEachTile<1>(problem.rows * groups.divisor(), [&](std::uint64_t i) {
    const auto [row, group] = groups.Divide(i);
    const T* const start = weights + row * problem.length;
    const auto first = static_cast<std::int64_t>(group) * Row::kGroup;
    T own[Row::kGroup];
#pragma unroll
    for (int w = 0; w < Row::kGroup; ++w)
      own[w] = first + w < problem.length ? start[first + w] : 0;
    const Row fixed(start, problem.length, problem.headroom, largest[row]);
    std::uint64_t sum = 0;
    T bad = 0;
#pragma unroll
    for (const T weight : own) {
      sum += fixed.Scaled(weight);
      bad = math::IsWeight(weight) ? bad : weight;
    }
    sums[i] = sum;
    if (bad != 0) RecordFault(sink, Kind::kBadWeight, bad, static_cast<std::int64_t>(row));
  });
}

// A thread makes one draw: it bisects its row's sums, and then walks through one group.
template <class T>
__global__ void DrawKernel(base::DrawProblem problem, Divider samples, base::RandomSource source,
                           const T* weights, const T* largest, const std::uint64_t* sums,
                           std::int64_t* out, FaultSink sink) {
  using Row = math::FixedPointRow<T>;
  GridDependencySync();
  ForEachTile<1>(problem.rows * samples.divisor(), [&](std::uint64_t i) {
    const auto row = static_cast<std::int64_t>(samples.Divide(i).quotient);
    const math::RandomBlock block = source.Load().Block(i / 2);
    const auto random =
        i % 2 == 0 ? math::WordAt<std::uint64_t>(block, 0) : math::WordAt<std::uint64_t>(block, 1);
    const Row fixed(weights + row * problem.length, problem.length, problem.headroom, largest[row]);
    const std::int64_t index = fixed.Draw(sums + row * Row::GroupsOf(problem.length), random);
    out[i] = index;
    if (index == math::kNothingDrawn) RecordFault(sink, Kind::kTooFewWeights, 0, row);
  });
}

Grid GridOf(std::int64_t threads) { return WithPdl(TileGrid(threads, 1)); }

}  // namespace

void Categorical::WriteKeys(const core::Context& context, const base::RandomSource& source,
                            const void* weights, void* keys) const {
  problem_.VisitWeight([&]<class T>(T) {
    Launch(context, RaceKeysKernel<T>,
           GridOf(math::CeilDiv(problem_.rows * problem_.length, kWords)), problem_, source,
           static_cast<const T*>(weights), static_cast<math::WordOf<T>*>(keys), SinkFor(context));
  });
}

void Categorical::TakeWinners(const core::Context& context, const void* keys,
                              const std::int64_t* indices, std::int64_t* out) const {
  problem_.VisitWeight([&]<class T>(T) {
    using Key = math::WordOf<T>;
    Launch(context, TakeWinnersKernel<Key>, GridOf(problem_.rows * problem_.samples), problem_,
           static_cast<const Key*>(keys), indices, out, SinkFor(context));
  });
}

void Categorical::SumGroups(const core::Context& context, const void* weights, const void* largest,
                            std::uint64_t* sums) const {
  problem_.VisitWeight([&]<class T>(T) {
    const std::int64_t groups = math::FixedPointRow<T>::GroupsOf(problem_.length);
    Launch(context, SumGroupsKernel<T>, GridOf(problem_.rows * groups), problem_, Divider(groups),
           static_cast<const T*>(weights), static_cast<const T*>(largest), sums, SinkFor(context));
  });
}

void Categorical::Draw(const core::Context& context, const base::RandomSource& source,
                       const void* weights, const void* largest, const std::uint64_t* sums,
                       std::int64_t* out) const {
  problem_.VisitWeight([&]<class T>(T) {
    Launch(context, DrawKernel<T>, GridOf(problem_.rows * problem_.samples), problem_,
           Divider(problem_.samples), source, static_cast<const T*>(weights),
           static_cast<const T*>(largest), sums, out, SinkFor(context));
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
