#include "cpu/primitives/memory.h"

#include <algorithm>
#include <cstring>

#include "cpu/runtime/isa.h"
#include "cpu/runtime/parallel.h"

#define HWY_TARGET_INCLUDE "cpu/primitives/memory.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

void StreamLines(std::uint32_t* to, const char* from, std::int64_t size) {
#if HWY_TARGET == HWY_SCALAR
  std::memcpy(to, from, static_cast<std::size_t>(size));
#else
  const hn::CappedTag<std::uint32_t, kCacheLine / 4> d;
  const hn::Repartition<std::uint8_t, decltype(d)> bytes;
  for (std::int64_t i = 0; i < size; i += static_cast<std::int64_t>(hn::Lanes(bytes))) {
    hn::Stream(hn::BitCast(d, hn::LoadU(bytes, reinterpret_cast<const std::uint8_t*>(from + i))), d,
               to + i / 4);
  }
#endif
}

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu {

bool PaysToStream(std::int64_t output_bytes) {
  // Each core streams at a limited rate, so with few of them the cache wins for longer.
  return output_bytes >= 8 << 20 && ThreadCount() >= (output_bytes >= 16 << 20 ? 4 : 8);
}

void StreamBytes(void* to, const void* from, std::int64_t size) {
  char* const out = static_cast<char*>(to);
  const char* const in = static_cast<const char*>(from);
  const std::int64_t head = std::min(BytesToNextLine(to), size);
  const std::int64_t lines = (size - head) / kCacheLine * kCacheLine;
  if (head != 0) std::copy_n(in, head, out);
  TRIOPS_DISPATCH(StreamLines)(reinterpret_cast<std::uint32_t*>(out + head), in + head, lines);
  if (head + lines != size) std::copy(in + head + lines, in + size, out + head + lines);
}

void FinishStreaming() { hwy::FlushStream(); }

}  // namespace infini::ops::inline triops_abi::cpu
#endif
