#pragma once

// What a backend provides for the random family. All arrays are contiguous, and none is empty.
// math/distributions.h and math/categorical.h define every value.

#include <bit>
#include <concepts>
#include <cstdint>

#include "core/dispatch/context.h"
#include "infini/ops/data_type.h"
#include "math/distributions.h"

namespace infini::ops::inline triops_abi::base {

// A call's seed and offset, which are given or lie in the device's memory.
struct RandomSource {
  constexpr math::RandomStream Load() const {
    return state == nullptr ? given : math::RandomStream{state[0], state[stride]};
  }

  math::RandomStream given;
  const std::uint64_t* state;
  std::int64_t stride;
};

// `samples` draws from each of `rows` rows of `length` weights.
struct DrawProblem {
  // Calls `visitor` with a zero of the weights' type.
  template <class Visitor>
  void VisitWeight(const Visitor& visitor) const {
    dtype == DataType::kFloat64 ? visitor(double{}) : visitor(float{});
  }

  std::int64_t rows;
  std::int64_t length;
  std::int64_t samples;
  DataType dtype;  // float32 or float64.
  int headroom = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(length)));
};

}  // namespace infini::ops::inline triops_abi::base

namespace infini::ops::inline triops_abi::lowering {

// `Fill` writes `count` values, of which block b of the stream gives those from b * `kValues` on.
// `ShuffleTies` calls `math::ShuffleTiesAt` for each of `count` sorted keys.
template <class G>
concept GeneratorEngine =
    std::default_initializable<G> &&
    requires(const G generator, const core::Context& context, const base::RandomSource& source,
             const math::Distribution& distribution, std::int64_t count, void* out,
             const std::uint32_t* keys, std::int64_t* indices) {
      generator.Fill(context, source, distribution, count, out);
      generator.ShuffleTies(context, source, count, keys, indices);
    };

// The steps of `multinomial` that no other engine has. Without replacement:
//
// - `WriteKeys` writes each weight's `math::RaceKey`, with one 32-bit word of the stream for each.
// - `TakeWinners` gets each row's largest keys, and copies their indices to `out`.
//
// With replacement, by `math::FixedPointRow`:
//
// - `SumGroups` gets each row's largest weight, and writes the sum of each group.
// - `Draw` gets the running sums of those, and uses one 64-bit word of the stream for each draw.
//
// The first of each pair finds bad weights, and the second finds rows with too few weights. The
// host throws before it writes `out`. A GPU records them, and writes `math::kNothingDrawn`.
template <class C>
concept CategoricalEngine =
    std::constructible_from<C, const base::DrawProblem&> &&
    requires(const C categorical, const core::Context& context, const base::RandomSource& source,
             const void* weights, const void* largest, void* keys, const std::int64_t* indices,
             std::uint64_t* sums, std::int64_t* out) {
      categorical.WriteKeys(context, source, weights, keys);
      categorical.TakeWinners(context, keys, indices, out);
      categorical.SumGroups(context, weights, largest, sums);
      categorical.Draw(context, source, weights, largest, sums, out);
    };

template <class Engines>
concept RandomEngines = GeneratorEngine<typename Engines::Generator> &&
                        CategoricalEngine<typename Engines::Categorical>;

}  // namespace infini::ops::inline triops_abi::lowering
