#pragma once

// How every backend cuts attention into tasks. What is `constexpr` here is device code too.
//
// For one key head, a sequence is a matrix of rows by keys, where row r is the head r % group of
// the query r / group. A task is a tile of rows, against a range of keys. A prompt has enough tiles
// to occupy a device. A sequence with few queries has not, so its keys are split as well
// (Flash-Decoding), and the splits' partial results are merged afterwards. The cuts depend on the
// sequence alone, so its result does not depend on the batch or on the size of the device.

#include <algorithm>
#include <cstdint>
#include <limits>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "ops/attention/problems.h"

namespace infini::ops::inline triops_abi::base::attention {

// A sequence is split if it has one query, or up to `kMaxSplitRows` rows. Its tiles then have the
// rows of one matrix instruction.
inline constexpr int kMaxSplitRows = 64;
inline constexpr int kSplitTileRows = 16;
// A split has a power of two of keys: at least 8 times the number of splits, and at least 128, or
// 256 if a key takes up to 128 bytes. Many splits occupy the device, and long ones keep the cost of
// starting each, and its partial result, small beside its keys.
constexpr int MinSplitShift(const Layout& layout) {
  return layout.head_size * (layout.dtype == DataType::kFloat32 ? 4 : 2) <= 128 ? 8 : 7;
}
inline constexpr int kKeysPerSplitCount = 8;
// A sequence's queries times its splits are at most this, which bounds the workspace.
inline constexpr int kMaxPartials = 64;
static_assert(kMaxPartials >= kMaxSplitRows);

// A backend walks a prompt's keys in tiles, whose size divides this.
inline constexpr int kMaxTileKeys = 64;

// A backend's choices, which do not change any result.
struct TaskSize {
  int prompt_rows;      // The height of a prompt's tiles.
  int split_shift = 0;  // A task has up to 2^split_shift consecutive splits.
};

struct Task {
  Sequence sequence;
  int first_row, rows;
  int first_key, end_key;
  int first_split, split_keys;
  int splits;     // Of the whole sequence.
  bool is_split;  // The sequence is of that kind, even if it has one split.
};

class Partition {
 public:
  constexpr Partition(const Problem& problem, const Sequence& sequence)
      : sequence_(sequence),
        rows_(sequence.queries * problem.group()),
        first_key_(problem.FirstKey(sequence.first_position())),
        is_split_(sequence.queries <= 1 || rows_ <= kMaxSplitRows) {
    if (!is_split_ || rows_ == 0) return;
    for (shift_ = MinSplitShift(problem);; ++shift_) {
      splits_ = ((sequence.length - first_key_ - 1) >> shift_) + 1;
      if (splits_ * kKeysPerSplitCount <= 1 << shift_ && splits_ * sequence.queries <= kMaxPartials)
        return;
    }
  }

  constexpr bool is_split() const { return is_split_; }
  constexpr int splits() const { return splits_; }
  // For each key head.
  constexpr int Tasks(TaskSize size) const {
    return Tiles(size) * (((splits_ - 1) >> size.split_shift) + 1);
  }

  constexpr Task TaskAt(const Problem& problem, TaskSize size, int index) const {
    const int tiles = Tiles(size);
    if (is_split_) {
      const int first_row = index % tiles * kSplitTileRows;
      const int split = index / tiles << size.split_shift;
      const int first_key = first_key_ + (split << shift_);
      const auto keys = std::min<std::int64_t>(std::int64_t{1} << (shift_ + size.split_shift),
                                               sequence_.length - first_key);
      return {sequence_,
              first_row,
              std::min(+kSplitTileRows, rows_ - first_row),
              first_key,
              first_key + static_cast<int>(keys),
              split,
              1 << shift_,
              splits_,
              true};
    }
    // The last tile of a prompt sees the most keys, so it comes first. The tiles of keys start at
    // the same positions, whatever its height is.
    const int first_row = (tiles - 1 - index) * size.prompt_rows;
    const int rows = std::min(+size.prompt_rows, rows_ - first_row);
    const int unseen = problem.FirstKey(PositionOf(problem, sequence_, first_row)) - first_key_;
    const int first_key = first_key_ + unseen / kMaxTileKeys * kMaxTileKeys;
    const int end_key = PositionOf(problem, sequence_, first_row + rows - 1) + 1;
    return {sequence_, first_row, rows, first_key, end_key, 0, end_key - first_key, 1, false};
  }

