#pragma once

namespace infini::ops::inline triops_abi::amd {

// Every functor runs as src/math has it. See `math::fn::Library`.
struct OwnMath {};

}  // namespace infini::ops::inline triops_abi::amd
