#pragma once

#include <cstdint>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "infini/ops/tensor.h"
#include "ops/scan/scan_layout.h"

namespace infini::ops::inline triops_abi::lowering {

// An inclusive scan along `dim`, which is counted from the front. The input has any dtype, and is
// first converted to that of `out`: any but bool. So bool flags sum into int64 in one pass. The
// tensors may be empty, or lie in the workspace, and `out` may be the input itself. For
// `kLogSumExp`, both have the same floating-point dtype.
//
// The constructor reads only layouts, and `op` names the operator in its errors. The order in which
// floats are combined depends on the layouts alone.
template <class S>
concept ScannerEngine = requires(const S scanner, const char* op, base::ScanKind kind,
                                 const Tensor input, std::int64_t dim, const Tensor out,
                                 core::Workspace& workspace, const core::Context& context) {
  S(op, kind, input, dim, out, workspace);
  scanner.Run(context, input, out);
};

// The running maximum or minimum along `dim`, and the last index so far that holds it. NaN wins.
// The tensors are not empty. `indices` is int32 or int64, and has the strides of `values`.
template <class S>
concept ExtremeScannerEngine =
    requires(const S scanner, const char* op, bool is_min, const Tensor input, std::int64_t dim,
             const Tensor values, const Tensor indices, core::Workspace& workspace,
             const core::Context& context) {
      S(op, is_min, input, dim, values, workspace);
      scanner.Run(context, input, values, indices);
    };

}  // namespace infini::ops::inline triops_abi::lowering
