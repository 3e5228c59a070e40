#pragma once

// What a backend provides for the copy family.

#include <concepts>
#include <cstdint>
#include <vector>

#include "core/dispatch/context.h"
#include "core/tensor/operand.h"
#include "infini/ops/tensor.h"
#include "ops/copy/cat_layout.h"
#include "ops/copy/roll_layout.h"
#include "ops/copy/transfer_layout.h"
#include "ops/create/engine.h"
#include "ops/elementwise/engine.h"

namespace infini::ops::inline triops_abi::lowering {

// Copies every input that a `CatLayout` lists into `out`.
template <class Concat>
concept ConcatEngine =
    std::constructible_from<Concat, base::CatLayout> &&
    requires(const Concat concat, const core::Context& context, const std::vector<Tensor>& tensors,
             const Tensor& out) { concat.Run(context, tensors, out); };

// Makes the copy that a `RollLayout` describes, which may be empty, given the tensors' pointers.
template <class Roller>
concept RollerEngine = std::constructible_from<Roller, const base::RollLayout&> &&
                       requires(const Roller roller, const core::Context& context,
                                const void* input, void* out) { roller.Run(context, input, out); };

// Enqueues the copy between a host tensor and its staging tensor, given their first elements.
// `Wait` blocks until it is done and throws the stream's bad data, unless a graph is being
// captured.
template <class Transfer>
concept HostTransferEngine =
    std::constructible_from<Transfer, const base::TransferLayout&> &&
    requires(const Transfer transfer, const core::Context& context, void* host, void* staging) {
      transfer.Run(context, host, staging);
      transfer.Wait(context);
    };

// Converts one element in device memory to `dtype`. `staged[0]` gets its bits, and `staged[1]` gets
// 1. If it overflows, they get `math::PoisonBits` and 0, and the fault is recorded.
template <class Engines>
concept HasStageValue =
    requires(const core::Context& context, core::Operand value, DataType dtype,
             std::uint64_t* staged) { Engines::StageValue(context, value, dtype, staged); };

// `kIsHost` tells whether the calling thread can read every tensor of the backend.
template <class Engines>
concept CopyEngines = MapEngine<typename Engines::Map> && ConcatEngine<typename Engines::Concat> &&
                      RollerEngine<typename Engines::Roller> && HasIota<Engines> &&
                      (Engines::kIsHost || (HostTransferEngine<typename Engines::HostTransfer> &&
                                            HasStageValue<Engines>));

}  // namespace infini::ops::inline triops_abi::lowering
