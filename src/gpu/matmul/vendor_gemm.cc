// GEMM in cuBLAS or hipBLAS. An operand whose strides or dtype the library cannot take is repacked
// into the workspace. The addend goes into the library's epilogue if it has one, and is otherwise
// copied to the output first.

#include <cstddef>
#include <utility>

#include "core/dispatch/plan_log.h"
#include "gpu/matmul/matmul.h"
#include "gpu/runtime/blas_library.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul {

VendorGemm::VendorGemm(const char* op, int device, const base::MatmulLayout& layout,
                       core::Workspace& workspace)
    : layout_(layout) {
  core::Notes::Add("VendorGemm");
  BlasSession::Prepare(op, device);
  scratch_ = workspace.Reserve<char>(static_cast<std::int64_t>(Blas::WorkspaceBytes()));
  // The library needs one dtype for both factors, and one for the output and the addend.
  layout_.is_float32[kB] = layout.is_float32[kA];
  layout_.is_float32[kOut] |= layout.is_float32[kA] || layout.is_float32[kAddend];
  for (const std::size_t operand : {kOut, kA, kB}) {
    if (layout_.AsBlasMatrix(operand) && layout_.TypeOf(operand) == layout.TypeOf(operand))
      continue;
    auto& axes = layout_.axes;
    core::Axis none;
    auto [rows, columns] = base::kMatrixAxes[operand];
    if (operand != kOut && layout.stride(operand, rows) == 1) std::swap(rows, columns);
    copies_[operand].emplace(
        std::initializer_list{&axes[columns], &axes[rows],
                              layout.stride(operand, kBatch) != 0 ? &axes[kBatch] : &none},
        operand, layout.TypeOf(operand), layout_.TypeOf(operand), workspace);
  }
  copy_addend_.emplace(base::MatmulLayout::CopyLayout(layout_, kOut, layout_, kAddend));
  if (layout_.TypeOf(kAddend) != layout_.TypeOf(kOut)) return;
  addend_ = layout_.AsBlasMatrix(kAddend);
  // A bias, which is one row for all M, has a pitch of 0.
  if (layout.stride(kAddend, kM) == 0 && layout.stride(kAddend, kN) == 1)
    addend_ = {nullptr, false, 0, layout.stride(kAddend, kBatch)};
}

void VendorGemm::Run(const core::Context& context, base::MatmulData data) const {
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
    if (is_elsewhere) {
      copy_addend_->Copy(context, {data.pointers[kOut], layout_.TypeOf(kOut)},
                         {addend, layout_.TypeOf(kAddend)});
    }
    Blas::Multiply(context.op, session.handle(), gemm);
  }
  if (copies_[kOut]) copies_[kOut]->Unpack(context, out);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul
