// Chooses the kernel for `Gather`, `IndexSelect`, `Take` and `IndexFill`. Many reads within rows
// that fit shared memory take gather_smem.cuh. Other reads of single elements, and small ones of
// aligned rows, take gather_elements.cuh. Other reads of rows, all fills and the remaining layouts
// take indexed_move.cuh.

#include "gpu/index/indexed.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "gpu/index/gather_elements.cuh"
#include "gpu/index/gather_smem.cuh"
#include "gpu/index/indexed_move.cuh"
#include "gpu/index/tuning.h"
#include "math/convert.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Hides the index width, and the device code, from indexed.h.
class Indexed::Kernels {
 public:
  virtual ~Kernels() = default;
  virtual void Mark(const core::Context& context, const Indices& indices,
                    std::uint8_t* marks) const = 0;
  virtual void Read(const core::Context& context, const void* table, const Indices& indices,
                    void* out, core::Operand poison) const = 0;
  virtual void Fill(const core::Context& context, void* table, const Indices& indices,
                    core::Operand value, lowering::WriteEnable enable) const = 0;
};

namespace {

using base::IndexedLayout;

template <class W>
class KernelsOfWidth final : public Indexed::Kernels {
 public:
  explicit KernelsOfWidth(const IndexedLayout& layout)
      : layout_(layout),
        walk_(layout.walk),
        axis_(layout.axis),
        stored_(layout.indices),
        runs_(layout.RunLength(), layout.element_size),
        shared_(SharedGatherGeometry::Of(layout)),
        elements_(std::is_same_v<W, Index32> ? ElementGather::Of(layout) : std::nullopt) {
    runs_.Step(layout.walk, IndexedLayout::kOut);
    runs_.Step(layout.walk, IndexedLayout::kTable);
    runs_.Step(layout.axis.inner().strides[0]);
  }

  void Mark(const core::Context& context, const Indices& indices,
            std::uint8_t* marks) const override {
    const std::int64_t count = layout_.indices.count();
    Launch(context, MarkIndices<W>, WithPdl(TileGrid(count, 1)), stored_,
           static_cast<typename W::Count>(count), indices, marks);
  }

  void Read(const core::Context& context, const void* table, const Indices& indices, void* out,
            core::Operand poison) const override {
    if (shared_) return LaunchSharedGather(context, *shared_, table, indices, out, poison);
    const Runs runs = runs_.At(table).At(out);
    if (elements_ && runs.unit_shift() == 0 && !runs.AreLong())
      return elements_->Run(context, table, indices, out, poison.bits);
    if (elements_ && runs.unit_bytes() == kPackBytes && elements_->SuitsPacks())
      return elements_->RunInPacks(context, table, indices, out, poison.bits);
    Move(context, IndexRouter<W, false>{walk_, axis_, indices, At(table), At(out)},
         layout_.walk.count(), runs, poison);
  }

  void Fill(const core::Context& context, void* table, const Indices& indices, core::Operand value,
            lowering::WriteEnable enable) const override {
    Move(context, IndexRouter<W, true>{walk_, axis_, indices, At(table), {}}, layout_.walk.count(),
         runs_.At(table), value, enable);
  }

 private:
  Elements<char> At(const void* data) const {
    return {static_cast<char*>(const_cast<void*>(data)), static_cast<int>(layout_.element_size)};
  }

  const IndexedLayout& layout_;
  OffsetCalculator<W, 3> walk_;
  OffsetCalculator<W, 1> axis_;
  OffsetCalculator<W, 1> stored_;
  Runs runs_;
  std::optional<SharedGatherGeometry> shared_;
  std::optional<ElementGather> elements_;
};

}  // namespace

Indexed::Indexed(IndexedLayout layout) : layout_(std::move(layout)) {
  const bool fits_32_bits =
      Index32::Fits(layout_.walk) && Index32::Fits(layout_.axis) &&
      Index32::Fits(layout_.indices) &&
      core::Fits32Bits(layout_.walk.Span(IndexedLayout::kTable) + layout_.axis.Span());
  VisitIndexWidth(fits_32_bits,
                  [&]<class W>(W) { kernels_ = std::make_unique<KernelsOfWidth<W>>(layout_); });
}

Indexed::~Indexed() = default;

void Indexed::Mark(const core::Context& context, const void* index, std::uint8_t* marks) const {
  if (marks != nullptr) {
    ZeroBytes(context, marks, static_cast<std::size_t>(layout_.axis.count()));
  }
  kernels_->Mark(context, {context, layout_, index}, marks);
}

void Indexed::Read(const core::Context& context, const void* table, const void* index,
                   core::Operand out) const {
  kernels_->Read(context, table, {context, layout_, index}, out.data,
                 core::Operand::Immediate(math::PoisonBits(out.dtype), out.dtype));
}

void Indexed::Fill(const core::Context& context, void* table, const void* index,
                   core::Operand value, lowering::WriteEnable enable) const {
  kernels_->Fill(context, table, {context, layout_, index}, value, enable);
}

bool Indexed::PrefersMask(std::int64_t index_count, std::int64_t table_count) const {
  using index_tuning::kTransactionBytes;
  const std::int64_t run = layout_.RunLength();
  const double fill_cost = static_cast<double>(layout_.walk.count()) *
                           std::max(static_cast<double>(layout_.element_size),
                                    kTransactionBytes / static_cast<double>(run));
  const bool is_ragged = run == 1 && layout_.axis.count() * layout_.element_size % kPackBytes != 0;
  const double per_element = is_ragged ? index_tuning::kRaggedBytesPerElement : 0;
  // The mask is cleared and then read, and each index writes to it at random.
  const double mask_cost = index_tuning::kLaunchBytes +
                           per_element * static_cast<double>(table_count) +
                           2 * static_cast<double>(layout_.axis.count()) +
                           kTransactionBytes * static_cast<double>(index_count);
  return mask_cost < fill_cost;
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
