#pragma once

#include "base/median.h"

namespace infini::ops::inline triops_abi {

class Nanmedian;

template <>
struct Schema<Nanmedian> : detail::MedianSchema {
  static constexpr const char* kName = "nanmedian";
  static constexpr const char* kDoc =
      "As `median`, of the elements that are not NaN. It is the first NaN only if all are.";
};

// As `Median`, but it leaves out the NaNs, unless there is nothing else.
class Nanmedian : public MedianOf<Nanmedian> {
 public:
  using MedianOf::MedianOf;
};

}  // namespace infini::ops::inline triops_abi
