// The gate of a SwiGLU layer, silu(gate) * up, for a matrix whose rows are aligned to packs. A
// block takes a piece of one row, and each thread loads one pack of both inputs and stores one.
// Every layer of a language model calls it at each step, so it has its own kernel, whose short code
// starts sooner and needs fewer registers than that of the expensive functors. Both give the same
// bits.

#include <cstdint>
#include <cstdlib>

#include "gpu/elementwise/map.h"
#include "gpu/elementwise/tuning.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"
#include "math/activations.h"
#include "vendor_math.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

template <class T>
using WholePack = Pack<T, kPackBytes / sizeof(T)>;

template <class T>
struct GatedRows {
  T* out;
  const T *gate, *up;
  std::int64_t out_pitch, in_pitch;
  math::Divider<std::uint32_t> packs_per_row;
  std::uint32_t packs;
};

template <class T>
__global__ void __launch_bounds__(kThreads) SiluGate(const GatedRows<T> rows, unsigned trigger) {
  GridDependencySync(trigger);
  const std::uint32_t pack = blockIdx.x * blockDim.x + threadIdx.x;
  if (pack >= rows.packs) return;
  const auto [row, column] = rows.packs_per_row.Divide(pack);
  const auto gate = reinterpret_cast<const WholePack<T>*>(rows.gate + row * rows.in_pitch)[column];
  const auto up = reinterpret_cast<const WholePack<T>*>(rows.up + row * rows.in_pitch)[column];
  WholePack<T>::From([&](int i) {
    return math::Convert<T, Halves>(math::fn::Library<OwnMath>{}(
        math::fn::SiluAndMul{}, math::Widen<Halves>(gate[i]), math::Widen<Halves>(up[i])));
  }).Store(rows.out + row * rows.out_pitch + std::int64_t{column} * (kPackBytes / sizeof(T)));
}

template <class T>
bool LaunchGated(const core::Context& context, const core::Layout& layout,
                 const core::Operands& operands) {
  constexpr std::int64_t kSize = kPackBytes / sizeof(T);
  const core::Axis& columns = layout.inner();
  const core::Offsets pitches = layout.rank() > 1 ? layout.axes()[1].strides : core::Offsets{};
  if (layout.rank() > 2 || columns.size % kSize != 0 || pitches[1] != pitches[2] ||
      !core::Fits32Bits(layout.count() / kSize))
    return false;
  for (std::size_t k = 0; k < 3; ++k) {
    if (operands[k].dtype != math::kDataTypeOf<T> || columns.strides[k] != 1 ||
        pitches[k] % kSize != 0 ||
        reinterpret_cast<std::uintptr_t>(operands[k].data) % kPackBytes != 0)
      return false;
  }
  const GatedRows<T> rows{static_cast<T*>(operands[0].data),
                          static_cast<const T*>(operands[1].data),
                          static_cast<const T*>(operands[2].data),
                          pitches[0],
                          pitches[1],
                          math::Divider<std::uint32_t>(columns.size / kSize),
                          static_cast<std::uint32_t>(layout.count() / kSize)};
  const unsigned threads = kThreads;
  Launch(context, SiluGate<T>, WithPdl({math::CeilDiv(rows.packs, threads), threads}), rows,
         map_tuning::kPdlTriggerBlocks);
  return true;
}

}  // namespace

bool Map::TryGated(const core::Context& context, const base::Formula& formula) const {
  return LaunchGated<math::BFloat16>(context, layout_, formula.operands) ||
         LaunchGated<math::Float16>(context, layout_, formula.operands) ||
         LaunchGated<float>(context, layout_, formula.operands);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
