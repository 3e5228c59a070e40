#pragma once

#include <concepts>
#include <cstdint>
#include <utility>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "infini/ops/tensor.h"
#include "ops/mask/count_check.h"
#include "ops/mask/masked_layout.h"

namespace infini::ops::inline triops_abi::lowering {

// Stream compaction, in two steps. The rank of a true flag is the number of true flags before it in
// row-major order. A `Compactor` ranks one tensor of flags, and any number of `Select`, `Scatter`
// and `Nonzero` plans for as many flags then use those `Ranks`. The ranks lie in the scratch memory
// of the `Compactor`, which must not be shared while they are in use.
//
// Constructors read only layouts. Any tensor may be empty, or lie in the workspace. The `out` of
// `Select` and `Nonzero` is planned with an upper bound as its first size: results beyond that are
// dropped. In a call it may be shorter, if all the results still fit.
template <class C>
concept CompactorEngine = requires(
    const C compactor, const typename C::Select select, const typename C::Scatter scatter,
    const typename C::Nonzero nonzero, const typename C::Ranks ranks, core::Workspace& workspace,
    const core::Context& context, const base::CountCheck check, const base::MaskedLayout layout,
    const Tensor flags, const Tensor input, const Tensor source, const Tensor out) {
  // The flags have any dtype and strides, and one is true if it is not zero.
  C(flags, workspace);
  // Never waits for the device.
  { compactor.Rank(context, flags.data(), check) } -> std::same_as<typename C::Ranks>;
  // Waits for the device, and also returns the number of true flags.
  {
    compactor.RankAndCount(context, flags.data())
  } -> std::same_as<std::pair<typename C::Ranks, std::int64_t>>;

  // Writes the elements of the true flags to a 1-D `out`. A mask of [n, 1] selects whole rows.
  { typename C::Select(layout, out) };
  select.Run(context, ranks, input, out);
  // Writes the next element of `source` where the flag is true, and that of `input` elsewhere.
  // The ranks must have been checked with `CountCheck::AtMost`.
  { typename C::Scatter(layout, input, source, out, workspace) };
  scatter.Run(context, ranks, input, source, out);
  // Writes the coordinates of the true flags to an int64 `out` of [count, flags.ndim()].
  { typename C::Nonzero(flags.shape()) };
  nonzero.Run(context, ranks, out);
};

}  // namespace infini::ops::inline triops_abi::lowering
