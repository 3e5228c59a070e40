// Maps operands of any strides and dtypes with any functor, in one kernel for each compute type.
// The inputs are converted into shared memory one after another, the functor runs there, and the
// results are converted on their way out. Each of those steps is compiled once, so dtypes, functors
// and arities add to the kernel's size and do not multiply it.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/functions.h"
#include "gpu/kernel/launch.h"
#include "gpu/map/choice.h"
#include "gpu/map/map.h"
#include "gpu/map/walk.h"
#include "math/convert.h"

namespace infini::ops::TRIOPS_VENDOR {
namespace {

template <class Value>
struct StagedCall {
  core::Operands operands;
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
  std::uint64_t bits[kCount];
#pragma unroll
  for (std::uint64_t& word : bits) word = operand.bits;
  const int count = operand.data != nullptr ? share.count : 0;
  math::VisitWord(ElementSize(operand.dtype), [&]<class Word>(Word) {
#pragma unroll
    for (int u = 0; u < kCount; ++u) {
      if (u < count) bits[u] = static_cast<const Word*>(operand.data)[share.offsets[u]];
    }
  });
  math::VisitType(operand.dtype, [&]<class T>(T) {
    if constexpr (fn::Real<Value> || !IsFloatingPoint(math::kDataTypeOf<T>)) {
#pragma unroll
      for (int u = 0; u < kCount; ++u)
        values[u] = math::Convert<Value, Halves>(math::FromBits<T>(bits[u]));
    }
  });
}

template <class Value, class Share, int kCount>
__device__ __forceinline__ void StoreValues(const core::Operand& out, const Share& share,
                                            const Value (&values)[kCount]) {
  math::VisitType(out.dtype, [&]<class T>(T) {
#pragma unroll
    for (int u = 0; u < kCount; ++u) {
      if (u < share.count)
        static_cast<T*>(out.data)[share.offsets[u]] = math::Convert<T, Halves>(values[u]);
    }
  });
}

template <class Value, class W>
__global__ void __launch_bounds__(kThreads)
    MapStaged(const TRIOPS_GRID_CONSTANT StagedCall<Value> call,
              const TRIOPS_GRID_CONSTANT Walk<W> walk, const typename W::Count first_block) {
  constexpr int kEach = Walk<W>::kEach;
  constexpr int kSlots = Walk<W>::kSlots;
  if (IsStopped(call.proceed)) return;
  Value* const slots = static_cast<Value*>(DynamicSharedMemory());
  const typename W::Count block = first_block + blockIdx.x;
  const int thread = static_cast<int>(threadIdx.x);
  Value values[kEach] = {};

#pragma unroll 1
  for (unsigned k = 1; k <= call.arity; ++k) {
    const auto share = walk.ShareOf(k, block, thread);
    LoadValues(call.operands[k], share, values);
    if ((call.rounded >> k & 1) != 0) RoundTo(call.dtype, values);
#pragma unroll
    for (int u = 0; u < kEach; ++u)
      slots[static_cast<int>(k - 1) * kSlots + share.slot + u * share.slot_step] = values[u];
  }
  if (walk.is_tiled()) __syncthreads();

  const auto share = walk.ShareOf(0, block, thread);
  Value* const own = slots + share.slot;
  call.choice.Visit([&]<class Apply>(const Apply& apply) {
    Value* slot = own;
#pragma unroll 1
    for (int u = 0; u < share.count; ++u, slot += Walk<W>::kSlotStep)
      *slot = apply(*slot, Apply::kArity > 1 ? slot[kSlots] : Value{},
                    Apply::kArity > 2 ? slot[2 * kSlots] : Value{});
  });
#pragma unroll
  for (int u = 0; u < kEach; ++u) values[u] = own[u * Walk<W>::kSlotStep];
  if ((call.rounded & 1) != 0) RoundTo(call.dtype, values);
  StoreValues(call.operands[0], share, values);
}

template <class Value, class W>
void LaunchStaged(const core::Context& context, const base::Formula& formula, const Walk<W>& walk) {
  StagedCall<Value> call{formula.operands,
                         context.proceed,
                         {context, formula},
                         formula.dtype,
                         0,
                         static_cast<unsigned>(base::TraitsOf(formula.function).arity)};
  for (unsigned k = 0; k <= call.arity; ++k) {
    const core::Operand& operand = formula.operands[k];
    if (operand.data != nullptr && operand.dtype != formula.dtype &&
        formula.dtype != math::kDataTypeOf<Value>)
      call.rounded |= 1U << k;
  }
  for (std::int64_t first = 0; first < walk.blocks(); first += kMostBlocks) {
    const Grid grid{std::min(walk.blocks() - first, kMostBlocks), kThreads,
                    call.arity * Walk<W>::kSlots * sizeof(Value)};
    Launch(context, MapStaged<Value, W>, grid, call, walk, static_cast<typename W::Count>(first));
  }
}

}  // namespace

void Map::RunStaged(const core::Context& context, const base::Formula& formula) const {
  fn::VisitComputeType(formula.dtype, [&]<class Value>(Value) {
    if (narrow_) return LaunchStaged<Value>(context, formula, *narrow_);
    LaunchStaged<Value>(context, formula, Walk<Wide>(layout_));
  });
}

}  // namespace infini::ops::TRIOPS_VENDOR
