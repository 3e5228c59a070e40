#pragma once

namespace infini::ops::inline triops_abi {

// What becomes of the elements that go to one place, and of the one that is there.
enum class Merge { kReplace, kAdd, kMultiply, kMean, kMin, kMax };

}  // namespace infini::ops::inline triops_abi
