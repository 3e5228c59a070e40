#pragma once

// The problems that the engines of the moe family run. Arrays are contiguous unless a stride is
// given, and what is not wanted is null. A slot is one of a token's `k` experts, and slots are
// numbered in row-major order. What is `constexpr` here is device code too.

#include <cstdint>
#include <limits>

#include "infini/ops/data_type.h"
#include "math/convert.h"
#include "math/routing.h"
#include "ops/ragged/segments.h"

namespace infini::ops::inline triops_abi::base {

// Picks `k` experts for each token. There is at least one token, and `k` is at least 1.
struct RoutingProblem {
  struct Data {
    const void* logits;
    const void* bias;
    const std::uint8_t* is_padding;
    float* weights;
    IntegerArray ids;
    std::int32_t* token_expert_indices;
  };

  constexpr bool DropsGroups() const { return kept_groups < groups; }

  // Whether it needs the sum over all of a token's experts.
  constexpr bool NeedsSoftmax(const Data& data) const {
    return scoring == math::routing::Scoring::kSoftmax && (data.bias != nullptr || !renormalize);
  }

  // Writes the token's expert number `j`.
  constexpr void Store(const Data& data, std::int64_t token, unsigned j, std::int64_t id,
                       float weight) const {
    const std::int64_t slot = token * k + j;
    data.weights[slot] = weight * scale;
    data.ids.Set(slot, data.is_padding != nullptr && data.is_padding[token] != 0 ? -1 : id);
    if (data.token_expert_indices != nullptr)
      data.token_expert_indices[slot] = static_cast<std::int32_t>(j * tokens + token);
  }

  math::routing::Scoring scoring;
  bool renormalize;
  float scale = 1;
  unsigned groups = 1;
  unsigned kept_groups = 1;
  float largest_logit = std::numeric_limits<float>::infinity();  // Those above it are masked.
  std::int64_t tokens = 0;
  unsigned experts = 0;
  unsigned k = 0;
  std::int64_t token_stride = 0;  // Of the logits.
  DataType dtype{};
  DataType bias_type{};
};

// The id of an expert or a row for each slot. It is valid below `limit`, and -1 is left out. Any
// other is bad data, which is reported as an index out of range.
struct SlotIds {
  constexpr bool IsValid(std::int64_t id) const { return id >= 0 && id < limit; }
  constexpr bool IsBad(std::int64_t id) const { return id < -1 || id >= limit; }
  constexpr std::int64_t Mapped(std::int64_t id) const { return map && IsValid(id) ? map[id] : id; }
  constexpr std::int64_t operator[](std::int64_t slot) const { return Mapped(ids[slot]); }

  IntegerArray ids;
  std::int64_t limit = 0;
  IntegerArray map{};  // What replaces each valid id.
};

// Sorts the slots by their expert, stably, and starts each expert at a multiple of `block_size`.
// There is at least one expert, and every position fits in int32.
struct PartitionProblem {
  // Either the first three outputs are wanted, or the last two.
  struct Data {
    SlotIds ids;
    std::int32_t* sorted = nullptr;         // The slot at each position, or else `slots`.
    std::int32_t* block_experts = nullptr;  // The expert of each block, or else -1.
    std::int32_t* total = nullptr;          // Where the last expert's blocks end.
    std::int32_t* offsets = nullptr;        // Where each expert starts, and then the total.
    std::int32_t* inverse = nullptr;        // The position of each slot, or -1.
  };

  std::int64_t slots;
  std::int64_t experts;
  std::int64_t block_size = 1;
  std::int64_t sorted_size = 0;
  std::int64_t block_count = 0;
};

// Partitions the slots, and copies each token's row to their positions. The other rows become 0.
struct PermuteProblem {
  struct Data {
    PartitionProblem::Data partition;
    const void* input;
    void* rows;
  };

  constexpr std::int64_t slots() const { return tokens * k; }

  std::int64_t tokens;
  std::int64_t k;
  std::int64_t experts;
  std::int64_t row_bytes;
  std::int64_t input_stride_bytes;
};

// Adds up the weighted rows of each token's slots, in order and with fused multiply-adds. There is
// at least one token. The ids are checked even if there is no column.
struct CombineProblem {
  struct Data {
    const void* rows;
    SlotIds ids;  // Without any, no slot is left out.
    const void* weights;
    void* out;
  };

  // The type in which `T` is added.
  template <class T>
  using Real = decltype(math::Widen(T{}));

  template <class T, class Halves = math::PortableHalves>
  constexpr Real<T> Weight(const Data& data, std::int64_t slot) const {
    if (data.weights == nullptr) return 1;
    if (weight_type == DataType::kFloat32) return static_cast<const float*>(data.weights)[slot];
    return math::Widen<Halves>(static_cast<const T*>(data.weights)[slot]);
  }

  std::int64_t tokens;
  std::int64_t k;
  std::int64_t width;
  // Slot `j` of a token reads the row at `token * token_stride + row * row_stride`, where `row` is
  // its id if `ids_are_rows`, and else `j`.
  std::int64_t token_stride;
  std::int64_t row_stride;
  bool ids_are_rows;
  DataType dtype;
  DataType weight_type;  // float32 or `dtype`.
};

}  // namespace infini::ops::inline triops_abi::base
