#include "cpu/create/iota.h"

#include <algorithm>
#include <bit>

#include "cpu/create/tuning.h"
#include "cpu/primitives/memory.h"
#include "cpu/runtime/isa.h"
#include "cpu/runtime/parallel.h"
#include "math/divider.h"

#define HWY_TARGET_INCLUDE "cpu/create/iota.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

// The compiler vectorises it for a stride of 1.
template <class T>
HWY_FLATTEN void WriteIota(T* out, std::int64_t stride, math::Progression values,
                           std::int64_t first, std::int64_t count) {
  using Word = math::WordOf<T>;
  for (std::int64_t i = 0; i < count; ++i)
    reinterpret_cast<Word*>(out)[i * stride] = std::bit_cast<Word>(values.At<T>(first + i));
}

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu {

void Iota(const core::Context& /*context*/, core::Operand out, std::int64_t count,
          std::int64_t stride, math::Progression values) {
  math::VisitFloatOrWord(out.dtype, [&]<class T>(T) {
    constexpr std::int64_t kSize = sizeof(T);
    constexpr std::int64_t kChunk = create_tuning::kIotaChunkBytes / kSize;
    const auto write = TRIOPS_DISPATCH(WriteIota<T>);
    const bool streams = stride == 1 && PaysToStream(count * kSize);
    ParallelFor(math::CeilDiv(count, kChunk), kChunk * kSize,
                [&](std::int64_t begin, std::int64_t end) {
                  alignas(kCacheLine) T staged[kChunk];
                  for (std::int64_t first = begin * kChunk; first < end * kChunk; first += kChunk) {
                    T* const to = static_cast<T*>(out.data) + first * stride;
                    const std::int64_t length = std::min(kChunk, count - first);
                    write(streams ? staged : to, stride, values, first, length);
                    if (streams) StreamBytes(to, staged, length * kSize);
                  }
                  if (streams) FinishStreaming();
                });
  });
}

}  // namespace infini::ops::inline triops_abi::cpu
#endif
