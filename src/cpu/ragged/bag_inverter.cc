#include "cpu/ragged/checks.h"
#include "cpu/ragged/ragged.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

// An entry reads and writes a few words, one of them at a random address.
constexpr std::int64_t kEntryBytes = 64;

template <class Real>
void WriteEntries(const base::BagInversion& inversion) {
  ParallelFor(inversion.count, kEntryBytes, [&](std::int64_t begin, std::int64_t end) {
    const base::BagInversion own = inversion;
    for (std::int64_t i = begin; i < end; ++i)
      own.WriteEntry(i, static_cast<const Real*>(own.weights), static_cast<Real*>(own.scales));
  });
}

}  // namespace

void BagInverter::WriteKeys(const core::Context& context, const base::BagInversion& inversion) {
  const std::int64_t bad =
      FindFirst(inversion.count, [inversion](std::int64_t i) { return !inversion.WriteKey(i); });
  if (bad < inversion.count) ThrowBadIndex(context, inversion.indices[bad], inversion.table_rows);
}

void BagInverter::WriteLists(const core::Context& /*context*/,
                             const base::BagInversion& inversion) {
  if (inversion.scale_type == DataType::kFloat64) {
    WriteEntries<double>(inversion);
  } else {
    WriteEntries<float>(inversion);
  }
  ParallelFor(inversion.table_rows + 1, sizeof(std::int64_t),
              [&](std::int64_t row, std::int64_t end) {
                const base::BagInversion own = inversion;
                for (std::int64_t i = own.OffsetOf(row); row < end; ++row) {
                  while (i < own.count && own.keys[i] < row) ++i;
                  own.offsets.Set(row, i);
                }
              });
}

}  // namespace infini::ops::inline triops_abi::cpu
