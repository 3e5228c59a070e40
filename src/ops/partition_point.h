#pragma once

#include <cstdint>
#include <type_traits>

namespace infini::ops::inline triops_abi::base {

// Binary search, on the host or in a kernel: the first position from `begin` up to `end` at which
// `is_before` is false, or `end`. Unlike `std::partition_point`, it may be given data that is out
// of order.
template <class Index = std::int64_t, class Predicate>
constexpr Index PartitionPoint(std::type_identity_t<Index> begin, std::type_identity_t<Index> end,
                               const Predicate& is_before) {
  while (begin < end) {
    const Index middle = begin + ((end - begin) >> 1);
    if (is_before(middle)) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

}  // namespace infini::ops::inline triops_abi::base
