#pragma once

// The binary operators of the scans. Integers are passed as unsigned types, so that they wrap.

namespace infini::ops::inline triops_abi::math {

struct Sum {
  static constexpr int kIdentity = 0;

  template <class T>
  constexpr T operator()(T x, T y) const {
    return x + y;
  }
};

struct Product {
  static constexpr int kIdentity = 1;

  template <class T>
  constexpr T operator()(T x, T y) const {
    return x * y;
  }
};

}  // namespace infini::ops::inline triops_abi::math
