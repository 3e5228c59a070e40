#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <span>
#include <string>
#include <utility>

#include "support/array.h"

#include "support/library.h"

namespace infini::ops::testing {

// Data that sorting and selection treat differently. An integer dtype has its lowest value for
// -inf, and its highest for NaN.
enum class Pattern {
  kRandom,  // Normal floats, or integers from the whole range.
  kAllEqual,
  kSorted,
  kReversed,
  kFewValued,
  kMostlyMinusInfinity,
  kAllNan,        // With any sign and payload.
  kZerosAndNans,  // Zeros of both signs, such NaNs, and a few ones.
  kNarrow,        // Keys that differ only in their lowest bits.
  kClustered,     // Those, and a few from the whole range.
  kMixed,         // `Draw::Element`: small numbers, extremes and arbitrary bits.
};

inline constexpr std::array kAllPatterns{
    Pattern::kRandom,    Pattern::kAllEqual,     Pattern::kSorted,
    Pattern::kReversed,  Pattern::kFewValued,    Pattern::kMostlyMinusInfinity,
    Pattern::kAllNan,    Pattern::kZerosAndNans, Pattern::kNarrow,
    Pattern::kClustered, Pattern::kMixed};

std::string NameOf(Pattern pattern);

// Sets and uploads every element. A sorted array is so along each of its dimensions.
void FillWith(Pattern pattern, Array& array, std::uint64_t seed = 0);

Array Patterned(Pattern pattern, Device device, DataType dtype, const Shape& shape,
                const Placement& placement = {});

// The random choices of one case of a property test.
class Draw {
 public:
  // A fuzzer's `guide` makes the choices while it lasts, but for those of the elements.
  Draw(Device device, std::uint64_t seed, std::span<const std::uint8_t> guide = {})
      : device_(device), seed_(seed), engine_(seed), guide_(guide) {}

  // Sets the guide aside while it lives.
  class Unguided {
   public:
    explicit Unguided(Draw& draw) : draw_(draw), guide_(std::exchange(draw.guide_, {})) {}
    Unguided(const Unguided&) = delete;
    Unguided& operator=(const Unguided&) = delete;
    ~Unguided() { draw_.guide_ = guide_; }

   private:
    Draw& draw_;
    std::span<const std::uint8_t> guide_;
  };

  std::uint64_t seed() const { return seed_; }

  std::size_t Below(std::size_t limit) {
    return (guide_.empty() ? engine_() : Follow(limit)) % limit;
  }
  bool OneIn(std::size_t n) { return Below(n) == 0; }
  template <class T>
  T Of(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

  DataType Type() { return kAllTypes[Below(kAllTypes.size())]; }
  // From 0-dim and empty to several blocks' and threads' worth, with lengths around the pack sizes.
  Shape AnyShape();
  // Mostly short rows, and few enough elements for an emulated GPU to sort.
  Shape SmallShape();
  // One that broadcasts to `shape`.
  Shape Part(const Shape& shape);
  // A valid `dim`, positive or negative. `axis` gets it counted from the front.
  std::int64_t Dim(const Shape& shape, std::size_t& axis);
  // Small numbers, so that some are equal, as well as extremes, NaN and arbitrary bits.
  std::uint64_t Element(DataType dtype);

  // Each of these is permuted, padded, stepped, reversed or misaligned now and then.
  Array Output(DataType dtype, const Shape& shape);
  // An input may also have strides of zero, unless the test may use it as `out`.
  Array Input(DataType dtype, const Shape& shape, bool is_writable = false);
  // An input in any `Pattern`.
  Array Keys(DataType dtype, const Shape& shape, bool is_writable = false);
  Array Mask(const Shape& shape);
  // Values from `lowest` up to `limit`.
  Array Index(const Shape& shape, std::int64_t lowest, std::int64_t limit);
  // Puts the next array on the host.
  Draw& OnHost(bool is_on_host = true);

  // What was drawn, for a failure's message.
  const std::string& log() const { return log_; }
  void Note(const std::string& line) { log_ += line + "\n"; }

 private:
  std::uint64_t Follow(std::size_t limit);
  Placement AnyPlacement(const Shape& shape, bool may_repeat);
  Array Filled(DataType dtype, const Shape& shape, bool may_repeat, const BitsAt& bits_at);
  Array Make(DataType dtype, const Shape& shape, bool may_repeat);

  Device device_;
  bool next_is_on_host_ = false;
  std::uint64_t seed_;
  std::mt19937_64 engine_;
  std::span<const std::uint8_t> guide_;
  std::string log_;
};

}  // namespace infini::ops::testing
