#pragma once

#include <array>
#include <optional>
#include <variant>

#include "gpu/elementwise/map.h"
#include "gpu/matmul/kernels.h"
#include "ops/ragged/segments.h"
#include "ops/repacked.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace matmul {

// See vendor_gemm.cc.
class VendorGemm {
 public:
  VendorGemm(const char* op, int device, const base::MatmulLayout& layout,
             core::Workspace& workspace);
  void Run(const core::Context& context, base::MatmulData data) const;

 private:
  base::MatmulLayout layout_;  // A repacked operand has the strides and the dtype of its copy.
  std::array<std::optional<lowering::Repacked<Map>>, 4> copies_;
  std::optional<Map> copy_addend_;
  std::optional<base::Gemm::Matrix> addend_;  // Set if the library can read it in place.
  core::Workspace::Part<char> scratch_;
};

using Method =
    std::variant<Gemv, SkinnyGemm, SmallGemm, RegisterTileGemm, SmemTileGemm, VendorGemm>;

}  // namespace matmul

// The GPU's `MatmulEngine`; see ops/matmul/engine.h.
class Matmul {
 public:
  Matmul(const char* op, int device, const base::MatmulLayout& layout, core::Workspace& workspace);

  void Run(const core::Context& context, const base::MatmulData& data) const;

 private:
  matmul::Method method_;
};

// The GPU's `GroupedMatmulEngine`; see ops/matmul/engine.h and gemm_grouped.cu.
class GroupedMatmul {
 public:
  GroupedMatmul(const char* op, const base::MatmulLayout& layout, core::Workspace& workspace);

  void Run(const core::Context& context, const base::MatmulData& data,
           const base::Segments& segments) const;

 private:
  base::MatmulLayout layout_;
  std::size_t max_shared_bytes_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
