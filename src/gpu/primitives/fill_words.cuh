#pragma once

// Initializes the words through which the blocks of a later kernel talk to each other. Unlike a
// memset, a kernel lets that later one launch while it still runs (see `Grid::enable_pdl`).

#include <cstdint>

#include "gpu/primitives/launch.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

template <class Word>
__global__ void __launch_bounds__(kThreads)
    FillWordsKernel(Word* words, std::int64_t count, Word value) {
  GridDependencySync();
  ForEachTile<1>(count, [&](std::int64_t i) { words[i] = value; });
}

template <class Word>
void FillWords(const core::Context& context, Word* words, std::int64_t count, Word value) {
  Launch(context, FillWordsKernel<Word>, WithPdl(TileGrid(count, 1)), words, count, value);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
