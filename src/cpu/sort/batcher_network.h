#pragma once

#include <cstdint>
#include <vector>

namespace infini::ops::inline triops_abi::cpu {

// Leaves the smaller of two positions' contents in `low`, and the larger in `high`.
struct Comparator {
  std::uint16_t low;
  std::uint16_t high;
};

// A network that brings the smallest `count` of `length` elements to the front, in order.
std::vector<Comparator> SortingNetwork(int length, int count);

}  // namespace infini::ops::inline triops_abi::cpu
