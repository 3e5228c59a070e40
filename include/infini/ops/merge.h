#pragma once

namespace infini::ops::inline triops_abi {

// How the elements that go to one destination are combined, with each other and with the
// destination's old value.
enum class Merge { kReplace, kAdd, kMultiply, kMean, kMin, kMax };

}  // namespace infini::ops::inline triops_abi
