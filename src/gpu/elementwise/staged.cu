// Maps operands of any strides and dtypes with any functor, in one kernel for each compute type.
// The inputs are converted into shared memory one after another, the functor runs there, and the
// results are converted on their way out. Each of those steps is compiled once, so dtypes, functors
// and arities add to the kernel's size and do not multiply it.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gpu/elementwise/choice.cuh"
#include "gpu/elementwise/map.h"
#include "gpu/elementwise/walk.h"
#include "gpu/primitives/launch.cuh"
#include "math/convert.h"
#include "ops/elementwise/functions.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

// The elements of a thread. Many share out the cost of its branches, but need registers and shared
// memory. Moves go as int32 and have little to share out, so there more blocks do better.
template <class Value, class W>
constexpr int kEachOf =
    sizeof(typename W::Count) == 8 ? 4
    : std::is_same_v<Value, float> ? kResidentBytes / 2 / sizeof(float) / kThreads
                                   : 8;
template <class Value, class W>
[[maybe_unused]] constexpr int kBlocksOf =
    std::is_same_v<Value, std::int32_t> && std::is_same_v<W, Index32>
        ? 5
        : std::min(4, kResidentBlocks);

template <class Value>
struct StagedCall {
  core::Operands operands;  // Immediates have the type `Value`.
  const std::uint64_t* proceed;
  Choice<Value, base::FunctorsOf<Value>> choice;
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
__global__ void __launch_bounds__(kThreads, (kBlocksOf<Value, W>))
    MapStaged(const TRIOPS_GRID_CONSTANT StagedCall<Value> call,
              const TRIOPS_GRID_CONSTANT Walk<W> walk, const typename W::Count first_block) {
  constexpr int kEach = kEachOf<Value, W>;
  constexpr int kSlots = Stage<kEach>::kSlots;
  if (IsStopped(call.proceed)) return;
  Value* const slots = static_cast<Value*>(DynamicSharedMemory());
  const typename W::Count block = first_block + blockIdx.x;
  Value values[kEach] = {};

#pragma unroll 1
  for (unsigned k = 1; k <= call.arity; ++k) {
    const auto share = walk.template ShareOf<kEach>(k, block, threadIdx.x);
    LoadValues(call.operands[k], share, values);
    if ((call.rounded >> k & 1) != 0) RoundTo(call.dtype, values);
#pragma unroll
    for (int u = 0; u < kEach; ++u)
      slots[static_cast<int>(k - 1) * kSlots + share.slot + u * share.slot_step] = values[u];
  }
  if (walk.is_tiled()) __syncthreads();

  const auto share = walk.template ShareOf<kEach>(0, block, threadIdx.x);
  Value* const own = slots + share.slot;
  call.choice.Visit([&]<class Apply>(const Apply& apply) {
    Value* slot = own;
#pragma unroll 1
    for (int u = 0; u < share.count; ++u, slot += Stage<kEach>::kSlotStep)
      *slot = apply(*slot, Apply::kArity > 1 ? slot[kSlots] : Value{},
                    Apply::kArity > 2 ? slot[2 * kSlots] : Value{});
  });
#pragma unroll
  for (int u = 0; u < kEach; ++u) values[u] = own[u * Stage<kEach>::kSlotStep];
  if ((call.rounded & 1) != 0) RoundTo(call.dtype, values);
  StoreValues(call.operands[0], share, values);
}

template <class Value, class W>
void LaunchStaged(const core::Context& context, const base::Formula& formula, Walk<W> walk) {
  constexpr int kEach = kEachOf<Value, W>;
  const std::int64_t blocks = walk.template Cut<kEach>();
  StagedCall<Value> call{formula.operands,
                         context.proceed,
                         {context, formula},
                         formula.dtype,
                         0,
                         static_cast<unsigned>(base::TraitsOf(formula.function).arity)};
  for (unsigned k = 0; k <= call.arity; ++k) {
    core::Operand& operand = call.operands[k];
    if (operand.data == nullptr) {
      operand.bits = math::VisitType(operand.dtype, [&]<class T>(T) {
        return math::ToBits(math::Convert<Value>(math::FromBits<T>(operand.bits)));
      });
    } else if (operand.dtype != formula.dtype && formula.dtype != math::kDataTypeOf<Value>) {
      call.rounded |= 1U << k;
    }
  }
  for (std::int64_t first = 0; first < blocks; first += kMaxBlocks) {
    const Grid grid{std::min(blocks - first, kMaxBlocks), kThreads,
                    call.arity * Stage<kEach>::kSlots * sizeof(Value)};
    Launch(context, MapStaged<Value, W>, grid, call, walk, static_cast<typename W::Count>(first));
  }
}

}  // namespace

void Map::RunStaged(const core::Context& context, const base::Formula& formula) const {
  fn::VisitComputeType(formula.dtype, [&]<class Value>(Value) {
    if (narrow_) return LaunchStaged<Value>(context, formula, *narrow_);
    LaunchStaged<Value>(context, formula, Walk<Index64>(layout_));
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
