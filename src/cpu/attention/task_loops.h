#pragma once

#include <cstdint>

#include "cpu/attention/row_converter.h"
#include "cpu/attention/tuning.h"
#include "ops/attention/partition.h"

namespace infini::ops::inline triops_abi::cpu::attention {

// One call of `Attention`, whose sequences and pages have been checked.
struct Job {
  const base::attention::Problem& problem;
  base::attention::Partials partials;
  const RowConverter& converter;
};

// One thread's arrays of float32.
struct Scratch {
  // Rows are padded to two of the widest vectors.
  static constexpr int kPadding = 32;

  // One cache line more than a padded row, so that a column's elements fall in different sets.
  static constexpr int PitchFor(int head_size) {
    return math::CeilDiv(head_size, kPadding) * kPadding + 16;
  }
  static constexpr std::int64_t FloatsFor(int head_size) {
    return (2 * kPromptRows + 2 * kTileKeys) * PitchFor(head_size) + kPromptRows * kTileKeys;
  }

  Scratch(float* memory, int head_size)
      : pitch(PitchFor(head_size)),
        queries(memory),
        sums(queries + kPromptRows * pitch),
        keys(sums + kPromptRows * pitch),
        values(keys + kTileKeys * pitch),
        scores(values + kTileKeys * pitch) {}

  int pitch;
  float *queries, *sums, *keys, *values, *scores;
};

// Runs a task of at most one split, for one key head.
using TaskLoop = void(const Job& job, const base::attention::Task& task, int key_head,
                      const Scratch& scratch);

TaskLoop* FindTaskLoop();

}  // namespace infini::ops::inline triops_abi::cpu::attention
