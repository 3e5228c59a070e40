// Elementwise kernel for any strides, dtypes and functor, compiled once for each compute type and
// index width. It is chosen where no fast kernel applies. generic_tiling.h assigns elements to
// threads. The kernel converts each input into shared memory, applies the functor there, and
// converts the results as it stores them. The three phases are independent, so the numbers of
// dtypes and of functors add to the size of the code instead of multiplying it.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "gpu/elementwise/functor_switch.cuh"
#include "gpu/elementwise/generic_tiling.h"
#include "gpu/elementwise/map.h"
#include "gpu/primitives/launch.cuh"
#include "math/convert.h"
#include "ops/elementwise/functions.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

// Elements per thread, and blocks per multiprocessor. More elements amortize the branches on dtype
// and functor, but need registers and shared memory. Copies run as int32 and have little to
// amortize, so there a higher occupancy is faster.
template <class Value, class W>
constexpr int kGenericItems =
    sizeof(typename W::Count) == 8 ? 4
    : std::is_same_v<Value, float> ? kResidentBytes / 2 / sizeof(float) / kThreads
                                   : 8;
template <class Value, class W>
[[maybe_unused]] constexpr int kGenericMinBlocks =
    std::is_same_v<Value, std::int32_t> && std::is_same_v<W, Index32>
        ? 5
        : std::min(4, kResidentBlocks);

template <class Value>
struct GenericArgs {
  core::Operands operands;  // Immediates have the type `Value`.
  const std::uint64_t* write_enable;
  FunctorSwitch<Value, base::FunctorsOf<Value>> functors;
  DataType dtype;
  unsigned rounded;  // A bit for each operand whose values must be rounded to `dtype`.
  unsigned arity;
};

template <class Value, int kCount>
__device__ __forceinline__ void RoundTo(DataType dtype, Value (&values)[kCount]) {
  math::VisitType(dtype, [&]<class T>(T) {
    if constexpr (sizeof(T) < sizeof(Value) &&
                  fn::ComputeType(math::kDataTypeOf<T>) == math::kDataTypeOf<Value>) {
#pragma unroll
      for (Value& value : values)
        value = math::Convert<Value, Halves>(math::Convert<T, Halves>(value));
    }
  });
}

template <class Value, class Share, int kCount>
__device__ __forceinline__ void LoadValues(const core::Operand& operand, const Share& share,
                                           Value (&values)[kCount]) {
  if (operand.data == nullptr) {
#pragma unroll
    for (Value& value : values) value = math::FromBits<Value>(operand.bits);
    return;
  }
  math::VisitType(operand.dtype, [&]<class T>(T) {
    if constexpr (fn::Real<Value> || !IsFloatingPoint(math::kDataTypeOf<T>)) {
      using Word = math::WordOf<T>;
      Word words[kCount] = {};
#pragma unroll
      for (int u = 0; u < kCount; ++u) {
        if (u < share.count) words[u] = static_cast<const Word*>(operand.data)[share.offsets[u]];
      }
#pragma unroll
      for (int u = 0; u < kCount; ++u)
        values[u] = math::Convert<Value, Halves>(std::bit_cast<T>(words[u]));
    }
  });
}

template <class Value, class Share, int kCount>
__device__ __forceinline__ void StoreValues(const core::Operand& out, const Share& share,
                                            const Value (&values)[kCount]) {
  math::VisitType(out.dtype, [&]<class T>(T) {
#pragma unroll
    for (int u = 0; u < kCount; ++u) {
      const T result = math::Convert<T, Halves>(values[u]);
      if (u < share.count) static_cast<T*>(out.data)[share.offsets[u]] = result;
    }
  });
}

template <class Value, class W>
__global__ void __launch_bounds__(kThreads, (kGenericMinBlocks<Value, W>))
    ElementwiseGeneric(const TRIOPS_GRID_CONSTANT GenericArgs<Value> args,
                       const TRIOPS_GRID_CONSTANT GenericTiling<W> tiling,
                       const typename W::Count first_block) {
  constexpr int kItems = kGenericItems<Value, W>;
  constexpr int kSlots = SharedLayout<kItems>::kSlots;
  if (IsStopped(args.write_enable)) return;
  Value* const slots = static_cast<Value*>(DynamicSharedMemory());
  const typename W::Count block = first_block + blockIdx.x;
  Value values[kItems] = {};

  // Phase 1: load and convert each input into shared memory.
#pragma unroll 1
  for (unsigned k = 1; k <= args.arity; ++k) {
    const auto share = tiling.template ShareOf<kItems>(k, block, threadIdx.x);
    LoadValues(args.operands[k], share, values);
    if ((args.rounded >> k & 1) != 0) RoundTo(args.dtype, values);
#pragma unroll
    for (int u = 0; u < kItems; ++u)
      slots[static_cast<int>(k - 1) * kSlots + share.slot + u * share.slot_step] = values[u];
  }
  if (tiling.is_tiled()) __syncthreads();

  // Phase 2: apply the functor. The results replace the first input.
  const auto share = tiling.template ShareOf<kItems>(0, block, threadIdx.x);
  Value* const own = slots + share.slot;
  args.functors.Visit([&]<class Apply>(const Apply& apply) {
    Value* slot = own;
#pragma unroll 1
    for (int u = 0; u < share.count; ++u, slot += SharedLayout<kItems>::kSlotStep)
      *slot = apply(*slot, Apply::kArity > 1 ? slot[kSlots] : Value{},
                    Apply::kArity > 2 ? slot[2 * kSlots] : Value{});
  });
  // Phase 3: convert and store.
#pragma unroll
  for (int u = 0; u < kItems; ++u) values[u] = own[u * SharedLayout<kItems>::kSlotStep];
  if ((args.rounded & 1) != 0) RoundTo(args.dtype, values);
  StoreValues(args.operands[0], share, values);
}

template <class Value, class W>
void LaunchGeneric(const core::Context& context, const base::Formula& formula,
                   GenericTiling<W> tiling, lowering::WriteEnable enable) {
  constexpr int kItems = kGenericItems<Value, W>;
  const std::int64_t blocks = tiling.template PlanBlocks<kItems>();
  GenericArgs<Value> args{
      formula.operands, enable.flag, {context, formula},
      formula.dtype,    0,           static_cast<unsigned>(base::TraitsOf(formula.function).arity)};
  for (unsigned k = 0; k <= args.arity; ++k) {
    core::Operand& operand = args.operands[k];
    if (operand.data == nullptr) {
      operand.bits = math::VisitType(operand.dtype, [&]<class T>(T) {
        return math::ToBits(math::Convert<Value>(math::FromBits<T>(operand.bits)));
      });
    } else if (operand.dtype != formula.dtype && formula.dtype != math::kDataTypeOf<Value>) {
      args.rounded |= 1U << k;
    }
  }
  for (std::int64_t first = 0; first < blocks; first += kMaxBlocks) {
    const Grid grid{std::min(blocks - first, kMaxBlocks), kThreads,
                    args.arity * SharedLayout<kItems>::kSlots * sizeof(Value)};
    Launch(context, ElementwiseGeneric<Value, W>, grid, args, tiling,
           static_cast<typename W::Count>(first));
  }
}

}  // namespace

void Map::RunGeneric(const core::Context& context, const base::Formula& formula,
                     lowering::WriteEnable enable) const {
  fn::VisitComputeType(formula.dtype, [&]<class Value>(Value) {
    if (tiling32_) return LaunchGeneric<Value>(context, formula, *tiling32_, enable);
    LaunchGeneric<Value>(context, formula, GenericTiling<Index64>(layout_), enable);
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
