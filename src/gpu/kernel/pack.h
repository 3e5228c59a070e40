#pragma once

// Wide loads and stores. A warp keeps running after a load until it uses the value, so a thread
// starts all its loads before it looks at any of them.

#include <cstddef>
#include <cstdint>

#include "core/operand.h"
#include "gpu/tuning.h"
#include "math/convert.h"
#include "vendor_kernel.h"

namespace infini::ops::TRIOPS_VENDOR {

// `kSize` elements in 32-bit words, which is how registers hold them.
template <class T, int kSize>
struct alignas(kSize * sizeof(T) < kPackBytes ? kSize * sizeof(T) : kPackBytes) Pack {
  static constexpr int kWords = kSize * sizeof(T) / 4;

  __device__ T operator[](int i) const {
    if constexpr (sizeof(T) == 8) {
      return math::FromBits<T>(words[2 * i] | std::uint64_t{words[2 * i + 1]} << 32);
    } else {
      return math::FromBits<T>(words[i * sizeof(T) / 4] >> (i * sizeof(T) % 4 * 8));
    }
  }

  // The pack of `element(0)`, `element(1)`, ...
  template <class Element>
  __device__ static Pack From(const Element& element) {
    Pack pack{};
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      const std::uint64_t bits = math::ToBits<T>(element(i));
      pack.words[i * sizeof(T) / 4] |= static_cast<std::uint32_t>(bits) << (i * sizeof(T) % 4 * 8);
      if constexpr (sizeof(T) == 8) pack.words[2 * i + 1] = static_cast<std::uint32_t>(bits >> 32);
    }
    return pack;
  }

  __device__ void Store(void* to) const { *static_cast<Pack*>(to) = *this; }

  std::uint32_t words[kWords];
};

// How many elements a misaligned `PackLoad` may read before and after its pack.
template <class T>
inline constexpr int kPackMargin = sizeof(T) < 4 ? 4 / sizeof(T) - 1 : 0;

// A pack on its way from memory.
template <class T, int kSize>
class PackLoad {
 public:
  using Result = Pack<T, kSize>;

  // From any address that is aligned to `T`. Off the alignment of a pack, it loads the words that
  // hold the pack: see `kPackMargin`.
  __device__ void Start(const T* from) {
    const auto address = reinterpret_cast<std::uintptr_t>(from);
    if (address % alignof(Result) == 0) {
      pack_ = *reinterpret_cast<const Result*>(from);
      return;
    }
    if constexpr (sizeof(T) < 4) skipped_ = address % 4;
    const auto* words =
        reinterpret_cast<const std::uint32_t*>(reinterpret_cast<const char*>(from) - skipped_);
#pragma unroll
    for (int w = 0; w < Result::kWords; ++w) pack_.words[w] = words[w];
    if (skipped_ != 0) beyond_ = words[Result::kWords];
  }

  __device__ Result Finish() const {
    if (skipped_ == 0) return pack_;
    Result pack;
#pragma unroll
    for (int w = 0; w < Result::kWords; ++w) {
      const std::uint64_t next = w + 1 < Result::kWords ? pack_.words[w + 1] : beyond_;
      pack.words[w] = static_cast<std::uint32_t>((next << 32 | pack_.words[w]) >> (8 * skipped_));
    }
    return pack;
  }

  // For one value that fills the pack.
  __device__ void StartRepeated(T value) {
    const std::uint64_t bits = math::ToBits(value);
    pack_.words[0] = static_cast<std::uint32_t>(bits);
    if constexpr (sizeof(T) == 8) pack_.words[1] = static_cast<std::uint32_t>(bits >> 32);
  }

  __device__ Result FinishRepeated() const {
    Result pack;
    constexpr std::uint32_t kRepeat = sizeof(T) == 1 ? 0x01010101 : sizeof(T) == 2 ? 0x00010001 : 1;
#pragma unroll
    for (int w = 0; w < Result::kWords; ++w)
      pack.words[w] = pack_.words[sizeof(T) == 8 ? w % 2 : 0] * kRepeat;
    return pack;
  }

 private:
  Result pack_{};
  std::uint32_t beyond_ = 0;
  unsigned skipped_ = 0;
};

// One element of an operand that has the type `T`.
template <class T>
__device__ T LoadElement(const core::Operand& operand, std::int64_t offset) {
  return operand.data != nullptr ? static_cast<const T*>(operand.data)[offset]
                                 : math::FromBits<T>(operand.bits);
}

// The only element of an operand of any dtype.
__device__ inline std::uint64_t LoadBits(const core::Operand& operand) {
  return math::VisitWord(ElementSize(operand.dtype), [&](auto word) -> std::uint64_t {
    return LoadElement<decltype(word)>(operand, 0);
  });
}

}  // namespace infini::ops::TRIOPS_VENDOR
