#include "gpu/create/iota.h"

#include "gpu/primitives/launch.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr int kIotaUnroll = 8;

// Writes an arithmetic progression. Each thread computes its elements from their positions.
template <class T>
__global__ void IotaKernel(T* out, std::uint64_t count, std::int64_t stride,
                           math::Progression values) {
  ForEachTile<kIotaUnroll>(count, [&](std::uint64_t first) {
    for (int u = 0; u < kIotaUnroll; ++u) {
      const auto i = static_cast<std::int64_t>(first + u * kThreads);
      if (first + u * kThreads < count) out[i * stride] = values.At<T, Halves>(i);
    }
  });
}

}  // namespace

void Iota(const core::Context& context, core::Operand out, std::int64_t count, std::int64_t stride,
          math::Progression values) {
  math::VisitFloatOrWord(out.dtype, [&]<class T>(T) {
    Launch(context, IotaKernel<T>, TileGrid(count, kIotaUnroll), static_cast<T*>(out.data), count,
           stride, values);
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
