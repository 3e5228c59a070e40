#pragma once

#include <cstdint>

#include "core/dispatch/context.h"
#include "math/distributions.h"
#include "ops/random/engine.h"

namespace infini::ops::inline triops_abi::cpu {

// See `lowering::GeneratorEngine`.
class Generator {
 public:
  void Fill(const core::Context& context, const base::RandomSource& source,
            const math::Distribution& distribution, std::int64_t count, void* out) const;
  void ShuffleTies(const core::Context& context, const base::RandomSource& source,
                   std::int64_t count, const std::uint32_t* keys, std::int64_t* indices) const;
};

// See `lowering::CategoricalEngine`.
class Categorical {
 public:
  explicit Categorical(const base::DrawProblem& problem) : problem_(problem) {}

  void WriteKeys(const core::Context& context, const base::RandomSource& source,
                 const void* weights, void* keys) const;
  void TakeWinners(const core::Context& context, const void* keys, const std::int64_t* indices,
                   std::int64_t* out) const;

  void SumGroups(const core::Context& context, const void* weights, const void* largest,
                 std::uint64_t* sums) const;
  void Draw(const core::Context& context, const base::RandomSource& source, const void* weights,
            const void* largest, const std::uint64_t* sums, std::int64_t* out) const;

 private:
  base::DrawProblem problem_;
};

}  // namespace infini::ops::inline triops_abi::cpu
