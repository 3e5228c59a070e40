// Builds Batcher's sorting networks, for the next power of two. Positions past the length count as
// infinite, so comparators that touch them change nothing and are left out.

#include "cpu/sort/batcher_network.h"

#include <bit>
#include <utility>

namespace infini::ops::inline triops_abi::cpu {
namespace {

class Builder {
 public:
  explicit Builder(int length) : length_(length) {}

  // The odd-even merge sort. Going depth first keeps most of it within the cache.
  void Sort(int first, int size) {
    if (size == 1 || first >= length_) return;
    const int half = size / 2;
    Sort(first, half);
    Sort(first + half, half);
    if (first + half >= length_) return;
    for (int i = first; i < first + half; ++i) Add(i, i + half);
    for (int gap = half / 2; gap > 0; gap /= 2) {
      for (int i = gap; i + gap < size; ++i) {
        if ((i & gap) != 0) Add(first + i, first + i + gap);
      }
    }
  }

  // Leaves the smaller half of the sorted blocks at 0 and at `second` in the first one, in order.
  // Comparing one with the other's mirror image gives a bitonic sequence, which is then merged.
  void KeepSmaller(int second, int size) {
    for (int i = 0; i < size; ++i) Add(size - 1 - i, second + i);
    for (int gap = size / 2; gap > 0; gap /= 2) {
      for (int i = 0; i < size; ++i) {
        if ((i & gap) == 0) Add(i, i + gap);
      }
    }
  }

  std::vector<Comparator> Take() { return std::move(comparators_); }

 private:
  void Add(int low, int high) {
    if (high < length_)
      comparators_.push_back({static_cast<std::uint16_t>(low), static_cast<std::uint16_t>(high)});
  }

  int length_;
  std::vector<Comparator> comparators_;
};

int PowerOfTwo(int least) { return static_cast<int>(std::bit_ceil(static_cast<unsigned>(least))); }

}  // namespace

std::vector<Comparator> SortingNetwork(int length, int count) {
  const int size = PowerOfTwo(2 * PowerOfTwo(count) > length ? length : count);
  Builder builder(length);
  builder.Sort(0, size);
  for (int first = size; first < length; first += size) {
    builder.Sort(first, size);
    builder.KeepSmaller(first, size);
  }
  return builder.Take();
}

}  // namespace infini::ops::inline triops_abi::cpu
