// A stable counting sort of the slots by expert, and the copy of the tokens' rows to their places.
// One thread sorts: a slot's id is a few bytes, where its row is thousands.

#include <algorithm>
#include <cstring>

#include "cpu/moe/moe.h"
#include "cpu/primitives/block.h"
#include "cpu/primitives/memory.h"
#include "cpu/ragged/checks.h"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::cpu {

void CheckIds(const core::Context& context, const base::SlotIds& ids, std::int64_t slots) {
  const std::int64_t bad =
      FindFirst(slots, [ids](std::int64_t slot) { return ids.IsBad(ids[slot]); });
  if (bad < slots) ThrowBadIndex(context, ids[bad], ids.limit);
}

void Partitioner::Run(const core::Context& context,
                      const base::PartitionProblem::Data& data) const {
  const auto [slots, experts, block_size, sorted_size, block_count] = problem_;
  const base::SlotIds ids = data.ids;

  // Count.
  std::int32_t* const cursors = cursors_.In(context);
  std::fill_n(cursors, experts, 0);
  for (std::int64_t slot = 0; slot < slots; ++slot) {
    const std::int64_t id = ids[slot];
    if (ids.IsBad(id)) ThrowBadIndex(context, id, ids.limit);
    if (id >= 0) ++cursors[id];
  }

  // Scan.
  std::fill_n(data.sorted, sorted_size, static_cast<std::int32_t>(slots));
  std::fill_n(data.block_experts, block_count, -1);
  std::int64_t blocks_before = 0;
  for (std::int32_t expert = 0; expert < experts; ++expert) {
    const auto blocks = math::CeilDiv<std::int64_t>(cursors[expert], block_size);
    if (data.block_experts != nullptr)
      std::fill_n(data.block_experts + blocks_before, blocks, expert);
    cursors[expert] = static_cast<std::int32_t>(blocks_before * block_size);
    blocks_before += blocks;
  }
  if (data.offsets != nullptr) std::copy_n(cursors, experts, data.offsets);
  *(data.offsets != nullptr ? data.offsets + experts : data.total) =
      static_cast<std::int32_t>(blocks_before * block_size);

  // Place.
  for (std::int32_t slot = 0; slot < slots; ++slot) {
    const std::int64_t id = ids[slot];
    const std::int32_t position = id >= 0 ? cursors[id]++ : -1;
    if (data.inverse != nullptr) {
      data.inverse[slot] = position;
    } else if (id >= 0) {
      data.sorted[position] = slot;
    }
  }
}

void Permuter::Run(const core::Context& context, const base::PermuteProblem::Data& data) const {
  partitioner_.Run(context, data.partition);
  const std::int64_t bytes = problem_.row_bytes;
  if (bytes == 0) return;
  const std::int64_t used_rows = data.partition.offsets[problem_.experts];
  const bool streams = PaysToStream(problem_.slots() * bytes);
  char* const rows = static_cast<char*>(data.rows);
  ParallelFor(problem_.slots(), bytes, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t slot = begin; slot < end; ++slot) {
      // There are as many rows as slots, so each slot also clears one row if that is unused.
      if (slot >= used_rows) std::memset(rows + slot * bytes, 0, static_cast<std::size_t>(bytes));
      const std::int64_t row = data.partition.inverse[slot];
      if (row < 0) continue;
      const char* const from =
          static_cast<const char*>(data.input) + slot / problem_.k * problem_.input_stride_bytes;
      if (streams) {
        StreamBytes(rows + row * bytes, from, bytes);
      } else {
        CopyRow(rows + row * bytes, from, static_cast<std::size_t>(bytes));
      }
    }
    if (streams) FinishStreaming();
  });
}

}  // namespace infini::ops::inline triops_abi::cpu
