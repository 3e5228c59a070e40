#include "cpu/elementwise/half_table.h"

#include <cfenv>
#include <mutex>
#include <numeric>

namespace infini::ops::inline triops_abi::cpu {
namespace {

struct HalfTable {
  static void LookUp(const void* table, const Arrays& arrays, std::int64_t count) {
    const std::uint16_t* const results = static_cast<const HalfTable*>(table)->results;
    auto* const out = static_cast<std::uint16_t*>(arrays[0]);
    const auto* const in = static_cast<const std::uint16_t*>(arrays[1]);
#pragma GCC unroll 8
    for (std::int64_t i = 0; i < count; ++i) out[i] = results[in[i]];
  }

  std::once_flag is_filled;
  std::uint16_t results[kHalfValues];
};

// Returns null if the formula has no table. A table's pages are not touched until it is filled.
HalfTable* TableOf(const base::Formula& formula) {
  const DataType dtype = formula.dtype;
  HalfTable* table = nullptr;
  if (dtype != DataType::kFloat16 && dtype != DataType::kBFloat16) return table;
  if (formula.operands[0].dtype != dtype || formula.operands[1].dtype != dtype) return table;
  base::VisitFunctor(base::Filtered<base::AllFunctors, IsTabulated>{}, formula.function,
                     [&]<class F>(F) {
                       static constinit HalfTable tables[2]{};
                       table = &tables[dtype == DataType::kFloat16 ? 0 : 1];
                     });
  return table;
}

}  // namespace

Map::Kernel Tabulated(const base::Formula& formula, const Map::Kernel& computing) {
  HalfTable* const table = TableOf(formula);
  if (table == nullptr) return computing;
  const DataType dtype = formula.dtype;
  std::call_once(table->is_filled, [&] {
    std::iota(std::begin(table->results), std::end(table->results), 0);
    // The table outlives this call, so it is filled in the default floating-point environment, in
    // case the caller flushes subnormals. Chunks this small stay on this thread.
    constexpr std::size_t kChunk = 256;
    const Map chunk(core::Layout::InOrder({kChunk}, {{1}, {1}}));
    std::fenv_t environment;
    std::fegetenv(&environment);
    std::fesetenv(FE_DFL_ENV);
    for (auto* at = std::begin(table->results); at != std::end(table->results); at += kChunk)
      chunk.Execute(computing, {core::Operand{at, dtype}, core::Operand{at, dtype}});
    std::fesetenv(&environment);
  });
  return {HalfTable::LookUp, table, 2, {dtype, dtype}};
}

}  // namespace infini::ops::inline triops_abi::cpu
