// Batched small-matrix algorithms on the CPU, vectorised across the batch: each SIMD lane holds its
// own matrix, so even 2 × 2 matrices fill the vectors and no sum crosses lanes. A thread
// interleaves one vector's worth of matrices into tiles on its stack, runs the algorithm of
// math/small, and copies the results out. The number of threads does not change a result.

#include "cpu/linalg/small_matrices.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <mutex>
#include <optional>

#include "core/runtime/fault.h"
#include "cpu/linalg/tuning.h"
#include "cpu/runtime/isa.h"
#include "cpu/runtime/parallel.h"
#include "math/divider.h"
#include "math/small/job.h"
#include "ops/linalg/task.h"

#define HWY_TARGET_INCLUDE "cpu/linalg/small_matrices.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE::small {

#define TRIOPS_INLINE HWY_INLINE

// These are the compiler's vectors, not Highway's: they have the same operators as a GPU's scalars.
constexpr int kVectorBytes = HWY_TARGET == HWY_AVX3 ? 64 : HWY_TARGET == HWY_AVX2 ? 32 : 16;
using Floats [[gnu::vector_size(kVectorBytes)]] = float;
using Doubles [[gnu::vector_size(kVectorBytes)]] = double;
using Words [[gnu::vector_size(kVectorBytes)]] = std::uint64_t;
template <class Real>
constexpr int kLanesOf = kVectorBytes / sizeof(Real{}[0]);

template <int kOrder, class Body>
HWY_INLINE void Loop(int first, int last, const Body& body) {
  for (int i = first; i < last; ++i) body(i);
}

template <class Real>
HWY_INLINE Real Sqrt(Real x) {
  for (int lane = 0; lane < kLanesOf<Real>; ++lane) x[lane] = std::sqrt(x[lane]);
  return x;
}

template <class Real>
HWY_INLINE Real Abs(Real x) {
  return reinterpret_cast<Real>(reinterpret_cast<Words>(x) & ~reinterpret_cast<Words>(-Real{}));
}

template <class Real>
HWY_INLINE Real Complement(Real x) {
  return reinterpret_cast<Real>(~reinterpret_cast<Words>(x));
}

template <class Real, class Element>
HWY_INLINE Real Masked(Real x, Element bits) {
  return reinterpret_cast<Real>(reinterpret_cast<Words>(x) &
                                reinterpret_cast<Words>(bits - Real{}));
}

template <class Mask>
HWY_INLINE bool AnyLane(Mask mask) {
  const auto words = reinterpret_cast<Words>(mask);
  std::uint64_t any = 0;
  for (int word = 0; word < kVectorBytes / 8; ++word) any |= words[word];
  return any != 0;
}

template <class Real>
HWY_INLINE Real Pick(const Real* first, int pitch, Real line) {
  for (int lane = 0; lane < kLanesOf<Real>; ++lane)
    line[lane] = first[static_cast<int>(line[lane]) * pitch][lane];
  return line;
}

#include "math/small/run-inl.h"
#undef TRIOPS_INLINE

// Overloads the algorithms' dot product. A core has too few other instructions in flight to hide
// the latency of one chain of multiply-adds, so this has two.
template <class Element, class Real, int kOrder>
HWY_INLINE Real Dot(const SingleThreadGroup<Element, Real, kOrder>& group,
                    const Line<SingleThreadGroup<Element, Real, kOrder>>& x,
                    const Line<SingleThreadGroup<Element, Real, kOrder>>& y, int first = 0) {
  Real even{};
  Real odd{};
  int i = first;
  for (; i + 1 < group.size; i += 2) {
    even += x[i] * y[i];
    odd += x[i + 1] * y[i + 1];
  }
  if (i < group.size) even += x[i] * y[i];
  return even + odd;
}

// The thread groups that share a vector, one in each lane.
template <class Element>
class SimdBatch {
 public:
  using Real = std::conditional_t<std::is_same_v<Element, float>, Floats, Doubles>;
  using Group = SingleThreadGroup<Element, Real, math::small::kMaxOrder>;
  static constexpr int kLanes = kLanesOf<Real>;

  SimdBatch(const base::SmallBatch& batch, const base::SmallBatch::Data& data)
      : batch_(batch), data_(data) {}

  // Runs `kLanes` groups from `first_group` on, and returns their first fault.
  std::optional<core::Fault> Process(std::int64_t first_group) {
    Locate(first_group);
    const Group group{batch_.order()};
    for (std::size_t k = 0; k < batch_.inputs; ++k) {
      const int length = k == 0 ? group.size : batch_.operands[k].length;
      for (int line = 0; line < group.size; ++line) std::fill_n(LineOf(k, line), length, Real{});
      Move<true>(k);
    }
    Real failures;
    math::small::VisitAlgorithm(
        batch_.job.algorithm,
        [&]<Algorithm kAlgorithm>(math::small::AlgorithmConstant<kAlgorithm>) {
          Compute<kAlgorithm>(group, failures);
        });
    for (std::size_t k = batch_.inputs; k < batch_.operands.size(); ++k) Move<false>(k);
    for (int lane = 0; lane < lanes_; ++lane) {
      if (failures[lane] == 0) continue;
      return core::Fault{batch_.fault(), nullptr, (first_group + lane) / batch_.groups_per_matrix,
                         static_cast<std::int64_t>(failures[lane])};
    }
    return std::nullopt;
  }

 private:
  template <Algorithm kAlgorithm>
  HWY_NOINLINE HWY_FLATTEN void Compute(Group group, Real& failures) {
    const Job job = batch_.job;
    failures = Run<kAlgorithm>(group, job, Tiles());
  }

  TilesOf<Group> Tiles() { return {first_, second_}; }

  Real* LineOf(std::size_t k, int line) {
    return Tiles().Start(batch_.operands[k].tile) + line * TilesOf<Group>::kPitch;
  }

  void Locate(std::int64_t first_group) {
    lanes_ = static_cast<int>(std::min<std::int64_t>(kLanes, batch_.groups.count() - first_group));
    for (int lane = 0; lane < lanes_; ++lane) {
      offsets_[lane] = batch_.groups.OffsetsAt(first_group + lane);
      is_last_group_[lane] =
          batch_.groups_per_matrix > 1 && (first_group + lane + 1) % batch_.groups_per_matrix == 0;
    }
  }

  // Copies operand `k` into or out of its tile, a line at a time, which stays in L1 for all lanes.
  template <bool kIsLoad>
  void Move(std::size_t k) {
    const base::SmallBatch::Operand operand = batch_.operands[k];
    for (int line = 0; line < operand.lines; ++line) {
      auto* const tile = reinterpret_cast<Element*>(LineOf(k, line));
      Element* const row =
          static_cast<Element*>(data_[k]) + operand.start + line * operand.line_stride;
      for (int lane = 0; lane < lanes_; ++lane) {
        Element* const outside = row + offsets_[lane][k];
        const int length = k > 0 && is_last_group_[lane] ? batch_.last_num_rhs : operand.length;
        for (int i = 0; i < length; ++i) {
          if constexpr (kIsLoad) {
            tile[i * kLanes + lane] = outside[i * operand.stride];
          } else {
            outside[i * operand.stride] = tile[i * kLanes + lane];
          }
        }
      }
    }
  }

  const base::SmallBatch& batch_;
  const base::SmallBatch::Data& data_;
  int lanes_ = 0;
  std::array<core::Offsets, kLanes> offsets_;
  std::array<bool, kLanes> is_last_group_;
  Real first_[TilesOf<Group>::kSize];
  Real second_[TilesOf<Group>::kSize];
};

template <class Element>
std::optional<core::Fault> RunBatch(const base::SmallBatch& batch,
                                    const base::SmallBatch::Data& data) {
  constexpr int kLanes = SimdBatch<Element>::kLanes;
  const std::int64_t order = batch.order();
  const bool iterates =
      batch.job.algorithm == Algorithm::kEigh || batch.job.algorithm == Algorithm::kSvd;
  const std::int64_t step_cost = iterates ? linalg_tuning::kJacobiCost : linalg_tuning::kDirectCost;
  const std::int64_t cost =
      order * order * (linalg_tuning::kMoveCost * kVectorBytes + step_cost * order);

  std::mutex mutex;
  std::optional<core::Fault> first;
  std::int64_t first_index = 0;
  ParallelFor(math::CeilDiv(batch.groups.count(), kLanes), cost,
              [&](std::int64_t begin, std::int64_t end) {
                SimdBatch<Element> simd(batch, data);
                for (std::int64_t index = begin; index < end; ++index) {
                  const std::optional fault = simd.Process(index * kLanes);
                  if (!fault) continue;
                  const std::lock_guard lock(mutex);
                  if (first && first_index < index) continue;
                  first = fault;
                  first_index = index;
                }
              });
  return first;
}

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE::small
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu {

bool SmallMatrices::PrefersJacobi(std::size_t order, std::size_t count) {
  return order <= linalg_tuning::kMaxOrderAlwaysJacobi ||
         count >= order / linalg_tuning::kOrderPerMatrix;
}

void SmallMatrices::Run(const core::Context& context, const base::SmallBatch::Data& data) const {
  const auto run =
      base::VisitReal(batch_.dtype, []<class T>(T) { return TRIOPS_DISPATCH(small::RunBatch<T>); });
  if (const std::optional fault = run(batch_, data))
    core::Throw({fault->kind, context.op, fault->value, fault->limit});
}

}  // namespace infini::ops::inline triops_abi::cpu
#endif
