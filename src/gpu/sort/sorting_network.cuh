#pragma once

// Sorting networks in registers. A network is not stable by itself, so each item carries its index
// as the low part of its key: no two items are equal, and ties keep their input order.

#include <cstdint>
#include <type_traits>

#include "gpu/sort/rows.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

template <class Word>
struct KeyIndex {
  using Key = KeyOf<Word>;
  using Packed = std::conditional_t<sizeof(Key) == 8, __uint128_t, UInt64>;

  __device__ static KeyIndex Of(Key key, unsigned index) { return {key, index}; }
  __device__ static KeyIndex Select(bool first, KeyIndex a, KeyIndex b) {
    return {first ? a.key : b.key, first ? a.position : b.position};
  }
  __device__ unsigned index() const { return position; }
  __device__ Packed packed() const { return Packed{key} << 8 * sizeof(Key) | position; }
  __device__ KeyIndex ShuffledXor(unsigned mask) const {
    return {ShuffleXor(key, mask), ShuffleXor(position, mask)};
  }

  Key key;
  unsigned position;
};

// A key of up to 16 bits shares one register with its index, which must be below 2^16.
template <class Word>
  requires(sizeof(Word) <= 2)
struct KeyIndex<Word> {
  __device__ static KeyIndex Of(unsigned key, unsigned index) { return {key << 16 | index}; }
  __device__ static KeyIndex Select(bool first, KeyIndex a, KeyIndex b) {
    return {first ? a.bits : b.bits};
  }
  __device__ unsigned index() const { return bits & 0xffff; }
  __device__ unsigned packed() const { return bits; }
  __device__ KeyIndex ShuffledXor(unsigned mask) const { return {ShuffleXor(bits, mask)}; }

  unsigned bits;
};

// The eight items that one thread holds.
template <class Word>
struct ThreadItems {
  static constexpr int kSize = 8;

  // An item that sorts after every element.
  __device__ static KeyIndex<Word> Padding() { return KeyIndex<Word>::Of(kMaxKey<Word>, 0xffff); }

  __device__ __forceinline__ void CompareSwap(int low, int high) {
    const KeyIndex<Word> a = entries[low];
    const KeyIndex<Word> b = entries[high];
    const bool swaps = b.packed() < a.packed();
    entries[low] = KeyIndex<Word>::Select(swaps, b, a);
    entries[high] = KeyIndex<Word>::Select(swaps, a, b);
  }

  // Batcher's odd-even merge sort: 19 comparisons.
  __device__ __forceinline__ void Sort() {
    constexpr char kPairs[] =
        "01234567"
        "02134657"
        "1256"
        "04152637"
        "2435"
        "123456";
#pragma unroll
    for (int i = 0; i < 2 * 19; i += 2) CompareSwap(kPairs[i] - '0', kPairs[i + 1] - '0');
  }

  // The bitonic merge: sorts items that rise and then fall, or the reverse.
  __device__ __forceinline__ void SortBitonic() {
#pragma unroll
    for (int distance = kSize / 2; distance > 0; distance /= 2) {
#pragma unroll
      for (int i = 0; i < kSize; ++i) {
        if ((i & distance) == 0) CompareSwap(i, i + distance);
      }
    }
  }

  // One half of a compare-and-swap between threads: keeps the smaller or the greater of each pair.
  __device__ __forceinline__ void KeepMinOrMax(bool greater, const ThreadItems& other) {
#pragma unroll
    for (int i = 0; i < kSize; ++i)
      entries[i] =
          KeyIndex<Word>::Select((other.entries[i].packed() < entries[i].packed()) != greater,
                                 other.entries[i], entries[i]);
  }

  __device__ __forceinline__ ThreadItems Reversed() const {
    ThreadItems reversed;
#pragma unroll
    for (int i = 0; i < kSize; ++i) reversed.entries[i] = entries[kSize - 1 - i];
    return reversed;
  }

  // The items of the lane whose id is this lane's xor `mask`.
  __device__ __forceinline__ ThreadItems ShuffledXor(unsigned mask) const {
    ThreadItems other;
#pragma unroll
    for (int i = 0; i < kSize; ++i) other.entries[i] = entries[i].ShuffledXor(mask);
    return other;
  }

  KeyIndex<Word> entries[kSize];
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
