// Top-k by radix select and a sort, for k above the limit of topk_hierarchical.cu.
// 1. `RadixSelect` finds the key of rank k - 1 in each row.
// 2. `TopkCountSelected`, if blocks share a row, counts the keys that each block will keep.
// 3. `TopkCompactSelected` copies the k selected elements to the workspace, in index order.
// 4. A stable sort orders them, and `TopkRemapIndices` turns its indices into the input's.

#include <optional>

#include "gpu/select/algorithms.h"
#include "gpu/select/radix_select.cuh"
#include "gpu/sort/sorter.h"
#include "gpu/sort/staging.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

struct SelectCounts {
  UInt64 num_below, num_inside;
};

// This block's packs: one contiguous range, so that the compaction keeps the row's order.
template <class Word>
struct ChunkBounds {
  __device__ ChunkBounds(const RowView<Word>& row, const RowChunk& chunk) {
    const std::int64_t size =
        math::CeilDiv(row.packs(), chunk.chunks * kPacksPerBlock<Word>) * kPacksPerBlock<Word>;
    begin = chunk.index * size;
    end = std::min(begin + size, row.packs());
  }

  std::int64_t begin, end;
};

template <class Word>
__global__ void __launch_bounds__(kSelectThreads, 2)
    TopkCountSelected(const TRIOPS_GRID_CONSTANT DeviceRows rows, const Data data,
                      const OrderOf<Word> order, const unsigned chunks,
                      const SelectState<KeyOf<Word>>* states, SelectCounts* chunk_counts) {
  const RowChunk chunk(rows, chunks);
  const auto range = states[chunk.row].range;
  const RowView<Word> row = rows.Input<Word>(data, rows.StartsOf(chunk.row));
  const ChunkBounds<Word> bounds(row, chunk);
  unsigned num_below = 0;
  unsigned num_inside = 0;
  for (std::int64_t first = bounds.begin; first < bounds.end; first += kPacksPerBlock<Word>) {
    const KeyBatch<Word> batch(row, order, PacksFrom(first + threadIdx.x, kSelectThreads));
    num_below += __popc(batch.MaskOf([&](KeyOf<Word> key) { return key < range.low; }));
    num_inside += __popc(batch.MaskOf([&](KeyOf<Word> key) { return range.Contains(key); }));
  }
  const UInt64 both = BlockPrefixSum(UInt64{num_below} << 32 | num_inside).total;
  if (threadIdx.x == 0) chunk_counts[chunk.block] = {both >> 32, both & ~0U};
}

template <class Word>
struct Selected {
  Word* elements;
  std::int64_t* indices;
  std::int64_t k;
};

template <class Word>
__global__ void __launch_bounds__(kSelectThreads, 2)
    TopkCompactSelected(const TRIOPS_GRID_CONSTANT DeviceRows rows, const Data data,
                        const OrderOf<Word> order, const unsigned chunks,
                        const SelectState<KeyOf<Word>>* states, const SelectCounts* chunk_counts,
                        const Selected<Word> selected) {
  const RowChunk chunk(rows, chunks);
  const auto range = states[chunk.row].range;
  CandidateFilter<KeyOf<Word>, UInt64> filter{range.low, range.high,
                                              static_cast<UInt64>(selected.k) - range.num_below};
  // Start behind what the row's earlier blocks keep.
  SelectCounts earlier{0, 0};
  for (std::int64_t block = chunk.row * chunks + threadIdx.x; block < chunk.block;
       block += kSelectThreads) {
    earlier.num_below += chunk_counts[block].num_below;
    earlier.num_inside += chunk_counts[block].num_inside;
  }
  filter.num_below = BlockPrefixSum(earlier.num_below).total;
  __syncthreads();
  filter.num_inside = BlockPrefixSum(earlier.num_inside).total;

  const RowView<Word> row = rows.Input<Word>(data, rows.StartsOf(chunk.row));
  const ChunkBounds<Word> bounds(row, chunk);
  // The selected positions of each step are staged here, so that the writes are coalesced.
  __shared__ std::uint16_t positions[kSelectThreads * KeyBatch<Word>::kSize];
  for (std::int64_t first = bounds.begin; first < bounds.end; first += kPacksPerBlock<Word>) {
    const UInt64 kept = filter.kept();
    filter.Compact(
        KeyBatch<Word>(row, order, PacksFrom(first + threadIdx.x * KeyBatch<Word>::kPacks)),
        [&](UInt64 slot, int i) {
          positions[slot - kept] =
              static_cast<std::uint16_t>(threadIdx.x * KeyBatch<Word>::kSize + i);
        });
    for (unsigned i = threadIdx.x; i < filter.kept() - kept; i += kSelectThreads) {
      const std::int64_t source = row.FirstIndexOf(first) + positions[i];
      const std::int64_t destination = chunk.row * selected.k + static_cast<std::int64_t>(kept + i);
      selected.elements[destination] = row[source];
      selected.indices[destination] = source;
    }
  }
}

