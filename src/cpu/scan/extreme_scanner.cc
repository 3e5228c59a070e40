#include "cpu/scan/extreme_scanner.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <limits>
#include <type_traits>
#include <utility>

#include "cpu/primitives/walk.h"
#include "cpu/runtime/parallel.h"
#include "cpu/scan/tuning.h"
#include "math/divider.h"
#include "math/word_reducers.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

constexpr std::size_t kInput = 0;
constexpr std::size_t kOut = 1;

}  // namespace

// `Element` is float, double, a signed integer that also stands for the unsigned one, or a word for
// any dtype of its size. Words are compared by integer keys, which takes three times the
// instructions.
template <class Element, class Index>
class ExtremeScanner::Call {
  using Word = math::WordOf<Element>;
  static constexpr bool kComparesNumbers = std::is_signed_v<Element>;

 public:
  Call(const ExtremeScanner& plan, const Word* input, Word* values, Index* indices,
       std::int64_t* winners)
      : plan_(plan),
        ranking_(plan.spec_),
        input_(input),
        values_(values),
        indices_(indices),
        winners_(winners) {}

  void Run() const {
    const std::int64_t chunks =
        std::clamp<std::int64_t>(ThreadCount() / plan_.strips_, 1, plan_.max_chunks_);
    if (chunks > 1) RunPass<false>(chunks);
    RunPass<true>(chunks);
  }

 private:
  using SignedWord = std::make_signed_t<Word>;
  using Key = std::conditional_t<kComparesNumbers, Element, SignedWord>;

  // Maps elements to keys, of which the largest wins.
  class Ranking {
   public:
    explicit Ranking(const math::ReduceSpec& spec) : words_(spec) {
      constexpr auto kSign = static_cast<Word>(std::numeric_limits<SignedWord>::lowest());
      if (spec.kind == math::ReduceSpec::Kind::kMin)
        flip_ = IsFloatingPoint(spec.dtype) ? kSign : static_cast<Word>(~0ULL);
      if (IsUnsigned(spec.dtype)) flip_ ^= kSign;
    }

    Key KeyOf(Word element) const {
      if constexpr (kComparesNumbers) {
        return std::bit_cast<Key, Word>(element ^ flip_);
      } else {
        return words_.KeyOf(element);
      }
    }

   private:
    math::Extremes<Word, Word, SignedWord> words_;
    Word flip_ = 0;  // Reverses the order for a minimum, and makes unsigned integers signed.
  };

  struct Best {
    // A later element wins a tie, and NaN always wins.
    bool YieldsTo(Key offered) const { return (offered >= key) | (offered != offered); }

    void Offer(const Ranking& ranking, Word element, std::int64_t at) {
      const Key offered = ranking.KeyOf(element);
      if (!(offered < key) && YieldsTo(offered)) [[unlikely]]
        *this = {offered, element, static_cast<Index>(at)};
    }

    // The same for one that is kept in registers. New extremes are frequent in short rows and among
    // ties, so for integers this has no branch. The compiler would make one of `?:`.
    void OfferInRow(const Ranking& ranking, Word element, std::int64_t at) {
      if constexpr (kComparesNumbers && std::is_integral_v<Element>) {
        const Key offered = ranking.KeyOf(element);
        index = std::max(index, static_cast<Index>(at & -std::int64_t{offered >= key}));
        key = std::max(key, offered);
        bits = static_cast<Word>(ranking.KeyOf(static_cast<Word>(key)));
      } else {
        Offer(ranking, element, at);
      }
    }

    Key key;
    Word bits;
    Index index;
  };

