#pragma once

#include <cstddef>
#include <cstdint>

#include "infini/ops/data_type.h"
#include "math/order.h"
#include "ops/row_layout.h"

namespace infini::ops::inline triops_abi::base {

// A segmented sort or selection, in which each row is a segment. engine.h has its engines.
struct SortProblem {
  static constexpr std::size_t kInput = 0;
  static constexpr std::size_t kValues = 1;
  static constexpr std::size_t kIndices = 2;

  // The memory of one call. An output that is not wanted is null here, and has strides of zero.
  struct Data {
    const void* input;
    void* values;
    void* indices;
  };

  template <class Word>
  math::Order<Word> order() const {
    return {dtype, descending};
  }

  RowLayout rows;
  DataType dtype;
  DataType index_type;  // int64, or int32 where that holds every index.
  bool descending = false;
};

// The workspace that a sort or a `topk` may take on top of its share of the input's size: the 4 MiB
// that the API promises, less room for alignment.
inline constexpr std::int64_t kFixedSortWorkspace = (4 << 20) - 4096;
// For k up to 2048, a `topk`'s share is a quarter of the input.
inline constexpr std::int64_t kMaxBoundedTopk = 2048;
inline constexpr std::int64_t kTopkWorkspaceDivisor = 4;

// Whether a NaN ranks above all numbers (`kthvalue`), is the result of its row (`median`), or is
// left out (`nanmedian`).
enum class NanPolicy { kRankLast, kPropagate, kIgnore };

}  // namespace infini::ops::inline triops_abi::base
