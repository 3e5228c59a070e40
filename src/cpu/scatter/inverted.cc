// Stores of short rows by inverting the index: a dense index that serves all of `out`.
//
// Each thread owns a range of destinations, and needs no other thread.
// 1. It reads the whole index, and notes the last position that names each of its destinations.
// 2. It writes its rows in order: each from that position, or out of place from `input` if none.

#include <algorithm>

#include "cpu/primitives/short_rows.h"
#include "cpu/scatter/methods.h"

namespace infini::ops::inline triops_abi::cpu::scatter {
namespace {

constexpr std::int32_t kNone = -1;
// Each thread's table ends with a spare entry, for the destinations of other threads. This keeps it
// off the next table's cache line.
constexpr std::int64_t kPadding = 2 * kCacheLine / sizeof(std::int32_t);

template <class Index>
void FindLastPositions(const Index* index, const core::Axis positions, std::int64_t num_dests,
                       const Span own, std::int32_t* lasts) {
  std::fill_n(lasts, own.size(), kNone);
  const auto spare = static_cast<std::uint64_t>(own.size());
#pragma GCC unroll 4
  for (std::int64_t p = 0; p < positions.size; ++p) {
    const std::int64_t dest = Wrapped(index[p * positions.strides[kIndex]], num_dests);
    lasts[std::min(static_cast<std::uint64_t>(dest - own.begin), spare)] =
        static_cast<std::int32_t>(p);
  }
}

// The arguments are passed by value, so that the compiler knows that the stores do not change them.
// The pitches are in bytes.
template <class Copy>
[[gnu::noinline]] void WriteRows(char* out, const char* input, std::int64_t pitch,
                                 const char* source, std::int64_t source_pitch,
                                 const std::int32_t* lasts, std::int64_t count, const Copy copy) {
  for (std::int64_t i = 0; i < count; ++i) {
    if (lasts[i] != kNone) {
      copy(out + i * pitch, source + lasts[i] * source_pitch);
    } else if (input != out) {
      copy(out + i * pitch, input + i * pitch);
    }
  }
}

class ScatterInverted final : public Method {
 public:
  ScatterInverted(const ScatterLayout& layout, core::Workspace& workspace)
      : layout_(layout),
        matrices_(layout.slice.Outer()),
        threads_(ThreadsFor(static_cast<double>(matrices_.count() * layout.destinations.count()) *
                            static_cast<double>(2 * RowBytes() + kBytesPerElement))),
        lasts_(workspace.Reserve<std::int32_t>(layout.destinations.count() + threads_ * kPadding)) {
  }

  bool CopiesInput() const override { return layout_.covers_out; }

  bool Run(const core::Context& context, const ScatterLayout::Data& data) const override {
    const int parts = std::min(threads_, ThreadCount());
    ShareOut(parts, parts, [&](int /*thread*/, Span some) {
      for (std::int64_t part = some.begin; part < some.end; ++part) {
        const Span own = Span{0, layout_.destinations.count()}.Part(part, parts);
        if (own.size() > 0) WriteRange(data, own, lasts_.In(context) + own.begin + part * kPadding);
      }
    });
    return true;
  }

 private:
  std::int64_t RowBytes() const { return layout_.RowLength() * layout_.element_size(); }

  void WriteRange(const ScatterLayout::Data& data, Span own, std::int32_t* lasts) const {
    const auto find = [&](const auto* index) {
      FindLastPositions(index, layout_.positions, layout_.destinations.count(), own, lasts);
    };
    layout_.index_type == DataType::kInt64 ? find(static_cast<const std::int64_t*>(data.index))
                                           : find(static_cast<const std::int32_t*>(data.index));
    const std::int64_t size = layout_.element_size();
    const std::int64_t pitch = layout_.destinations.inner().strides[kOut] * size;
    for (std::int64_t matrix = 0; matrix < matrices_.count(); ++matrix) {
      const core::Offsets at = matrices_.OffsetsAt(matrix);
      const std::int64_t first = at[kOut] * size + own.begin * pitch;
      VisitRowCopy(RowBytes(), [&](const auto copy) {
        WriteRows(static_cast<char*>(data.out) + first,
                  static_cast<const char*>(data.input) + first, pitch,
                  static_cast<const char*>(data.source) + at[kSource] * size,
                  layout_.positions.strides[kSource] * size, lasts, own.size(), copy);
      });
    }
  }

  ScatterLayout layout_;
  core::Layout matrices_;  // A slice of several rows has one for each.
  int threads_;
  core::Workspace::Part<std::int32_t> lasts_;
};

}  // namespace

std::unique_ptr<Method> MakeInverted(const ScatterLayout& layout, core::Workspace& workspace) {
  return std::make_unique<ScatterInverted>(layout, workspace);
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter
