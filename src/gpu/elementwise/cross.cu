// Cross products, for any strides. A thread loads one pair of vectors and stores their product.
// Where the three components are adjacent in memory, the cache merges the accesses of neighbouring
// threads.

#include <array>

#include "gpu/elementwise/cross.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/offset_calculator.h"
#include "math/cross.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

template <class T, class W>
__global__ void __launch_bounds__(kThreads)
    CrossProducts(T* out, const T* a, const T* b, const OffsetCalculator<W, 3> offsets,
                  const typename W::Count count, const core::Offsets steps) {
  ForEachTile<1>(count, [&](typename W::Count position) {
    const auto at = offsets(position);
    const auto vector = [&](const T* data, std::size_t k) {
      const T* const first = data + at[k];
      return std::array<T, 3>{first[0], first[steps[k]], first[2 * steps[k]]};
    };
    const std::array<T, 3> product = math::CrossProduct<Halves>(vector(a, 1), vector(b, 2));
#pragma unroll
    for (int c = 0; c < 3; ++c) out[at[0] + c * steps[0]] = product[c];
  });
}

}  // namespace

void CrossProduct::Run(const core::Context& context, const core::Operands& operands) const {
  math::VisitFloatOrWord(operands[0].dtype, [&]<class T>(T) {
    VisitIndexWidth(Index32::Fits(layout_), [&]<class W>(W) {
      const auto data = [&](std::size_t k) { return static_cast<T*>(operands[k].data); };
      Launch(context, CrossProducts<T, W>, TileGrid(layout_.count(), 1), data(0), data(1), data(2),
             OffsetCalculator<W, 3>(layout_), static_cast<typename W::Count>(layout_.count()),
             steps_);
    });
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
