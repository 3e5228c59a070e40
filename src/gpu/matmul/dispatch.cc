// Picks how a product runs. The vendor's library takes the floats that are bound by arithmetic. Our
// own kernels take integers, small matrices, and the shapes that are bound by memory.

#include <algorithm>
#include <optional>
#include <variant>

#include "core/dispatch/plan_log.h"
#include "gpu/backend.h"
#include "gpu/elementwise/map.h"
#include "gpu/matmul/library.h"
#include "gpu/matmul/methods.h"
#include "ops/matmul/lowering.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace blas {
namespace {

class LibraryProduct {
 public:
  static bool Serves(const base::ProductLayout& layout) {
    const auto fits = [](const core::Axis& axis) { return core::Fits32Bits(axis.size); };
    if (!IsFloatingPoint(layout.dtype) || layout.IsSmall() ||
        !std::ranges::all_of(layout.axes, fits))
      return false;
    const auto [shorter, longer] = std::minmax({layout.size(kRow), layout.size(kColumn)});
    if (longer <= kFew || layout.size(kDepth) <= kFew) return false;
    // Beside a vector, only a matrix that lies across the depth.
    const std::size_t matrix = layout.size(kRow) == longer ? kLeft : kRight;
    return shorter > 1 || (!layout.IsDense(matrix, kDepth) && layout.ForLibrary(matrix));
  }

  LibraryProduct(const char* op, int device, const base::ProductLayout& layout,
                 core::Workspace& workspace)
      : layout_(layout) {
    core::Notes::Add("LibraryProduct");
    BlasSession::Prepare(op, device);
    scratch_ = workspace.Reserve<char>(static_cast<std::int64_t>(Blas::WorkspaceBytes()));
    for (const std::size_t k : {kOut, kLeft, kRight}) {
      if (layout_.ForLibrary(k)) continue;
      auto& axes = layout_.axes;
      core::Axis shared;
      const auto [rows, columns] = base::kMatrixAxes[k];
      copies_[k].emplace(
          std::initializer_list{&axes[columns], &axes[rows],
                                layout.stride(k, kBatch) != 0 ? &axes[kBatch] : &shared},
          k, layout.dtype, layout.dtype, workspace);
    }
    seeder_.emplace(base::ProductLayout::Copying(layout_, kOut, layout_, kAddend));
    addend_ = layout_.ForLibrary(kAddend);
    if (layout.stride(kAddend, kRow) == 0 && layout.stride(kAddend, kColumn) == 1)
      addend_ = {nullptr, false, 0, layout.stride(kAddend, kBatch)};
  }

  void Run(const core::Context& context, base::ProductData data) const {
    void* const out = data.pointers[kOut];
    void* const addend = data.pointers[kAddend];
    for (const std::size_t k : {kLeft, kRight}) {
      if (copies_[k]) data.pointers[k] = copies_[k]->Pack(context, data.pointers[k]);
    }
    if (copies_[kOut]) data.pointers[kOut] = copies_[kOut]->In(context);

    void* const scratch = Blas::WorkspaceBytes() > 0 ? scratch_.In(context) : nullptr;
    const BlasSession session(context, scratch);
    const base::Gemm gemm = base::GemmOf(layout_, data);
    const bool is_elsewhere = addend != nullptr && addend != data.pointers[kOut];
    const bool is_done = is_elsewhere && addend_ &&
                         Blas::MultiplyAdd(context, session.handle(), scratch, gemm,
                                           {addend, false, addend_->pitch, addend_->batch_stride});
    if (!is_done) {
      if (is_elsewhere)
        seeder_->Copy(context, {data.pointers[kOut], layout_.dtype}, {addend, layout_.dtype});
      Blas::Multiply(context.op, session.handle(), gemm);
    }
    if (copies_[kOut]) copies_[kOut]->Unpack(context, out);
  }

 private:
  // A library's smallest tile would be mostly padding.
  static constexpr std::int64_t kFew = 8;

  base::ProductLayout layout_;  // With the strides of the copies.
  std::array<std::optional<lowering::Repacked<Map>>, 4> copies_;
  std::optional<Map> seeder_;
  std::optional<base::Gemm::Matrix> addend_;
  core::Workspace::Part<char> scratch_;
};

class Multiplier {
 public:
  Multiplier(const char* op, int device, const base::ProductLayout& layout,
             core::Workspace& workspace)
      : method_(Choose(op, device, layout, workspace)) {}

  void Run(const core::Context& context, const base::ProductData& data) const {
    std::visit([&](const auto& method) { method.Run(context, data); }, method_);
  }

 private:
  using Method = std::variant<Dots, Cells, Tiles, LibraryProduct>;

  static Method Choose(const char* op, int device, const base::ProductLayout& layout,
                       core::Workspace& workspace) {
    if (LibraryProduct::Serves(layout)) return LibraryProduct(op, device, layout, workspace);
    if (Dots::Serves(layout)) return Dots(layout, workspace);
    if (Cells::Serves(layout)) return Cells(layout);
    return Tiles(layout, workspace);
  }

  Method method_;
};

}  // namespace
}  // namespace blas

void AddProducts(Registry& registry) {
  lowering::AddProducts<Map, blas::Multiplier>(registry, kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
