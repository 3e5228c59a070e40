#pragma once

#include <infini/ops/program.h>

#include <cstddef>

#include "weights.h"

namespace llama {

// What changes from step to step. A step takes the new tokens of several sequences, end to end: a
// whole prompt, or the one token that was last drawn.
template <class List>
struct Batch {
  // For each token. A slot is its place in the cache, or -1 if the token is padding.
  List tokens, positions, slots;
  // For each sequence: its first and its last token here, and its length with them. `starts` has
  // one more entry, for the end.
  List starts, last_tokens, lengths;
  // For each sequence, a row with the pages of the cache that hold it.
  List pages;
};

// What attention keeps between steps.
struct Cache {
  static constexpr std::size_t kPageSize = 16;

  // For sequences of up to `context` tokens, which share `pages`.
  Cache(const Model& model, std::size_t pages, std::size_t context);

  OwnedTensor keys, values;  // [layers, pages, page size, key heads, head size]
  OwnedTensor rotations;     // The cosines and the sines of each position.
};

// Appends the model to a program, and returns the float32 logits of each sequence's next token.
Tensor Forward(Program& p, const Model& model, const Cache& cache, const Batch<Tensor>& batch);

}  // namespace llama
