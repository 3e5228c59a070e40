#pragma once

// What a backend provides for the index family.

#include <concepts>
#include <cstdint>

#include "core/dispatch/context.h"
#include "core/tensor/operand.h"
#include "ops/elementwise/engine.h"
#include "ops/index/indexed_layout.h"

namespace infini::ops::inline triops_abi::lowering {

// Reads and fills by index, as an `IndexedLayout` describes. On the host, `Mark` throws for the
// first bad index, and must be called before `Read` and `Fill`, which trust the indices. On a
// device, all three skip a bad index and record it, and a skipped read gives `math::PoisonBits`.
template <class Indexed>
concept IndexedEngine =
    std::constructible_from<Indexed, base::IndexedLayout> &&
    requires(const Indexed indexed, const core::Context& context, void* table, const void* index,
             std::uint8_t* marks, core::Operand out, core::Operand value, WriteEnable enable,
             std::int64_t index_count, std::int64_t table_count) {
      { indexed.layout() } -> std::same_as<const base::IndexedLayout&>;
      // Checks every index. Unless `marks` is null, it gets 1 at each index and 0 elsewhere.
      indexed.Mark(context, index, marks);
      indexed.Read(context, table, index, out);
      indexed.Fill(context, table, index, value, enable);
      // Whether `Mark` and `Map::Select` would fill a copy faster than `Map::Copy` and `Fill`.
      { indexed.PrefersMask(index_count, table_count) } -> std::same_as<bool>;
    };

template <class Engines>
concept IndexEngines = MapEngine<typename Engines::Map> && IndexedEngine<typename Engines::Indexed>;

}  // namespace infini::ops::inline triops_abi::lowering