  // Without `kWrites` it only finds the winners, which nothing needs of the last chunk.
  template <bool kWrites>
  void RunPass(std::int64_t chunks) const {
    const base::RowLayout& segments = plan_.segments_;
    const std::int64_t width = plan_.width_;
    const std::int64_t strips = plan_.strips_;
    const std::int64_t bytes = math::CeilDiv(segments.length, chunks) * width *
                               std::int64_t{2 * sizeof(Word) + sizeof(Index)};
    ParallelFor(
        (kWrites ? chunks : chunks - 1) * strips, bytes, [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t chunk = begin / strips; chunk * strips < end; ++chunk) {
            const Span along = Span{0, segments.length}.Part(chunk, chunks);
            ForEachRun(segments.starts, std::max<std::int64_t>(begin - chunk * strips, 0) * width,
                       std::min((end - chunk * strips) * width, segments.count()),
                       [&](const cpu::Run& run) {
                         width == 1 ? ScanRows<kWrites>(run, chunk, along)
                                    : ScanColumns<kWrites>(run, chunk, along);
                       });
          }
        });
  }

  std::int64_t& WinnerOf(std::int64_t chunk, std::int64_t segment) const {
    return winners_[chunk * plan_.segments_.count() + segment];
  }

  // What the scan of a chunk starts with, for a segment that begins at `input`: its own first
  // element, or with `kWrites` the best of the earlier chunks if there are any.
  template <bool kWrites>
  Best StartOf(std::int64_t chunk, Span along, std::int64_t segment, const Word* input) const {
    const std::int64_t step = plan_.segments_.steps[kInput];
    const std::int64_t first = kWrites ? 0 : along.begin;
    Best best{ranking_.KeyOf(input[first * step]), input[first * step], static_cast<Index>(first)};
    for (std::int64_t earlier = 0; kWrites && earlier < chunk; ++earlier) {
      const std::int64_t at = WinnerOf(earlier, segment);
      best.Offer(ranking_, input[at * step], at);
    }
    return best;
  }

  // Whether an element of a contiguous block may replace `best`.
  static bool Reaches(const Ranking& ranking, const Word* block, Key best) {
    Word hits = 0;
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < kExtremeBlock; ++i) hits |= ranking.KeyOf(block[i]) < best ? 0 : 1;
    return hits != 0;
  }

  template <bool kWrites>
  void ScanRows(const cpu::Run& run, std::int64_t chunk, Span along) const {
    const Ranking ranking = ranking_;
    const core::Offsets steps = plan_.segments_.steps;
    const core::Offsets across = plan_.segments_.starts.inner().strides;
    const bool is_contiguous = steps[kInput] == 1 && steps[kOut] == 1;
    for (std::int64_t r = 0; r < run.length; ++r) {
      const Word* const input = input_ + run.at[kInput] + r * across[kInput];
      Word* const values = values_ + run.at[kOut] + r * across[kOut];
      Index* const indices = indices_ + run.at[kOut] + r * across[kOut];
      Best best = StartOf<kWrites>(chunk, along, run.position + r, input);
      const auto scan = [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t i = begin; i < end; ++i) {
          best.OfferInRow(ranking, input[i * steps[kInput]], i);
          if constexpr (kWrites) {
            values[i * steps[kOut]] = best.bits;
            indices[i * steps[kOut]] = best.index;
          }
        }
      };
      // Only whole blocks of a contiguous row can be skipped, and the first two seldom are.
      const std::int64_t head_end =
          is_contiguous ? std::min(along.begin + 2 * kExtremeBlock, along.end) : along.end;
      scan(along.begin, head_end);
      for (std::int64_t first = head_end; first < along.end; first += kExtremeBlock) {
        const std::int64_t end = std::min(first + kExtremeBlock, along.end);
        // An extreme that has lasted for a block will likely outlast the next, which vectors check.
        if (end - first == kExtremeBlock && best.index + kExtremeBlock <= first &&
            !Reaches(ranking, input + first, best.key)) {
          if constexpr (kWrites) {
            std::fill_n(values + first, kExtremeBlock, Word{best.bits});
            std::fill_n(indices + first, kExtremeBlock, Index{best.index});
          }
          continue;
        }
        scan(first, end);
      }
      if constexpr (!kWrites) WinnerOf(chunk, run.position + r) = best.index;
    }
  }

  template <bool kWrites>
  void ScanColumns(const cpu::Run& run, std::int64_t chunk, Span along) const {
    const Ranking ranking = ranking_;
    const core::Offsets steps = plan_.segments_.steps;
    const core::Offsets across = plan_.segments_.starts.inner().strides;
    Best bests[kMaxExtremeColumns];
    for (std::int64_t first = 0; first < run.length; first += kMaxExtremeColumns) {
      const std::int64_t count = std::min(kMaxExtremeColumns, run.length - first);
      const std::int64_t segment = run.position + first;
      const Word* const input = input_ + run.at[kInput] + first * across[kInput];
      Word* const values = values_ + run.at[kOut] + first * across[kOut];
      Index* const indices = indices_ + run.at[kOut] + first * across[kOut];
      for (std::int64_t c = 0; c < count; ++c)
        bests[c] = StartOf<kWrites>(chunk, along, segment + c, input + c * across[kInput]);
      for (std::int64_t i = along.begin; i < along.end; ++i) {
        for (std::int64_t c = 0; c < count; ++c) {
          bests[c].Offer(ranking, input[i * steps[kInput] + c * across[kInput]], i);
          if constexpr (kWrites) {
            const Best best = bests[c];
            values[i * steps[kOut] + c * across[kOut]] = best.bits;
            indices[i * steps[kOut] + c * across[kOut]] = best.index;
          }
        }
      }
      for (std::int64_t c = 0; c < count && !kWrites; ++c)
        WinnerOf(chunk, segment + c) = bests[c].index;
    }
  }

  const ExtremeScanner& plan_;
  Ranking ranking_;
  const Word* input_;
  Word* values_;
  Index* indices_;
  std::int64_t* winners_;
};