// Replaces each index into the selected elements by that element's index in the input.
template <class Index>
__global__ void __launch_bounds__(kThreads)
    TopkRemapIndices(const TRIOPS_GRID_CONSTANT DeviceRows rows, Index* indices,
                     const std::int64_t* sources, const math::Divider<std::uint64_t> inner,
                     const bool is_columnar) {
  const std::int64_t position = rows.Block() * kThreads + threadIdx.x;
  if (position >= rows.count * rows.length) return;
  const auto [outer, rest] = inner.Divide(static_cast<std::uint64_t>(position));
  const auto row = static_cast<std::int64_t>(is_columnar ? rest : outer);
  const auto column = static_cast<std::int64_t>(is_columnar ? outer : rest);
  Index& index = indices[rows.StartsOf(row)[SortProblem::kIndices] +
                         column * rows.steps[SortProblem::kIndices]];
  index = static_cast<Index>(sources[row * rows.length + index]);
}

}  // namespace

SortMethod PlanTopkRadix(const SortProblem& problem, core::Workspace& workspace, std::int64_t k) {
  SortProblem of_selected = problem;
  of_selected.rows.length = k;
  of_selected.rows = WithDenseRows(of_selected.rows, SortProblem::kInput);
  const DeviceRows rows(problem);
  const DeviceRows selected_rows(of_selected);
  const bool is_columnar = problem.rows.IsColumnar(SortProblem::kIndices);
  const math::Divider<std::uint64_t> inner(is_columnar ? rows.count : k);
  return VisitKeyWidth(problem, [&]<class Word>(Word, OrderOf<Word> order) {
    const auto elements = workspace.Reserve<Word>(rows.count * k);
    const auto indices = workspace.Reserve<std::int64_t>(rows.count * k);
    std::optional<RadixSelect<Word>> selection;
    core::Workspace::Part<SelectCounts> chunk_counts;
    std::optional<Sorter> sorter;
    workspace.Share(
        [&] {
          selection.emplace(problem, workspace);
          chunk_counts = workspace.Reserve<SelectCounts>(rows.count * selection->chunks());
        },
        [&] { sorter.emplace(of_selected, workspace); });
    const Grid grid{rows.count * selection->chunks(), kSelectThreads};
    return [=, select = *selection](const core::Context& context, const Data& data) {
      const Selected<Word> selected{elements.In(context), indices.In(context), k};
      select.Narrow(context, data, {k - 1, NanPolicy::kRankLast}, k);
      if (select.chunks() > 1)
        LaunchOverRows(context, TopkCountSelected<Word>, grid, rows, data, order, select.chunks(),
                       select.states(context), chunk_counts.In(context));
      LaunchOverRows(context, TopkCompactSelected<Word>, grid, rows, data, order, select.chunks(),
                     select.states(context), chunk_counts.In(context), selected);
      sorter->Run(context, Data{selected.elements, data.values, data.indices});
      const auto remap = [&]<class Index>(Index* out) {
        LaunchOverRows(context, TopkRemapIndices<Index>, {math::CeilDiv(rows.count * k, kThreads)},
                       selected_rows, out, selected.indices, inner, is_columnar);
      };
      if (rows.has_int64_indices) return remap(static_cast<std::int64_t*>(data.indices));
      remap(static_cast<std::int32_t*>(data.indices));
    };
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
