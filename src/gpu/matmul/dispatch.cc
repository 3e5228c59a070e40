// Picks how a product runs. The vendor's library takes the floats that are bound by arithmetic. Our
// own kernels take integers, small matrices, and the shapes that are bound by memory.

#include <algorithm>
#include <optional>
#include <variant>

#include "core/dispatch/plan_log.h"
#include "gpu/backend.h"
#include "gpu/elementwise/map.h"
#include "gpu/matmul/kernels.h"
#include "gpu/runtime/blas_library.h"
#include "ops/matmul/lowering.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace matmul {
namespace {

class VendorGemm {
 public:
  static bool Serves(const base::MatmulLayout& layout) {
    const auto fits = [](const core::Axis& axis) { return core::Fits32Bits(axis.size); };
    if (!IsFloatingPoint(layout.dtype) || layout.IsSmall() ||
        !std::ranges::all_of(layout.axes, fits))
      return false;
    const auto [shorter, longer] = std::minmax({layout.size(kM), layout.size(kN)});
    if (longer <= kFew || layout.size(kK) <= kFew) return false;
    // Beside a vector, only a matrix that lies across the depth.
    const std::size_t matrix = layout.size(kM) == longer ? kA : kB;
    return shorter > 1 || (!layout.IsDense(matrix, kK) && layout.AsBlasMatrix(matrix));
  }

  VendorGemm(const char* op, int device, const base::MatmulLayout& layout,
             core::Workspace& workspace)
      : layout_(layout) {
    core::Notes::Add("VendorGemm");
    BlasSession::Prepare(op, device);
    scratch_ = workspace.Reserve<char>(static_cast<std::int64_t>(Blas::WorkspaceBytes()));
    for (const std::size_t operand : {kOut, kA, kB}) {
      if (layout_.AsBlasMatrix(operand)) continue;
      auto& axes = layout_.axes;
      core::Axis shared;
      const auto [rows, columns] = base::kMatrixAxes[operand];
      copies_[operand].emplace(
          std::initializer_list{&axes[columns], &axes[rows],
                                layout.stride(operand, kBatch) != 0 ? &axes[kBatch] : &shared},
          operand, layout.dtype, layout.dtype, workspace);
    }
    copy_addend_.emplace(base::MatmulLayout::CopyLayout(layout_, kOut, layout_, kAddend));
    addend_ = layout_.AsBlasMatrix(kAddend);
    if (layout.stride(kAddend, kM) == 0 && layout.stride(kAddend, kN) == 1)
      addend_ = {nullptr, false, 0, layout.stride(kAddend, kBatch)};
  }

  void Run(const core::Context& context, base::MatmulData data) const {
    void* const out = data.pointers[kOut];
    void* const addend = data.pointers[kAddend];
    for (const std::size_t operand : {kA, kB}) {
      if (copies_[operand])
        data.pointers[operand] = copies_[operand]->Pack(context, data.pointers[operand]);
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
        copy_addend_->Copy(context, {data.pointers[kOut], layout_.dtype}, {addend, layout_.dtype});
      Blas::Multiply(context.op, session.handle(), gemm);
    }
    if (copies_[kOut]) copies_[kOut]->Unpack(context, out);
  }

 private:
  // A library's smallest tile would be mostly padding.
  static constexpr std::int64_t kFew = 8;

  base::MatmulLayout layout_;  // With the strides of the copies.
  std::array<std::optional<lowering::Repacked<Map>>, 4> copies_;
  std::optional<Map> copy_addend_;
  std::optional<base::Gemm::Matrix> addend_;
  core::Workspace::Part<char> scratch_;
};

class Matmul {
 public:
  Matmul(const char* op, int device, const base::MatmulLayout& layout, core::Workspace& workspace)
      : method_(Choose(op, device, layout, workspace)) {}

  void Run(const core::Context& context, const base::MatmulData& data) const {
    std::visit([&](const auto& method) { method.Run(context, data); }, method_);
  }

 private:
  using Method = std::variant<Gemv, RegisterTileGemm, SmemTileGemm, VendorGemm>;

  static Method Choose(const char* op, int device, const base::MatmulLayout& layout,
                       core::Workspace& workspace) {
    if (VendorGemm::Serves(layout)) return VendorGemm(op, device, layout, workspace);
    if (Gemv::Serves(layout)) return Gemv(layout, workspace);
    if (RegisterTileGemm::Serves(layout)) return RegisterTileGemm(layout);
    return SmemTileGemm(layout, workspace);
  }

  Method method_;
};

}  // namespace
}  // namespace matmul

void AddProducts(Registry& registry) {
  lowering::AddProducts<Map, matmul::Matmul>(registry, kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
