#include <numeric>
#include <optional>
#include <variant>

#include "base/masked_scatter.h"
#include "base/masked_select.h"
#include "base/nonzero.h"
#include "gpu/backend.h"
#include "gpu/mask/masked_move.cuh"
#include "gpu/mask/ranks.h"
#include "gpu/mask/scatter.cuh"
#include "gpu/mask/true_list.cuh"
#include "ops/mask/count_check.h"
#include "ops/mask/masked_layout.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::CountCheck;
using base::MaskedLayout;

// Moves a masked tensor's elements to or from `packed` through the move engine.
template <bool kScatters>
class MaskedMove {
 public:
  MaskedMove(const MaskedLayout& layout, const Tensor& packed)
      : MaskedMove(layout, core::Layout::InOrder(packed), packed.element_size()) {}

  MaskedMove(const MaskedLayout& layout, const core::Layout& sequence, std::size_t element_size)
      : count_(layout.elements.count()),
        // No run may straddle a row of the sequence, or its end.
        runs_(sequence.inner().strides[0] == 1 ? std::gcd(layout.RunLength(), sequence.inner().size)
                                               : 1,
              element_size) {
    runs_.Step(layout.elements, MaskedLayout::kInput);
    runs_.Step(layout.elements, MaskedLayout::kOut);
    runs_.Step(sequence, 0);
    VisitIndexWidth(Index32::Fits(layout.elements) && Index32::Fits(sequence), [&]<class W>(W) {
      using Count = typename W::Count;
      router_ = MaskRouter<W, kScatters>{
          OffsetCalculator<W, 2>(layout.elements), OffsetCalculator<W, 1>(sequence),
          math::Divider<Count>(layout.span), static_cast<Count>(sequence.count())};
    });
  }

  void Run(const core::Context& context, const Ranks& ranks, const Tensor& input,
           const Tensor& packed, void* out) const {
    const auto at = [&](void* data) {
      return Elements<char>{static_cast<char*>(data), static_cast<int>(input.element_size())};
    };
    std::visit(
        [&](auto router) {
          router.ranks = ranks;
          router.input = at(input.data());
          router.packed = at(packed.data());
          router.out = at(out);
          Move(context, router, count_, runs_.At(input.data()).At(packed.data()).At(out));
        },
        router_);
  }

 private:
  std::int64_t count_;
  Runs runs_;
  std::variant<MaskRouter<Index32, kScatters>, MaskRouter<Index64, kScatters>> router_;
};

class MaskedSelect final : public core::WithWorkspace<ops::MaskedSelect> {
 public:
  MaskedSelect(const Tensor& input, const Tensor& mask, const Tensor& out, const Sizing& sizing)
      : WithWorkspace(input, mask, out, sizing) {
    if (layout_.span > 1) {
      spans_.emplace(layout_, out);
    } else {
      VisitIndexWidth(Index32::Fits(layout_.elements),
                      [&]<class W>(W) { elements_ = OffsetCalculator<W, 1>(layout_.elements); });
    }
  }

  void operator()(const Tensor& input, const Tensor& mask, const Tensor& given,
                  const Sizing& sizing) const override {
    const core::Context context(kName, given.device(), handle());
    Tensor out = given;
    const Ranks ranks = ranker_.Run(context, mask.data(), layout_.span, sizing, out);
    if (out.numel() == 0) return;
    if (spans_) return spans_->Run(context, ranks, input, out, nullptr);
    std::visit(
        [&]<class W>(const OffsetCalculator<W, 1>& elements) {
          math::VisitWord(input.element_size(), [&]<class Word>(Word) {
            Launch(context, MaskedSelectTiles<W, Word>, {ranker_.tiles()}, ranks, elements,
                   static_cast<const Word*>(input.data()), static_cast<Word*>(out.data()),
                   out.strides()[0], static_cast<std::int64_t>(out.shape()[0]));
          });
        },
        elements_);
  }

 private:
  MaskedLayout layout_ = MaskedLayout::Of(input_, mask_, nullptr);
  Ranker ranker_{layout_.flags, workspace_};
  std::optional<MaskedMove<false>> spans_;
  std::variant<OffsetCalculator<Index32, 1>, OffsetCalculator<Index64, 1>> elements_;
};

class MaskedScatter final : public core::WithWorkspace<ops::MaskedScatter> {
 public:
  using WithWorkspace::WithWorkspace;

  void operator()(const Tensor& input, const Tensor& mask, const Tensor& source,
                  const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());
    const Ranks ranks =
        ranker_.Run(context, mask.data(), CountCheck::OfSource(layout_.span, source));
    if (!is_flat_) return move_.Run(context, ranks, input, source, out.data());
    math::VisitWord(out.element_size(), [&]<class Word>(Word) {
      Launch(context, MaskedScatterFlat<Word>, {ranker_.tiles()}, ranks,
             static_cast<const Word*>(input.data()), static_cast<const Word*>(source.data()),
             static_cast<std::int64_t>(source.numel()), static_cast<Word*>(out.data()),
             layout_.elements.count());
    });
  }

 private:
  MaskedLayout layout_ = MaskedLayout::Of(input_, mask_, &out_);
  Ranker ranker_{layout_.flags, workspace_};
  MaskedMove<true> move_{layout_, source_};
  bool is_flat_ = layout_.span == 1 && input_.numel() == out_.numel() && input_.IsContiguous() &&
                  source_.IsContiguous() && out_.IsContiguous();
};

class Nonzero final : public core::WithWorkspace<ops::Nonzero> {
 public:
  using WithWorkspace::WithWorkspace;

  void operator()(const Tensor& input, const Tensor& given, const Sizing& sizing) const override {
    const core::Context context(kName, given.device(), handle());
    Tensor out = given;
    const Ranks ranks = ranker_.Run(context, input.data(), 1, sizing, out);
    if (out.numel() == 0) return;
    std::visit(
        [&]<class W>(const Unraveler<W>& unraveler) {
          Launch(context, NonzeroTiles<W>, {ranker_.tiles()}, ranks, unraveler,
                 static_cast<std::int64_t*>(out.data()), out.strides()[0], out.strides()[1],
                 static_cast<std::int64_t>(out.shape()[0]));
        },
        unraveler_);
  }

 private:
  using AnyUnraveler = std::variant<Unraveler<Index32>, Unraveler<Index64>>;

  AnyUnraveler MakeUnraveler() const {
    const bool fits_32_bits = input_.ndim() <= Index32::kRank &&
                              core::Fits32Bits(static_cast<std::int64_t>(input_.numel()));
    return VisitIndexWidth(fits_32_bits,
                           [&]<class W>(W) { return AnyUnraveler(Unraveler<W>(input_.shape())); });
  }

  Ranker ranker_{input_, workspace_};
  AnyUnraveler unraveler_ = MakeUnraveler();
};

}  // namespace

void AddCompactions(Registry& registry) {
  registry.Add<ops::MaskedSelect, MaskedSelect>(kDeviceType);
  registry.Add<ops::MaskedScatter, MaskedScatter>(kDeviceType);
  registry.Add<ops::Nonzero, Nonzero>(kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
