// The weighted sum of each token's rows. It takes the columns in tiles, whose sums stay in the L1
// cache while the rows pass. The compiler vectorises the loops over the columns.

#include <algorithm>
#include <bit>
#include <cmath>

#include "cpu/moe/moe.h"
#include "cpu/runtime/isa.h"
#include "cpu/runtime/parallel.h"
#include "math/divider.h"

#define HWY_TARGET_INCLUDE "cpu/moe/combine.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

using base::CombineProblem;

// A tile reads a page of each row, which is as far as the hardware prefetches.
template <class T>
constexpr std::int64_t kCombineTile = 4096 / sizeof(T);

template <class T>
HWY_FLATTEN void CombineTile(const CombineProblem& problem, const CombineProblem::Data& data,
                             std::int64_t token, std::int64_t column) {
  using Word = math::WordOf<T>;  // The structs of the half types do not vectorise.
  using Real = CombineProblem::Real<T>;
  const std::int64_t width = std::min(+kCombineTile<T>, problem.width - column);
  Real sums[kCombineTile<T>];
  std::fill_n(sums, width, 0);
  for (std::int64_t j = 0; j < problem.k; ++j) {
    const std::int64_t slot = token * problem.k + j;
    const std::int64_t id = data.ids.ids ? data.ids[slot] : j;
    if (id < 0) continue;
    const Word* const from = static_cast<const Word*>(data.rows) +
                             (token * problem.token_stride + column +
                              (problem.ids_are_rows ? id : j) * problem.row_stride);
    const Real weight = problem.Weight<T>(data, slot);
#pragma omp simd
    for (std::int64_t c = 0; c < width; ++c)
      sums[c] = std::fma(weight, math::Widen(std::bit_cast<T>(from[c])), sums[c]);
  }
  Word* const out = static_cast<Word*>(data.out) + token * problem.width + column;
#pragma omp simd
  for (std::int64_t c = 0; c < width; ++c) out[c] = std::bit_cast<Word>(math::Convert<T>(sums[c]));
}

void CombineRows(const CombineProblem& problem, const CombineProblem::Data& data) {
  math::VisitType(problem.dtype, [&]<class T>(T) {
    if constexpr (IsFloatingPoint(math::kDataTypeOf<T>)) {
      const std::int64_t tiles = math::CeilDiv(problem.width, kCombineTile<T>);
      const std::int64_t bytes = std::min(problem.width, kCombineTile<T>) * std::int64_t{sizeof(T)};
      ParallelFor(problem.tokens * tiles, (problem.k + 1) * bytes,
                  [&](std::int64_t begin, std::int64_t end) {
                    for (std::int64_t i = begin; i < end; ++i)
                      CombineTile<T>(problem, data, i / tiles, i % tiles * kCombineTile<T>);
                  });
    }
  });
}

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu {

void Combiner::Run(const core::Context& context, const base::CombineProblem::Data& data) const {
  if (data.ids.ids) CheckIds(context, data.ids, problem_.tokens * problem_.k);
  TRIOPS_DISPATCH(CombineRows)(problem_, data);
}

}  // namespace infini::ops::inline triops_abi::cpu
#endif
