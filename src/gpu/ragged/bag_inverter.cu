// The steps of `base::BagInversion` around its sort, with a thread for each index and each row.

#include <algorithm>
#include <cstdint>

#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/record.cuh"
#include "gpu/ragged/ragged.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

__global__ void __launch_bounds__(kThreads)
    WriteBagKeys(const base::BagInversion inversion, const FaultSink faults) {
  GridDependencySync();
  ForEachTile<1>(inversion.count, [&](std::int64_t i) {
    if (!inversion.WriteKey(i))
      RecordFault(faults, core::Fault::Kind::kIndexOutOfRange, inversion.indices[i],
                  inversion.table_rows);
  });
}

__global__ void __launch_bounds__(kThreads)
    WriteBagLists(const base::BagInversion inversion, const std::int64_t items) {
  GridDependencySync();
  ForEachTile<1>(items, [&](std::int64_t i) {
    if (i <= inversion.table_rows) inversion.offsets.Set(i, inversion.OffsetOf(i));
    if (i >= inversion.count) return;
    if (inversion.scale_type == DataType::kFloat64) {
      inversion.WriteEntry(i, static_cast<const double*>(inversion.weights),
                           static_cast<double*>(inversion.scales));
    } else {
      inversion.WriteEntry(i, static_cast<const float*>(inversion.weights),
                           static_cast<float*>(inversion.scales));
    }
  });
}

}  // namespace

void BagInverter::WriteKeys(const core::Context& context, const base::BagInversion& inversion) {
  Launch(context, WriteBagKeys, WithPdl(TileGrid(inversion.count, 1)), inversion, SinkFor(context));
}

void BagInverter::WriteLists(const core::Context& context, const base::BagInversion& inversion) {
  const std::int64_t items = std::max(inversion.count, inversion.table_rows + 1);
  Launch(context, WriteBagLists, WithPdl(TileGrid(items, 1)), inversion, items);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
