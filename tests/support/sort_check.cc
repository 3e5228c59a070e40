#include "support/sort_check.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "support/fixture.h"

#include "base/argsort.h"
#include "base/kthvalue.h"
#include "base/median.h"
#include "base/mode.h"
#include "base/sort.h"
#include "base/sort_key_value.h"
#include "base/topk.h"

namespace infini::ops::testing {
namespace {

bool IsBelow(Real a, Real b) { return a < b || (std::isnan(b) && !std::isnan(a)); }
bool Ties(Real a, Real b) { return !IsBelow(a, b) && !IsBelow(b, a); }
bool IsNan(Real value) { return std::isnan(value); }

std::int64_t Signed(std::size_t size) { return static_cast<std::int64_t>(size); }

}  // namespace

SortCheck::SortCheck(const Array& input, std::int64_t dim, DataType index_type, Draw* layouts)
    : input_(input), dim_(dim), index_type_(index_type), layouts_(layouts) {
  Shape others = input.shape();
  if (!others.empty()) {
    axis_ = static_cast<std::size_t>(dim < 0 ? dim + Signed(others.size()) : dim);
    length_ = std::exchange(others[axis_], 1);
    inner_ = Count({others.begin() + Signed(axis_), others.end()});
  }
  rows_.resize(Count(others));
  const std::vector<std::uint64_t> elements = input.Flat();
  for (std::size_t i = 0; i < elements.size(); ++i)
    rows_[i / inner_ / length_ * inner_ + i % inner_].push_back(Decode(elements[i], input.dtype()));
  for (std::vector<Order>& orders : orders_) orders.resize(rows_.size());
}

const SortCheck::Order& SortCheck::OrderOf(std::size_t row, bool descending) {
  Order& order = orders_[descending ? 1 : 0][row];
  if (!order.empty()) return order;
  order.resize(length_);
  std::iota(order.begin(), order.end(), 0);
  const std::vector<Real>& values = rows_[row];
  std::ranges::sort(order, [&](std::size_t a, std::size_t b) {
    if (IsBelow(values[a], values[b])) return !descending;
    return IsBelow(values[b], values[a]) ? descending : a < b;
  });
  return order;
}

SortCheck::Pick SortCheck::InOrder(bool descending) {
  return [this, descending](std::size_t row, std::size_t position) {
    return OrderOf(row, descending)[position];
  };
}

std::size_t SortCheck::FirstEqual(std::size_t row, Real value) const {
  std::size_t index = 0;
  while (!Ties(rows_[row][index], value)) ++index;
  return index;
}

Array SortCheck::Output(DataType dtype, std::size_t length, bool keepdim) const {
  Shape shape = input_.shape();
  if (!shape.empty()) {
    shape[axis_] = length;
    if (!keepdim) shape.erase(shape.begin() + Signed(axis_));
  }
  return layouts_ != nullptr ? layouts_->Output(dtype, shape)
                             : Array(input_.device(), dtype, shape);
}

SortCheck::Result SortCheck::Holds(Array& out, const Pick& bits) const {
  const std::size_t length = rows_.empty() ? 0 : Count(out.shape()) / rows_.size();
  std::size_t i = 0;
  ForEachPlace(out.shape(), [&](const Place& place) {
    out.Set(place, bits(i / inner_ / length * inner_ + i % inner_, i / inner_ % length));
    ++i;
  });
  return out.Matches();
}

SortCheck::Result SortCheck::HoldsElements(Array& out, const Array& source,
                                           const Pick& pick) const {
  const std::vector<std::uint64_t> elements = source.Flat();
  return Holds(out, [&](std::size_t row, std::size_t position) {
    return elements[(row / inner_ * length_ + pick(row, position)) * inner_ + row % inner_];
  });
}

SortCheck::Result SortCheck::HoldBoth(Array& values, Array& indices, const Pick& pick) const {
  if (Result result = Holds(indices, pick); !result) return result << ", in the indices";
  if (Result result = HoldsElements(values, input_, pick); !result) return result;
  return input_.Matches();
}

SortCheck::Result SortCheck::Sort(bool descending) {
  Array values = Output(input_.dtype(), length_);
  Array indices = Output(index_type_, length_);
  RunPlanned<ops::Sort>(input_.device(), input_, dim_, descending, values, indices);
  return HoldBoth(values, indices, InOrder(descending));
}

SortCheck::Result SortCheck::Argsort(bool descending) {
  Array out = Output(index_type_, length_);
  RunPlanned<ops::Argsort>(input_.device(), input_, dim_, descending, out);
  return Holds(out, InOrder(descending));
}

SortCheck::Result SortCheck::SortKeyValue(const Array& values, bool descending) {
  Array out_keys = Output(input_.dtype(), length_);
  Array out_values = Output(values.dtype(), length_);
  RunPlanned<ops::SortKeyValue>(input_.device(), input_, values, dim_, descending, out_keys,
                                out_values);
  if (Result result = HoldsElements(out_keys, input_, InOrder(descending)); !result) return result;
  return HoldsElements(out_values, values, InOrder(descending));
}

SortCheck::Result SortCheck::SortInPlace(Array& keys, Array& values, bool descending) {
  RunPlanned<ops::SortKeyValue>(keys.device(), keys, values, dim_, descending, keys, values);
  if (Result result = HoldsElements(keys, keys, InOrder(descending)); !result) return result;
  return HoldsElements(values, values, InOrder(descending));
}

SortCheck::Result SortCheck::Topk(std::size_t k, bool largest) {
  Array values = Output(input_.dtype(), k);
  Array indices = Output(index_type_, k);
  RunPlanned<ops::Topk>(input_.device(), input_, Signed(k), dim_, largest, values, indices);
  return HoldBoth(values, indices, InOrder(largest)) << " (k is " << k << ")";
}

SortCheck::Result SortCheck::Kthvalue(std::size_t k, bool keepdim) {
  Array values = Output(input_.dtype(), 1, keepdim);
  Array indices = Output(index_type_, 1, keepdim);
  RunPlanned<ops::Kthvalue>(input_.device(), input_, Signed(k), dim_, keepdim, values, indices);
  const auto pick = [&](std::size_t row, std::size_t) {
    return FirstEqual(row, rows_[row][OrderOf(row, false)[k - 1]]);
  };
  return HoldBoth(values, indices, pick) << " (k is " << k << ")";
}

SortCheck::Result SortCheck::Median(bool keepdim) {
  Array values = Output(input_.dtype(), 1, keepdim);
  Array indices = Output(index_type_, 1, keepdim);
  RunPlanned<ops::Median>(input_.device(), input_, dim_, keepdim, values, indices);
  return HoldBoth(values, indices, [&](std::size_t row, std::size_t) {
    if (std::any_of(rows_[row].begin(), rows_[row].end(), IsNan)) return FirstEqual(row, NAN);
    return FirstEqual(row, rows_[row][OrderOf(row, false)[(length_ - 1) / 2]]);
  });
}

SortCheck::Result SortCheck::MedianOfAll() {
  const DataType dtype = input_.dtype();
  Array out(input_.device(), dtype, {});
  RunPlanned<ops::Median>(input_.device(), input_, out);
  const std::vector<std::uint64_t> elements = input_.Flat();
  if (elements.empty()) return out.Holds({IsFloatingPoint(dtype) ? NAN : 0});
  std::vector<Real> sorted;
  sorted.reserve(elements.size());
  for (const std::uint64_t bits : elements) sorted.push_back(Decode(bits, dtype));
  std::sort(sorted.begin(), sorted.end(), IsBelow);
  const Real middle = IsNan(sorted.back()) ? NAN : sorted[(sorted.size() - 1) / 2];
  const auto is_middle = [&](std::uint64_t bits) { return Ties(Decode(bits, dtype), middle); };
  out.Set({}, *std::find_if(elements.begin(), elements.end(), is_middle));
  return out.Matches();
}

SortCheck::Result SortCheck::Mode(bool keepdim) {
  Array values = Output(input_.dtype(), 1, keepdim);
  Array indices = Output(index_type_, 1, keepdim);
  RunPlanned<ops::Mode>(input_.device(), input_, dim_, keepdim, values, indices);
  return HoldBoth(values, indices, [&](std::size_t row, std::size_t) {
    const Order& order = OrderOf(row, false);
    std::size_t best = 0;
    std::size_t most = 0;
    for (std::size_t start = 0, i = 0; i < length_; ++i) {
      if (rows_[row][order[i]] != rows_[row][order[start]]) start = i;
      if (i - start < most) continue;
      most = i - start + 1;
      best = order[start];
    }
    return best;
  });
}

}  // namespace infini::ops::testing
