// Small tensors whose strides reach beyond 2^32 elements.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ops/huge/huge.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(HugeSpanTest);

using Work = std::function<void(const Tensor& x, const Tensor& out)>;

// Each row of `x` is a page of one token, and a query. One sequence has them all.
void AttendToRows(const Tensor& x, const Tensor& pages, const Tensor& out) {
  const OwnedTensor starts = OwnedTensor::From({0, static_cast<int>(x.size(0))}, x.device());
  const Tensor cache = x.Unsqueeze(1).Unsqueeze(1);
  PagedAttention::Call(x.Unsqueeze(1), cache, cache, pages.Unsqueeze(0), starts,
                       starts.Slice(0, 1, 2), out.Unsqueeze(1));
}

// A call of each engine on two square matrices. The three tensors here have their shape.
std::map<std::string, Work> EachEngine(const Tensor& index, const Tensor& mask,
                                       const Tensor& places) {
  const Tensor vector = index.Select(0, 0);
  const auto some = [](const Tensor& x) { return x.Slice(0, 0, 2); };
  return {
      {"exp", [](auto& x, auto& out) { Exp::Call(x, out); }},
      {"add", [](auto& x, auto& out) { Add::Call(x, x.Transpose(0, 1), out); }},
      {"where", [=](auto& x, auto& out) { Where::Call(mask, x, x.Flip(0), out); }},
      {"gather", [=](auto& x, auto& out) { Gather::Call(x, index, 0, out); }},
      {"take", [=](auto& x, auto& out) { Take::Call(x, index, out); }},
      {"index_fill", [=](auto& x, auto& out) { IndexFill::Call(x, some(vector), 9, 0, out); }},
      {"masked_scatter", [=](auto& x, auto& out) { MaskedScatter::Call(x, mask, x.Flip(0), out); }},
      {"scatter", [=](auto& x, auto& out) { Scatter::Call(x, index, x, 0, out); }},
      {"index_add", [=](auto& x, auto& out) { IndexAdd::Call(x, vector, x, 0, out); }},
      {"sort", [=](auto& x, auto& out) { Sort::Call(x, 0, true, out, places); }},
      {"topk", [=](auto& x, auto& out) { Topk::Call(x, 2, 0, true, some(out), some(places)); }},
      {"mode", [=](auto& x, auto& out) { Mode::Call(x, out.Select(1, 0), places.Select(1, 0)); }},
      {"cumsum", [](auto& x, auto& out) { Cumsum::Call(x, 0, out); }},
      {"sum", [](auto& x, auto& out) { Sum::Call(x, 0, out.Select(1, 0)); }},
      {"cat", [=](auto& x, auto& out) { Cat::Call({x.Slice(0, 2, INT64_MAX), some(x)}, out); }},
      {"tril", [](auto& x, auto& out) { Tril::Call(x, out); }},
      {"mv", [](auto& x, auto& out) { Mv::Call(x, x.Select(1, 0), out.Select(1, 0)); }},
      {"mm", [](auto& x, auto& out) { Mm::Call(x, x, out); }},
      {"inv", [](auto& x, auto& out) { linalg::Inv::Call(x, out); }},
      {"index", [=](auto& x, auto& out) { Index::Call(x, {index, index.Flip(0)}, out); }},
      {"index_put",
       [=](auto& x, auto& out) { IndexPut::Call(x, {index, index.Flip(0)}, x, true, out); }},
      {"embedding_bag", [=](auto& x, auto& out) { EmbeddingBag::Call(index, x, out); }},
      {"roll", [](auto& x, auto& out) { Roll::Call(x, {1, 2}, {0, 1}, out); }},
      {"quantile", [](auto& x, auto& out) { Quantile::Call(x, 0.3, 0, out.Select(1, 0)); }},
      {"cummax", [=](auto& x, auto& out) { Cummax::Call(x, 0, out, places); }},
      {"softmax", [](auto& x, auto& out) { Softmax::Call(x, 1, out); }},
      {"rms_norm", [](auto& x, auto& out) { RmsNorm::Call(x, std::nullopt, out); }},
      {"rand",
       [](auto& /*x*/, auto& out) { Rand::Call(std::vector<std::size_t>(out.shape()), 1, out); }},
      {"sampling_probs", [](auto& x, auto& out) { SamplingProbs::Call(x, {.top_k = 3}, out); }},
      {"linear", [=](auto& x, auto& out) { Linear::Call(some(x), x, some(out)); }},
      {"topk_softmax", [=](auto& x, auto& out) { TopkSoftmax::Call(x, out.size(1), out, places); }},
      {"moe_unpermute", [=](auto& x, auto& out) { MoeUnpermute::Call(x, index, x, out); }},
      {"attention", [=](auto& x, auto& out) { AttendToRows(x, vector, out); }},
  };
}

DEVICE_TEST(HugeSpanTest, SmallViewsWhoseSpanPassesTwoToThe32GiveWhatDenseOnesDo) {
  NEEDS_GIGABYTES(18);
  const Buffer memory(((std::size_t{1} << 32) + 4096) * sizeof(float), device());
  // Matrices of our own kernels, and of the libraries.
  for (const std::size_t side : {5, 40}) {
    Draw draw(device(), side);
    const Shape shape{side, side};
    const Array index = draw.Index(shape, 0, static_cast<std::int64_t>(side));
    const Array mask = draw.Mask(shape);
    const Array places = Empty(kInt64, shape);
    const auto pitch = static_cast<Tensor::Stride>((std::size_t{1} << 32) / (side - 1) + 1);
    const Tensor both{memory.data(), {side, 2 * side}, kFloat32, device(), {pitch, 1}};
    const auto half = static_cast<std::int64_t>(side);
    const Array dense = Empty(kFloat32, {side, 2 * side});
    for (const auto& [name, work] : EachEngine(index, mask, places)) {
      for (const bool turns : {false, true}) {
        for (const Tensor& pair : {both, dense.tensor()}) {
          const Tensor x = pair.Slice(1, 0, half).Transpose(0, turns ? 1 : 0);
          const Tensor out = pair.Slice(1, half, INT64_MAX).Transpose(0, turns ? 1 : 0);
          // Small integers add exactly in any order, and so large a diagonal has an inverse.
          Eye::Call(x);
          Add::Call(index, x, 2 * side * side, x);
          Zero::Call(out);
          work(x, out);
        }
        Array is_equal = Empty(kBool, {});
        Equal::Call(both, dense, is_equal);
        EXPECT_TRUE(is_equal.Holds({1})) << name << " of " << side << (turns ? ", transposed" : "");
      }
    }
  }
}

}  // namespace
}  // namespace infini::ops::testing
