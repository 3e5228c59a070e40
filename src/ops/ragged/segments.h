#pragma once

// What is `constexpr` here is device code too.

#include <cstdint>

#include "core/runtime/fault.h"
#include "infini/ops/data_type.h"
#include "ops/partition_point.h"

namespace infini::ops::inline triops_abi::base {

// A contiguous array of int32 or int64, or none.
class IntegerArray {
 public:
  IntegerArray() = default;
  IntegerArray(const void* data, DataType dtype) {
    void* const memory = const_cast<void*>(data);
    if (dtype == DataType::kInt64) {
      wide_ = static_cast<std::int64_t*>(memory);
    } else {
      narrow_ = static_cast<std::int32_t*>(memory);
    }
  }

  constexpr explicit operator bool() const { return wide_ != nullptr || narrow_ != nullptr; }

  constexpr std::int64_t operator[](std::int64_t i) const {
    return wide_ != nullptr ? wide_[i] : narrow_[i];
  }

  // Calls `visitor` with the typed pointer, which keeps the choice out of its loops.
  template <class Visitor>
  constexpr auto Visit(const Visitor& visitor) const {
    return wide_ != nullptr ? visitor(wide_) : visitor(narrow_);
  }

  constexpr void Set(std::int64_t i, std::int64_t value) const {
    if (wide_ != nullptr) {
      wide_[i] = value;
    } else {
      narrow_[i] = static_cast<std::int32_t>(value);
    }
  }

 private:
  std::int64_t* wide_ = nullptr;
  std::int32_t* narrow_ = nullptr;
};

// Cuts the `length` rows of each batch into `count` consecutive segments. The bounds come from the
// user, so `Check` finds those that are bad data, and `Rows` is safe whatever they are.
struct Segments {
  enum class Kind {
    kOffsets,  // Where each segment starts, and then where the last ends.
    kStarts,   // The same without that end, which is `length`.
    kEnds,     // The running sum of the segments' lengths.
    kUniform,  // There are no bounds: each segment has `uniform_length` rows.
  };

  struct Range {
    std::int64_t begin, end;
  };

  struct Flaw {
    bool is_found = false;
    core::Fault::Kind kind{};
    std::int64_t value = 0;
  };

  // The position in `bounds` of the start of the batch's first segment. For `kEnds` that start is
  // not stored, and this is one before the batch's first end.
  constexpr std::int64_t Origin(std::int64_t batch) const {
    return batch * (kind == Kind::kOffsets ? count + 1 : +count) - (kind == Kind::kEnds ? 1 : 0);
  }

  // Where segment `i` starts. For `i` equal to `count`, where the last one ends.
  constexpr std::int64_t Bound(std::int64_t batch, std::int64_t i) const {
    if (kind == Kind::kUniform) return i * uniform_length;
    if (kind == Kind::kEnds && i == 0) return 0;
    if (kind == Kind::kStarts && i == count) return length;
    return bounds[Origin(batch) + i];
  }

  // Whether segment `i` has both its bounds in memory, and is neither the first nor the last.
  constexpr bool IsInner(std::int64_t i) const {
    return kind != Kind::kUniform && i > 0 && i + 1 < count;
  }

  constexpr Range Given(std::int64_t batch, std::int64_t i) const {
    if (!IsInner(i)) return {Bound(batch, i), Bound(batch, i + 1)};
    const std::int64_t at = Origin(batch) + i;
    return bounds.Visit([at](const auto* typed) { return Range{typed[at], typed[at + 1]}; });
  }

  // The segment that contains all of `rows`, or -1. There is at least one segment, and one row.
  constexpr std::int64_t Containing(std::int64_t batch, Range rows) const {
    const std::int64_t ends = Origin(batch) + 1;
    const std::int64_t i =
        kind == Kind::kUniform ? rows.begin / uniform_length : bounds.Visit([&](const auto* typed) {
          return PartitionPoint(0, count - 1,
                                [&](std::int64_t k) { return typed[ends + k] <= rows.begin; });
        });
    const Range given = Given(batch, i);
    return given.begin <= rows.begin && given.end >= rows.end ? i : -1;
  }

  // `given`, cut to the rows that exist.
  constexpr Range Rows(Range given) const {
    const std::int64_t begin = given.begin < 0 ? 0 : given.begin > length ? +length : +given.begin;
    return {begin, given.end < begin ? +begin : given.end > length ? +length : +given.end};
  }

  // What is wrong with the `given` bounds of segment `i`. The limit of the fault is `length`.
  constexpr Flaw Check(std::int64_t i, Range given) const {
    const auto [begin, end] = given;
    if (IsInner(i) && begin >= 0 && begin <= end && end <= length) return {};
    const bool is_last = i + 1 == count;
    const bool misses_end = end > length || (is_last && must_cover && end != length);
    if (kind == Kind::kEnds) {
      const std::uint64_t size =
          static_cast<std::uint64_t>(end) - static_cast<std::uint64_t>(begin);
      if (end < begin)
        return {true, core::Fault::Kind::kBadLength, static_cast<std::int64_t>(size)};
      return {is_last && misses_end, core::Fault::Kind::kWrongTotalLength, end};
    }
    if (begin < 0 || begin > length || (i == 0 && must_cover && begin != 0))
      return {true, core::Fault::Kind::kBadOffset, begin};
    return {end < begin || misses_end, core::Fault::Kind::kBadOffset, end};
  }

  Kind kind;
  IntegerArray bounds;
  std::int64_t count;
  std::int64_t length;
  bool must_cover;  // Whether it is bad data if a row belongs to no segment.
  std::int64_t uniform_length = 0;
};

}  // namespace infini::ops::inline triops_abi::base
