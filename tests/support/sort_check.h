#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <vector>

#include "support/array.h"
#include "support/draw.h"

#include "support/library.h"

namespace infini::ops::testing {

// Checks sorting and selection along one dimension of one input. Each check runs its operator with
// `RunPlanned`, and compares every byte with what follows from a stable sort of each row,
// which all checks share:
//
//   SortCheck check(input, -1);
//   EXPECT_TRUE(check.Topk(50, true));
class SortCheck {
 public:
  using Result = ::testing::AssertionResult;

  // The outputs are contiguous, unless `layouts` draws theirs. `input` must outlive this.
  SortCheck(const Array& input, std::int64_t dim, DataType index_type = DataType::kInt64,
            Draw* layouts = nullptr);

  std::size_t length() const { return length_; }

  Result Sort(bool descending);
  Result Argsort(bool descending);
  Result SortKeyValue(const Array& values, bool descending);
  // Overwrites `keys`, which is the input, and `values`. No check may follow.
  Result SortInPlace(Array& keys, Array& values, bool descending);
  Result Topk(std::size_t k, bool largest);
  Result Kthvalue(std::size_t k, bool keepdim = false);
  Result Median(bool keepdim = false);
  Result MedianOfAll();
  Result Mode(bool keepdim = false);

 private:
  using Order = std::vector<std::size_t>;
  // The index that belongs at a position of an output row.
  using Pick = std::function<std::size_t(std::size_t row, std::size_t position)>;

  const Order& OrderOf(std::size_t row, bool descending);
  Pick InOrder(bool descending);
  std::size_t FirstEqual(std::size_t row, Real value) const;

  Array Output(DataType dtype, std::size_t length, bool keepdim = true) const;
  Result HoldsElements(Array& out, const Array& source, const Pick& pick) const;
  Result HoldBoth(Array& values, Array& indices, const Pick& pick) const;
  Result Holds(Array& out, const Pick& bits) const;

  const Array& input_;
  std::int64_t dim_;
  DataType index_type_;
  Draw* layouts_;
  std::size_t axis_ = 0;
  std::size_t length_ = 1;
  std::size_t inner_ = 1;  // The number of elements in the dimensions after `axis_`.
  std::vector<std::vector<Real>> rows_;
  std::array<std::vector<Order>, 2> orders_;
};

inline constexpr std::array kOneOfEachWidth{DataType::kUInt8, DataType::kBFloat16,
                                            DataType::kFloat32, DataType::kInt64};

// A few rows or columns of about one of `lengths`, of any dtype, pattern and layout.
struct DrawnRows {
  DrawnRows(Draw& draw, std::initializer_list<std::size_t> lengths)
      : length(draw.Of(lengths) + draw.Below(3) - 1),
        dim(draw.OneIn(3) ? 0 : 1),
        input(draw.Keys(draw.Type(),
                        ShapeOf(1 + draw.Below(std::clamp<std::size_t>(12000 / length, 2, 20))),
                        true)),
        check(input, dim, draw.Of({DataType::kInt32, DataType::kInt64}), &draw) {}

  Shape ShapeOf(std::size_t rows) const {
    return dim == 0 ? Shape{length, rows} : Shape{rows, length};
  }

  std::size_t length;
  std::int64_t dim;
  Array input;
  SortCheck check;
};

}  // namespace infini::ops::testing
