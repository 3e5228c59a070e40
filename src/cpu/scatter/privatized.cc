// Privatized scatter, as in a histogram: any operation, with a dense index and a cached table.
//
// A task accumulates a group of segments (bin_layout.h) into a private table, and writes `out` in
// one pass over it. If groups are too few for the threads, their positions are cut into chunks with
// a table each, and a second phase merges those in order and writes `out`.

#include <algorithm>
#include <atomic>

#include "cpu/scatter/bin_layout.h"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::cpu::scatter {
namespace {

class ScatterPrivatized final : public Method {
 public:
  ScatterPrivatized(const ScatterLayout& layout, core::Workspace& workspace)
      : bins_(layout),
        chunks_(bins_.Chunks()),
        threads_(ThreadsFor(static_cast<double>(bins_.groups()) *
                            static_cast<double>(bins_.elements() + bins_.bins()) *
                            kBytesPerElement)),
        tables_(layout,
                chunks_ > 1 ? bins_.groups() * chunks_
                            : std::min<std::int64_t>(threads_, bins_.groups()),
                bins_.bins(), workspace) {}

  bool CopiesInput() const override { return bins_.layout().covers_out; }
  bool ChecksIndices() const override { return chunks_ > 1; }

  bool Run(const core::Context& context, const ScatterLayout::Data& data) const override {
    bool is_good = true;
    const auto run = [&](const Accumulator& accumulator) {
      is_good = Accumulate(context, data, accumulator);
      if (is_good && chunks_ > 1) MergeChunks(context, data, accumulator);
    };
    WithAccumulator(bins_.layout(), data.alpha, std::cref(run));
    return is_good;
  }

 private:
  bool Accumulate(const core::Context& context, const ScatterLayout::Data& data,
                  const Accumulator& accumulator) const {
    std::atomic<bool> is_good = true;
    const Span positions{0, bins_.layout().positions.size};
    ShareOut(bins_.groups() * chunks_, threads_, [&](int thread, Span tasks) {
      for (std::int64_t task = tasks.begin; task < tasks.end; ++task) {
        const BinLayout::Group group = bins_.GroupAt(task / chunks_);
        const Table table = tables_.At(context, chunks_ > 1 ? task : thread);
        const auto combine = [&](const Batch& batch) { accumulator.AccumulateBatch(table, batch); };
        accumulator.Clear(table, bins_.bins());
        if (!bins_.Read(group, data, positions.Part(task % chunks_, chunks_), std::cref(combine)))
          is_good = false;
        if (chunks_ == 1) bins_.Write(group, data, {0, bins_.bins()}, table, accumulator);
      }
    });
    return is_good;
  }

  void MergeChunks(const core::Context& context, const ScatterLayout::Data& data,
                   const Accumulator& accumulator) const {
    const std::int64_t batches = math::CeilDiv(bins_.bins(), kBatch);
    const int threads =
        ThreadsFor(static_cast<double>(bins_.groups() * chunks_ * bins_.bins()) * kBytesPerElement);
    ShareOut(bins_.groups() * batches, threads, [&](int /*thread*/, Span tasks) {
      for (std::int64_t task = tasks.begin; task < tasks.end; ++task) {
        const std::int64_t group = task / batches;
        const std::int64_t first = task % batches * kBatch;
        const Span bins{first, std::min(first + kBatch, bins_.bins())};
        const auto table = [&](std::int64_t chunk) {
          return tables_.At(context, group * chunks_ + chunk).From(first);
        };
        for (std::int64_t chunk = 1; chunk < chunks_; ++chunk)
          accumulator.MergeTable(table(0), table(chunk), bins.size());
        bins_.Write(bins_.GroupAt(group), data, bins, table(0), accumulator);
      }
    });
  }

  BinLayout bins_;
  std::int64_t chunks_;
  int threads_;
  TablePool tables_;
};

}  // namespace

std::unique_ptr<Method> MakePrivatized(const ScatterLayout& layout, core::Workspace& workspace) {
  return std::make_unique<ScatterPrivatized>(layout, workspace);
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter
