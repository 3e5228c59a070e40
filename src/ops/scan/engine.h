#pragma once

#include <cstdint>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "infini/ops/tensor.h"
#include "ops/scan/scan_layout.h"

namespace infini::ops::inline triops_abi::lowering {

// An inclusive scan along `dim`, which is counted from the front. The input has any dtype, and is
// first converted to that of `out`: any but bool. So bool flags sum into int64 in one pass. The
// tensors may be empty, or lie in the workspace, and `out` may be the input itself.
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

}  // namespace infini::ops::inline triops_abi::lowering
