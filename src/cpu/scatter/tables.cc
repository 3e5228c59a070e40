// Folds the elements into a table in the cache, and then makes one pass over the targets. Where
// bundles are few, each chunk of their positions has a table, and these are folded in order.

#include <algorithm>
#include <atomic>

#include "cpu/scatter/grid.h"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::cpu::scatter {
namespace {

class Tables final : public Writer {
 public:
  Tables(const ScatterLayout& layout, core::Workspace& workspace)
      : grid_(layout),
        chunks_(grid_.Chunks()),
        threads_(ThreadsFor(static_cast<double>(grid_.bundles()) *
                            static_cast<double>(grid_.elements() + grid_.slots()) * 16)),
        tables_(layout,
                chunks_ > 1 ? grid_.bundles() * chunks_
                            : std::min<std::int64_t>(threads_, grid_.bundles()),
                grid_.slots(), workspace) {}

  bool Copies() const override { return grid_.layout().covers; }
  bool Checks() const override { return chunks_ > 1; }

  bool Run(const core::Context& context, const ScatterLayout::Data& data) const override {
    bool is_good = true;
    const auto run = [&](const Folder& folder) {
      is_good = Fill(context, data, folder);
      if (is_good && chunks_ > 1) Join(context, data, folder);
    };
    WithFolder(grid_.layout(), data.alpha, std::cref(run));
    return is_good;
  }

 private:
  bool Fill(const core::Context& context, const ScatterLayout::Data& data,
            const Folder& folder) const {
    std::atomic<bool> is_good = true;
    const Span positions{0, grid_.layout().along.size};
    ShareOut(grid_.bundles() * chunks_, threads_, [&](int thread, Span tasks) {
      for (std::int64_t task = tasks.begin; task < tasks.end; ++task) {
        const Grid::Bundle bundle = grid_.BundleAt(task / chunks_);
        const Table table = tables_.At(context, chunks_ > 1 ? task : thread);
        const auto fold = [&](const Batch& batch) { folder.FoldSlots(table, batch); };
        folder.Clear(table, grid_.slots());
        if (!grid_.Read(bundle, data, positions.Part(task % chunks_, chunks_), std::cref(fold)))
          is_good = false;
        if (chunks_ == 1) grid_.Write(bundle, data, {0, grid_.slots()}, table, folder);
      }
    });
    return is_good;
  }

  void Join(const core::Context& context, const ScatterLayout::Data& data,
            const Folder& folder) const {
    const std::int64_t batches = math::CeilDiv(grid_.slots(), kBatch);
    const int threads =
        ThreadsFor(static_cast<double>(grid_.bundles() * chunks_ * grid_.slots()) * 16);
    ShareOut(grid_.bundles() * batches, threads, [&](int /*thread*/, Span tasks) {
      for (std::int64_t task = tasks.begin; task < tasks.end; ++task) {
        const std::int64_t bundle = task / batches;
        const std::int64_t first = task % batches * kBatch;
        const Span slots{first, std::min(first + kBatch, grid_.slots())};
        const auto table = [&](std::int64_t chunk) {
          return tables_.At(context, bundle * chunks_ + chunk).From(first);
        };
        for (std::int64_t chunk = 1; chunk < chunks_; ++chunk)
          folder.FoldTable(table(0), table(chunk), slots.size());
        grid_.Write(grid_.BundleAt(bundle), data, slots, table(0), folder);
      }
    });
  }

  Grid grid_;
  std::int64_t chunks_;
  int threads_;
  TableStock tables_;
};

}  // namespace

std::unique_ptr<Writer> MakeTables(const ScatterLayout& layout, core::Workspace& workspace) {
  return std::make_unique<Tables>(layout, workspace);
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter
