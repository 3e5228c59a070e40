#pragma once

#include "base/index.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class IndexPut;

template <>
struct Schema<IndexPut> {
  static constexpr const char* kName = "index_put";
  static constexpr const char* kDoc =
      "`input`, with `values` broadcast to the elements that `index` would read. The last write "
      "wins, unless `accumulate` adds them all.";
  static constexpr char kUnsafe[] = "unsafe";
  template <class... Flags>
  using FormWith = Form<Elementwise<arg::kInput>, InOrNoneList<arg::kIndices>, In<arg::kValues>,
                        Flags..., OutLikeFirst<arg::kOut>>;
  // The second is ATen's `_index_put_impl_`. Indices are checked even if it is `unsafe`.
  using Forms = FormList<FormWith<Default<Flag<arg::kAccumulate>, false>>,
                         CppOnly<FormWith<Flag<arg::kAccumulate>, Ignored<Switch<kUnsafe>>>>>;
};

// `out` is `input` after `input[indices] = values`, with indices as in `Index`. Of several writes
// to one element, the last in row-major order wins. With `accumulate` they are added, as in
// `IndexAdd`. `values` may be a 0-dim tensor on the host. It never waits for the device, so a mask
// that is not the only index needs another index, or `values`, to tell its number of true elements.
class IndexPut : public Operator<IndexPut> {
 public:
  IndexPut(const Tensor& input, const IndexList& indices, const Tensor& values, bool accumulate,
           const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const IndexList& indices, const Tensor& values,
                                Unread /*accumulate*/ = {}, Unread /*unsafe*/ = {});

  virtual void operator()(const Tensor& input, const IndexList& indices, const Tensor& values,
                          bool accumulate, const Tensor& out) const = 0;

 protected:
  Tensor input_;
  IndexList indices_;
  Tensor values_, out_;
  bool accumulate_;
};

}  // namespace infini::ops::inline triops_abi
