#include "gpu/engines.h"

#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"
#include "gpu/primitives/record.cuh"
#include "math/scalars.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr int kIotaUnroll = 8;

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

__global__ void ConvertFillValue(core::Operand value, DataType dtype, std::uint64_t* staged,
                                 FaultSink faults) {
  const Scalar number = math::ScalarFromBits(LoadBits(value), value.dtype);
  const bool overflows = math::Overflows(number, dtype);
  staged[0] = overflows ? math::PoisonBits(dtype) : math::ScalarToBits(number, dtype);
  staged[1] = overflows ? 0 : 1;
  if (overflows)
    Record(faults, core::Fault::Kind::kValueOverflows, number, static_cast<std::int64_t>(dtype));
}

}  // namespace

void Engines::Iota(const core::Context& context, core::Operand out, std::int64_t count,
                   std::int64_t stride, math::Progression values) {
  math::VisitFloatOrWord(out.dtype, [&]<class T>(T) {
    Launch(context, IotaKernel<T>, TileGrid(count, kIotaUnroll), static_cast<T*>(out.data), count,
           stride, values);
  });
}

void Engines::StageValue(const core::Context& context, core::Operand value, DataType dtype,
                         std::uint64_t* staged) {
  Launch(context, ConvertFillValue, {.blocks = 1, .threads = 1}, value, dtype, staged,
         SinkFor(context));
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
