// `nonzero`, from the ranks of ranks.cu. A block lists the true flags of one tile (true_list.cuh),
// and unravels their positions into coordinates. Adjacent threads write adjacent coordinates, so
// the stores are coalesced. Each thread keeps to one dimension, and so needs only two dividers.

#include <cstdint>
#include <variant>

#include "gpu/mask/compactor.h"
#include "gpu/mask/true_list.cuh"
#include "gpu/primitives/offset_calculator.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// A position's coordinate in dimension `d` is `position / below[d] % sizes[d]`.
template <class W>
struct Unraveler {
  explicit Unraveler(const Tensor::Shape& shape) : rank(static_cast<std::int64_t>(shape.size())) {
    std::int64_t count = 1;
    for (std::size_t d = shape.size(); d-- > 0;) {
      below[d] = math::Divider<typename W::Count>(count);
      sizes[d] = math::Divider<typename W::Count>(static_cast<std::int64_t>(shape[d]));
      count *= static_cast<std::int64_t>(shape[d]);
    }
  }

  math::Divider<std::uint32_t> rank;
  math::Divider<typename W::Count> below[W::kRank];
  math::Divider<typename W::Count> sizes[W::kRank];
};

namespace {

template <class W>
__global__ void __launch_bounds__(kThreads)
    NonzeroTiles(const Ranks ranks, const Unraveler<W> unraveler, std::int64_t* out,
                 const std::int64_t row_stride, const std::int64_t column_stride,
                 const std::int64_t capacity) {
  const TrueList list(ranks, capacity);
  // The block writes `step` whole rows at a time, and the threads that are left over exit.
  const unsigned step = unraveler.rank.Divide(kThreads).quotient;
  const auto [first, d] = unraveler.rank.Divide(threadIdx.x);
  if (first >= step) return;
  const auto below = unraveler.below[d];
  const auto size = unraveler.sizes[d];
  for (unsigned i = first; i < list.size(); i += step) {
    const auto coordinate =
        size.Divide(below.Divide(list.Position<typename W::Count>(i)).quotient).remainder;
    out[list.Rank(i) * row_stride + d * column_stride] = static_cast<std::int64_t>(coordinate);
  }
}

}  // namespace

struct Compactor::Nonzero::Impl {
  std::int64_t tiles;
  std::variant<Unraveler<Index32>, Unraveler<Index64>> unraveler;
};

Compactor::Nonzero::Nonzero(const Tensor::Shape& shape) {
  std::size_t count = 1;
  for (const std::size_t size : shape) count *= size;
  const bool fits_32_bits =
      shape.size() <= Index32::kRank && core::Fits32Bits(static_cast<std::int64_t>(count));
  impl_ = std::make_shared<Impl>(VisitIndexWidth(
      fits_32_bits, [&]<class W>(W) { return Impl{MaskTiles(count), Unraveler<W>(shape)}; }));
}

void Compactor::Nonzero::Run(const core::Context& context, const Ranks& ranks,
                             const Tensor& out) const {
  if (out.numel() == 0) return;
  const Grid grid{impl_->tiles};
  std::visit(
      [&]<class W>(const Unraveler<W>& unraveler) {
        Launch(context, NonzeroTiles<W>, grid, ranks, unraveler,
               static_cast<std::int64_t*>(out.data()), out.strides()[0], out.strides()[1],
               static_cast<std::int64_t>(out.shape()[0]));
      },
      impl_->unraveler);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
