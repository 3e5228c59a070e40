#pragma once

#include <cstdint>

#include "cpu/sort/key_kernels.h"

namespace infini::ops::inline triops_abi::cpu {

// Stratified sampling: one element of every `stride`, at a hashed position, so that neither a
// sorted nor a periodic row misleads it. A sample affects only the speed, never the result.
constexpr std::int64_t SamplePosition(std::int64_t stratum, std::int64_t stride) {
  std::uint64_t scrambled = static_cast<std::uint64_t>(stratum + 1) * 0x9e3779b97f4a7c15;
  scrambled = (scrambled ^ scrambled >> 29) * 0xbf58476d1ce4e5b9 >> 40;
  return stratum * stride +
         static_cast<std::int64_t>(scrambled * static_cast<std::uint64_t>(stride) >> 24);
}

// Fills `part` of a sample of `size` keys from `span`.
template <class Key>
void Sample(const RowView& row, Span span, std::int64_t size, Span part, Key* sample) {
  const std::int64_t stride = span.size() / size;
  for (std::int64_t i = part.begin; i < part.end; ++i)
    sample[i] = static_cast<Key>(span.begin + SamplePosition(i, stride));
  KeyKernels<Key>::Gather(row, sample + part.begin, part.size());
}

}  // namespace infini::ops::inline triops_abi::cpu