ExtremeScanner::ExtremeScanner(const char* /*op*/, bool is_min, const Tensor& input,
                               std::int64_t dim, const Tensor& values, core::Workspace& workspace)
    : spec_{.kind = is_min ? math::ReduceSpec::Kind::kMin : math::ReduceSpec::Kind::kMax,
            .dtype = input.dtype()},
      segments_(base::RowLayout::Of(input, dim, {&values})) {
  const std::int64_t count = segments_.count();
  const std::int64_t threads = PlannedThreads();
  const std::int64_t columns = segments_.starts.inner().size;
  if (columns < kMinVectorColumns && columns * segments_.length <= kMaxNarrowExtremeElements) {
    // Each column is scanned as a row. A few tiny ones would not repay a run, so runs then follow
    // the next axis.
    core::Layout::Axes axes = segments_.starts.axes();
    if (axes.size() > 1 && axes[1].size > columns && columns * segments_.length <= kExtremeBlock) {
      std::swap(axes[0], axes[1]);
      segments_.starts = core::Layout(axes);
    }
  } else if (segments_.IsColumnar(kOut)) {
    width_ = std::min(std::clamp(count / threads, kMinExtremeColumns, kMaxExtremeColumns), count);
  } else if (segments_.IsColumnar(kInput) && segments_.length > kMaxTransposedExtremeRow) {
    width_ = std::min(kTransposedExtremeColumns, count);
  }
  strips_ = math::CeilDiv(count, width_);
  const std::int64_t strip_bytes =
      segments_.length * width_ * static_cast<std::int64_t>(input.element_size());
  max_chunks_ =
      std::max<std::int64_t>(std::min(threads / strips_, strip_bytes / kBytesPerThread), 1);
  winners_ = workspace.Reserve<std::int64_t>((max_chunks_ - 1) * count);
}

void ExtremeScanner::Run(const core::Context& context, const Tensor& input, const Tensor& values,
                         const Tensor& indices) const {
  math::VisitWord(input.element_size(), [&]<class Word>(Word) {
    const auto run = [&]<class Element, class Index>(Element, Index) {
      Call<Element, Index>(*this, static_cast<const Word*>(input.data()),
                           static_cast<Word*>(values.data()), static_cast<Index*>(indices.data()),
                           max_chunks_ > 1 ? winners_.In(context) : nullptr)
          .Run();
    };
    // Only the usual dtypes are compared as numbers, which keeps the code small.
    if (indices.dtype() != DataType::kInt64) return run(Word{}, std::int32_t{});
    if (IsInteger(input.dtype())) return run(std::make_signed_t<Word>{}, std::int64_t{});
    using Float = std::conditional_t<sizeof(Word) == 4, float, double>;
    run(std::conditional_t<(sizeof(Word) < 4), Word, Float>{}, std::int64_t{});
  });
}

}  // namespace infini::ops::inline triops_abi::cpu