  static constexpr int PositionOf(const Problem& problem, const Sequence& sequence, int row) {
    return sequence.first_position() + static_cast<int>(problem.by_group.Divide(row).quotient);
  }

 private:
  constexpr int Tiles(TaskSize size) const {
    return is_split_ ? math::CeilDiv(rows_, kSplitTileRows)
                     : math::CeilDiv(rows_, size.prompt_rows);
  }

  Sequence sequence_;
  int rows_;
  int first_key_;
  bool is_split_;

  int shift_ = 0;
  int splits_ = 1;
};

// Whether the task's keys from `first` up to `end` include one that some row of it does not see.
//
// Such a key gets the weight 0, which does not hide a value that is NaN or infinite. So a backend
// looks for those values in such a tile of keys. If it finds any, it multiplies the tile with zeros
// in their place, and adds each, unweighted, to the sums of the rows that do see it.
constexpr bool HidesKeys(const Problem& problem, const Task& task, int first, int end) {
  const auto position_of = [&](int row) {
    return Partition::PositionOf(problem, task.sequence, task.first_row + row);
  };
  return end - 1 > position_of(0) || position_of(task.rows - 1) - first >= problem.window;
}

// Where a row of a sequence is, in the query and in the result.
struct RowPlace {
  static constexpr RowPlace Of(const Layout& layout, int key_head, int row) {
    const auto [query, member] = layout.by_group.Divide(row);
    return {static_cast<int>(query), key_head * layout.group() + static_cast<int>(member)};
  }

  constexpr std::int64_t In(const HeadStrides& strides, const Sequence& sequence) const {
    return strides.At(sequence.first_token + query, head);
  }

  int query;  // Within the sequence.
  int head;
};

// The state of the online softmax of one row: the largest score so far, before it is scaled, and
// the sum of the weights, which are relative to that.
struct alignas(8) Normalizer {
  float max, sum;
};

// The maximum of no keys. It is finite, so that subtracting it never gives NaN.
inline constexpr float kLowestScore = std::numeric_limits<float>::lowest();

// The partial results: for each query, split and head, a normalizer and a row of weighted sums.
struct Partials {
  // A row's length is a multiple of this, so that it can be moved in packs.
  static constexpr int kRowMultiple = 4;

  constexpr std::int64_t IndexOf(const Sequence& sequence, RowPlace place, int splits) const {
    const std::int64_t first = std::int64_t{sequence.index} * per_sequence +
                               std::int64_t{sequence.first_token} * per_token;
    return first * heads + (place.query * heads + place.head) * splits;
  }

  // Room is set aside for each sequence or for each token, whichever takes less. The other is 0.
  int per_sequence, per_token;
  int heads, row_length;
  Normalizer* normalizers;
  float* rows;
};

// Bounds on the tasks of any batch of a layout, and the workspace for their partial results.
class PartitionPlan {
 public:
  PartitionPlan(const Layout& layout, core::Workspace& workspace);

  bool may_split() const { return max_splits_ > 1; }
  // The most tasks for each key head.
  std::int64_t MaxPromptTasks(int prompt_rows) const;
  std::int64_t MaxSplitTasks() const;

  Partials PartialsIn(const core::Context& context) const;

 private:
  std::int64_t MaxPartialsPerHead() const;

  int tokens_, sequences_, group_;
  int max_split_queries_, max_splits_;
  Partials partials_{};
  core::Workspace::Part<Normalizer> normalizers_;
  core::Workspace::Part<float> rows_;
};

}  // namespace infini::ops::inline triops_abi::base::attention
