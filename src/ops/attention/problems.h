#pragma once

// The canonical layouts of the attention family. What is `constexpr` here is device code too.
// Strides are in elements.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "core/runtime/fault.h"
#include "infini/ops/data_type.h"
#include "math/divider.h"
#include "math/types.h"
#include "ops/attention/integers.h"

namespace infini::ops::inline triops_abi::base::attention {

// Positions, and the rows of a query (its tokens times its heads), are counted in `int`.
inline constexpr std::int64_t kMaxCount = std::int64_t{1} << 30;
inline constexpr std::int64_t kMaxHeads = std::int64_t{1} << 16;

// Calls `visitor` with a zero of the type that stores float16, bfloat16 or float32.
template <class Visitor>
constexpr auto VisitElement(DataType dtype, const Visitor& visitor) {
  if (dtype == DataType::kFloat16) return visitor(math::Float16{});
  if (dtype == DataType::kBFloat16) return visitor(math::BFloat16{});
  return visitor(float{});
}

struct Range {
  std::int64_t begin, end;
};

// Of [tokens, heads, head size].
struct HeadStrides {
  constexpr std::int64_t At(std::int64_t token_index, std::int64_t head_index) const {
    return token_index * token + head_index * head;
  }

  std::int64_t token, head, element;
};

// Of [pages, page size, heads, head size]. The strides of a page are those of its tokens.
struct PagedStrides : HeadStrides {
  constexpr std::int64_t At(std::int64_t page_index, std::int64_t token_index,
                            std::int64_t head_index) const {
    return page_index * page + HeadStrides::At(token_index, head_index);
  }

  std::int64_t page;
};

// The members of a pair of keys and values.
inline constexpr int kKeys = 0;
inline constexpr int kValues = 1;

struct RotaryLayout {
  // The query or the key. Its page is an item of the batch.
  struct Operand {
    std::int64_t heads;
    PagedStrides strides;
  };

  constexpr std::int64_t heads() const { return query.heads + key.heads; }

  DataType dtype, table_dtype;
  std::int64_t batch, tokens;  // The shape of the positions.
  std::int64_t position_batch_stride, position_stride;
  Operand query, key;
  std::int64_t table_rows, table_row_stride, table_stride;
  std::int64_t pairs;   // How many are rotated in each head.
  std::int64_t offset;  // The first element of a head that is rotated.
  bool is_neox, inverse;
};

struct RotaryData {
  Integers positions;
  void *query, *key;
  const void* table;
};

struct CacheWriteLayout {
  static constexpr std::int64_t kSkipped = -1;

  constexpr bool IsBad(std::int64_t slot) const { return slot < kSkipped || slot >= slots; }

  DataType dtype;
  std::int64_t tokens, heads, head_size;
  std::int64_t page_size, slots;
  std::int64_t slot_stride;
  std::array<HeadStrides, 2> sources;
  std::array<PagedStrides, 2> caches;
};

struct CacheWriteData {
  Integers slots;
  std::array<const void*, 2> sources;
  std::array<void*, 2> caches;
};

struct Layout {
  constexpr int group() const { return static_cast<int>(by_group.divisor()); }

  DataType dtype;
  int tokens, heads, key_heads, head_size, sequences;
  math::Divider<std::uint32_t> by_group, by_page_size;
  std::int64_t pages;
  int capacity;      // The positions that a row of the block table holds.
  int window;        // `kMaxCount` if there is none.
  float log2_scale;  // The scale of the scores times log2(e).
  HeadStrides query_strides, out_strides;
  std::array<PagedStrides, 2> cache_strides;
  std::int64_t table_row_stride, table_stride, starts_stride, lengths_stride;
  int uniform_queries;  // Of each sequence, if there are no starts.
  bool is_cumulative;
};

// One with no queries takes no part.
struct Sequence {
  constexpr int first_position() const { return length - queries; }
  // The softmax's weights are divided by 2 to this power, which exceeds the length. They then add
  // up to less than 1, so the weighted sum of the values cannot overflow before it is normalised.
  constexpr int weight_shift() const {
    return static_cast<int>(std::bit_width(static_cast<unsigned>(length)));
  }

  int index = 0;
  int first_token = 0;
  int queries = 0;
  int length = 0;
};

// One call of `PagedAttention`. The starts, the lengths and the block table come from the user, so
// `Check` finds bad data, and `SequenceAt` is safe whatever they are.
struct Problem : Layout {
  struct Flaw {
    bool is_found = false;
    core::Fault::Kind kind{};
    std::int64_t value = 0, limit = 0;
  };

  constexpr Flaw Check(int s) const { return Check(GivenAt(s)); }

  // A sequence with bad data has no queries.
  constexpr Sequence SequenceAt(int s) const {
    const Given given = GivenAt(s);
    if (Check(given).is_found || given.begin == given.end) return {s};
    return {s, static_cast<int>(given.begin), static_cast<int>(given.end - given.begin),
            static_cast<int>(given.length)};
  }

  // The tokens before the first sequence, and those after the last.
  constexpr std::array<Range, 2> PaddingTokens() const {
    const auto bound = [this](int s) {
      return std::clamp<std::int64_t>(Start(s, FetchStart(s)), 0, +tokens);
    };
    return {{{0, bound(0)}, {bound(sequences), tokens}}};
  }

  // The first key that the query at `position` sees.
  constexpr int FirstKey(int position) const {
    return position < window ? 0 : position - window + 1;
  }

  // The entries of its row of the block table that a sequence with queries uses.
  constexpr Range UsedEntries(const Sequence& sequence) const {
    return {by_page_size.Divide(FirstKey(sequence.first_position())).quotient,
            by_page_size.Divide(sequence.length - 1).quotient + 1};
  }

  constexpr Integers::Fetched FetchPage(int s, std::int64_t entry) const {
    return table.Fetch(s * table_row_stride + entry * table_stride);
  }
  constexpr std::int64_t Page(int s, std::int64_t entry) const {
    return table.Value(FetchPage(s, entry));
  }

  constexpr bool IsPage(std::int64_t page) const {
    return static_cast<std::uint64_t>(page) < static_cast<std::uint64_t>(pages);
  }

  const void* query;
  std::array<const void*, 2> caches;
  Integers table, starts, lengths;
  void* out;

 private:
  struct Given {
    std::int64_t begin, end, length;
  };

  constexpr Integers::Fetched FetchStart(int s) const {
    return starts ? starts.Fetch(s * starts_stride) : Integers::Fetched{};
  }
  constexpr std::int64_t Start(int s, Integers::Fetched fetched) const {
    return starts ? starts.Value(fetched) : std::int64_t{s} * uniform_queries;
  }

  constexpr Given GivenAt(int s) const {
    const Integers::Fetched begin = FetchStart(s), end = FetchStart(s + 1);
    const auto own = static_cast<std::uint64_t>(lengths[s * lengths_stride]);
    const auto next =
        static_cast<std::uint64_t>(lengths[(s + (is_cumulative ? 1 : 0)) * lengths_stride]);
    return {Start(s, begin), Start(s + 1, end),
            static_cast<std::int64_t>(is_cumulative ? next - own : +own)};
  }

  constexpr Flaw Check(const Given& given) const {
    using Kind = core::Fault::Kind;
    const auto [begin, end, length] = given;
    if (begin < 0 || begin > tokens) return {true, Kind::kBadOffset, begin, tokens};
    if (end < begin || end > tokens) return {true, Kind::kBadOffset, end, tokens};
    return {begin < end && (length < end - begin || length > capacity), Kind::kBadSequence, length,
            capacity};
  }
};

}  // namespace infini::ops::inline triops_abi::base::attention
