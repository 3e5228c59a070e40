#include "ops/subscript/subscript_layout.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/tensor/shape.h"

namespace infini::ops::inline triops_abi::base {
namespace {

using core::Axis;
using core::Layout;

Layout WalkOf(const Tensor::Shape& block, const IndexList& indices,
              const InlineVector<LinearLayout::Term, LinearLayout::kMaxTerms>& terms) {
  const auto strides = [&](std::size_t k) {
    return k < terms.size() ? core::BroadcastStrides(indices[terms[k].entry].value(), block.size())
                            : Tensor::Strides(block.size());
  };
  return Layout::InOrder(block, {strides(0), strides(1), strides(2), strides(3)});
}

}  // namespace

SubscriptLayout::SubscriptLayout(const char* op, const Tensor& table, const IndexList& indices,
                                 bool may_wrap, bool needs_vector)
    : subscript(op, table, indices), table(table), index(table), wraps(may_wrap) {
  // Until they are scaled, the weights are strides.
  InlineVector<LinearLayout::Term> terms;
  std::int64_t step = 0;
  std::int64_t span = 0;
  std::int64_t named = 1;
  for (std::size_t d = 0; d < indices.size(); ++d) {
    if (!indices[d]) continue;
    const auto size = static_cast<std::int64_t>(table.shape()[d]);
    const std::int64_t stride = size > 1 && table.numel() > 0 ? table.strides()[d] : 0;
    terms.push_back({d, size, stride, indices[d]->dtype()});
    step = std::gcd(step, stride);
    span += std::abs(stride) * (size - 1);
    named *= table.numel() > 0 ? size : 0;
  }
  index = indices[terms[0].entry].value().WithData(nullptr);
  axis = {terms[0].size, {terms[0].weight}};
  if (terms.size() == 1 && (!needs_vector || Layout::InOrder(index).rank() == 1)) return;

  step = std::max<std::int64_t>(step, 1);
  const bool is_empty = std::ranges::count(terms, 0, &LinearLayout::Term::size) > 0;
  axis = {is_empty ? 0 : span / step + 1, {step}};
  has_gaps = axis.size != named;
  wraps = false;
  for (LinearLayout::Term& term : terms) {
    origin += std::min<std::int64_t>(term.weight, 0) * (term.size - 1);
    term.weight /= step;
  }
  index = {nullptr, subscript.block,
           core::Fits32Bits(axis.size) ? DataType::kInt32 : DataType::kInt64, table.device()};
  for (std::size_t first = 0; first < terms.size(); first += LinearLayout::kMaxTerms) {
    const InlineVector<LinearLayout::Term, LinearLayout::kMaxTerms> some(
        terms.begin() + first,
        terms.begin() + std::min(first + LinearLayout::kMaxTerms, terms.size()));
    passes.push_back({WalkOf(subscript.block, indices, some), some,
                      first == 0 ? std::optional(-origin / step) : std::nullopt, index.dtype(),
                      may_wrap});
  }
}

IndexedLayout SubscriptLayout::Read(const Tensor& out) const {
  Tensor::Strides index_strides(out.ndim());
  Tensor::Strides table_strides(out.ndim());
  std::ranges::copy(index.strides(), index_strides.begin() + subscript.place);
  for (std::size_t i = 0; i < subscript.kept.size() && table.numel() > 0; ++i)
    table_strides[subscript.DimOfKept(i)] = table.strides()[subscript.kept[i]];
  return {Layout::AnyOrder(out.shape(), {out.strides(), index_strides, table_strides}),
          Layout({axis}),
          IndexedLayout::Stored(index),
          index.dtype(),
          table.element_size(),
          wraps};
}

std::optional<Tensor> SubscriptLayout::Packed(const Tensor& values) const {
  const Tensor::Strides strides = values.Expand(subscript.selection).strides();
  if (Layout::InOrder(subscript.block, {subscript.BlockStrides(strides)}).rank() == 1)
    return std::nullopt;
  Tensor::Shape shape(strides.size() - values.ndim(), 1);
  for (const std::size_t size : values.shape()) shape.push_back(size);
  std::ranges::copy(subscript.block, shape.begin() + subscript.place);
  return Tensor(nullptr, shape, values.dtype(), table.device());
}

ScatterLayout SubscriptLayout::Write(const Tensor& values, const Layout& whole, Merge merge) const {
  const Tensor::Strides source = values.Expand(subscript.selection).strides();
  Layout::Axes slice;
  for (std::size_t i = subscript.kept.size(); i-- > 0;) {
    const std::size_t dim = subscript.kept[i];
    slice.push_back({static_cast<std::int64_t>(table.shape()[dim]),
                     {table.strides()[dim], 0, source[subscript.DimOfKept(i)]}});
  }
  const Layout positions = Layout::InOrder(
      subscript.block,
      {Tensor::Strides(index.ndim()), index.strides(), subscript.BlockStrides(source)});
  const auto is_shared = [](const Axis& each) { return each.strides[0] == each.strides[1]; };
  return {.segments = Layout(Layout::Axes()),
          .positions = positions.inner(),
          .slice = Layout::AnyOrder(slice),
          .destinations = Layout({axis}),
          .whole = whole,
          .covers_out = !has_gaps && origin == 0 && std::ranges::all_of(whole.axes(), is_shared),
          .dtype = table.dtype(),
          .index_type = index.dtype(),
          .merge = merge,
          // The only mean is that of a gradient, in which the initial zeros do not count.
          .include_self = merge != Merge::kMean,
          .wraps = wraps};
}

}  // namespace infini::ops::inline triops_abi::base
