// Copies each token's keys and values to its slot. Threads share the tokens.

#include "cpu/attention/attention.h"
#include "cpu/primitives/block.h"
#include "cpu/ragged/checks.h"
#include "cpu/runtime/parallel.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

using base::attention::CacheWriteData;
using base::attention::CacheWriteLayout;

template <class Word>
void WriteToken(const CacheWriteLayout& layout, const CacheWriteData& data, std::int64_t token,
                std::int64_t slot) {
  const std::int64_t page = slot / layout.page_size, place = slot % layout.page_size;
  for (const int side : {base::attention::kKeys, base::attention::kValues}) {
    const auto& source = layout.sources[side];
    const auto& cache = layout.caches[side];
    for (std::int64_t head = 0; head < layout.heads; ++head) {
      Word* const to = static_cast<Word*>(data.caches[side]) + cache.At(page, place, head);
      const Word* const from =
          static_cast<const Word*>(data.sources[side]) + source.At(token, head);
      if (cache.element == 1 && source.element == 1) {
        CopyRow(to, from, static_cast<std::size_t>(layout.head_size) * sizeof(Word));
      } else {
        CopyStrided(to, cache.element, from, source.element, layout.head_size);
      }
    }
  }
}

}  // namespace

void CacheWriter::Run(const core::Context& context, const CacheWriteData& data) const {
  const auto slot_of = [&](std::int64_t token) { return data.slots[token * layout_.slot_stride]; };
  const std::int64_t bad =
      FindFirst(layout_.tokens, [&](std::int64_t token) { return layout_.IsBad(slot_of(token)); });
  if (bad < layout_.tokens) ThrowBadIndex(context, slot_of(bad), layout_.slots);
  if (layout_.tokens == 0) return;
  const auto size = static_cast<std::int64_t>(ElementSize(layout_.dtype));
  const auto write = size == 2 ? WriteToken<std::uint16_t> : WriteToken<std::uint32_t>;
  // A key and a value are each read and written.
  ParallelFor(layout_.tokens, 4 * layout_.heads * layout_.head_size * size,
              [&](std::int64_t begin, std::int64_t end) {
                for (std::int64_t token = begin; token < end; ++token) {
                  if (const std::int64_t slot = slot_of(token); slot != CacheWriteLayout::kSkipped)
                    write(layout_, data, token, slot);
                }
              });
}

}  // namespace infini::ops::inline triops_abi::cpu
