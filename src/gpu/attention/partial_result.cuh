#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "gpu/primitives/matrix.cuh"
#include "gpu/primitives/pack.cuh"
#include "math/convert.h"
#include "ops/attention/partition.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::attention {

// A few columns of one row's attention over some of its keys.
struct PartialResult {
  static constexpr int kColumns = base::attention::Partials::kRowMultiple;
  using Sums = Pack<float, kColumns>;

  __device__ static PartialResult OfNoKeys() { return {{base::attention::kLowestScore, 0}, {}}; }

  __device__ static PartialResult Load(const base::attention::Normalizer* normalizer,
                                       const float* sums) {
    return {*normalizer, *reinterpret_cast<const Sums*>(sums)};
  }

  // Adds the keys of `other`, after rescaling both to the larger maximum.
  __device__ void Merge(const PartialResult& other, float log2_scale) {
    const float max = fmaxf(normalizer.max, other.normalizer.max);
    const float own_weight = FastExp2((normalizer.max - max) * log2_scale);
    const float other_weight = FastExp2((other.normalizer.max - max) * log2_scale);
    const auto mix = [&](float own, float others) {
      return fmaf(own, own_weight, others * other_weight);
    };
    normalizer = {max, mix(normalizer.sum, other.normalizer.sum)};
    sums = Sums::From([&](int i) { return mix(sums[i], other.sums[i]); });
  }

  // Once it has all keys, writes the result from `column` on.
  template <class T>
  __device__ void Finish(const base::attention::Problem& problem,
                         const base::attention::Sequence& sequence, base::attention::RowPlace place,
                         int column) const {
    T* const row = static_cast<T*>(problem.out) + place.In(problem.out_strides, sequence);
    const float inverse = 1 / normalizer.sum;
#pragma unroll
    for (int i = 0; i < kColumns; ++i) {
      if (column + i < problem.head_size)
        row[(column + i) * problem.out_strides.element] =
            math::Convert<T, Halves>(sums[i] * inverse);
    }
  }

  base::attention::Normalizer normalizer;
  Sums sums;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::attention
