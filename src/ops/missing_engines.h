#pragma once

// The base of the `Engines` of a backend that has only some of them:
//
//   struct Engines : lowering::MissingEngines {
//     using Map = acme::Map;
//   };
//
// Each engine that the backend does not replace is a stand-in, which throws when it is made. So a
// plan that needs one fails with an `UnsupportedError` that names it, and the stand-ins' methods
// never run. `Iota` and `StageValue` are functions, and throw from the call.

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/dispatch/lowerings.h"
#include "ops/engines.h"

namespace infini::ops::inline triops_abi::lowering {

struct MissingEngines {
 private:
  using Context = const core::Context&;
  using Operand = core::Operand;

  [[noreturn]] static void Refuse(const char* engine) { throw core::MissingEngineError(engine); }

  // An engine with one `Run`, whose parameters after the context are `Parameters`.
  template <class... Parameters>
  struct Runs {
    void Run(Context, const Parameters&...) const {}
  };

 public:
  // With false, the lowerings never read a tensor's memory themselves, which suits every device.
  static constexpr bool kIsHost = false;

  struct Map {
    explicit Map(const core::Layout&) { Refuse("Map"); }
    void Apply(Context, const base::Formula&) const {}
    void Copy(Context, Operand, Operand, WriteEnable = {}) const {}
    void Select(Context, Operand, Operand, Operand, Operand, WriteEnable = {}) const {}
  };

  struct CrossProduct : Runs<core::Operands> {
    CrossProduct(const core::Layout&, const core::Offsets&) { Refuse("CrossProduct"); }
  };

  struct Concat : Runs<std::vector<Tensor>, Tensor> {
    explicit Concat(const base::CatLayout&) { Refuse("Concat"); }
  };

  struct HostTransfer : Runs<void*, void*> {
    explicit HostTransfer(const base::TransferLayout&) { Refuse("HostTransfer"); }
    void Wait(Context) const {}
  };

  struct TriangleMask : Runs<Tensor, Tensor> {
    explicit TriangleMask(const base::TriangleLayout&) { Refuse("TriangleMask"); }
  };

  struct Generator {
    Generator() { Refuse("Generator"); }
    void Fill(Context, const auto&...) const {}
    void ShuffleTies(Context, const auto&...) const {}
  };

  struct Categorical {
    explicit Categorical(const base::DrawProblem&) { Refuse("Categorical"); }
    void WriteKeys(Context, const auto&...) const {}
    void TakeWinners(Context, const auto&...) const {}
    void SumGroups(Context, const auto&...) const {}
    void Draw(Context, const auto&...) const {}
  };

  struct Indexed {
    explicit Indexed(const base::IndexedLayout&) { Refuse("Indexed"); }
    const base::IndexedLayout& layout() const { Refuse("Indexed"); }
    void Mark(Context, const void*, std::uint8_t*) const {}
    void Read(Context, const void*, const void*, Operand) const {}
    void Fill(Context, void*, const void*, Operand, WriteEnable = {}) const {}
    bool PrefersMask(std::int64_t, std::int64_t) const { return false; }
  };

  struct Reducer : Runs<base::ReducedData> {
    explicit Reducer(const auto&...) { Refuse("Reducer"); }
  };

  struct Scatterer : Runs<base::ScatterLayout::Data> {
    explicit Scatterer(const auto&...) { Refuse("Scatterer"); }
    static bool TakesNullInput() { return false; }
  };

  struct Compactor {
    struct Ranks {};
    struct Select : Runs<Ranks, Tensor, Tensor> {
      explicit Select(const auto&...) { Refuse("Compactor"); }
    };
    struct Scatter : Runs<Ranks, Tensor, Tensor, Tensor> {
      explicit Scatter(const auto&...) { Refuse("Compactor"); }
    };
    struct Nonzero : Runs<Ranks, Tensor> {
      explicit Nonzero(const auto&...) { Refuse("Compactor"); }
    };

    explicit Compactor(const auto&...) { Refuse("Compactor"); }
    Ranks Rank(Context, const void*, const base::CountCheck&) const { return {}; }
    std::pair<Ranks, std::int64_t> RankAndCount(Context, const void*) const { return {}; }
  };

  struct Sorter : Runs<base::SortProblem::Data> {
    explicit Sorter(const auto&...) { Refuse("Sorter"); }
  };

  struct TopK : Runs<base::SortProblem::Data> {
    explicit TopK(const auto&...) { Refuse("TopK"); }
  };

  struct Kth : Runs<base::SortProblem::Data> {
    explicit Kth(const auto&...) { Refuse("Kth"); }
  };

  struct Mode : Runs<base::SortProblem::Data> {
    explicit Mode(const auto&...) { Refuse("Mode"); }
  };

  struct Scanner : Runs<Tensor, Tensor> {
    explicit Scanner(const auto&...) { Refuse("Scanner"); }
  };

  struct Quantiles : Runs<base::SortProblem::Data> {
    explicit Quantiles(const auto&...) { Refuse("Quantiles"); }
    static bool PrefersSorted(std::int64_t, std::int64_t) { return false; }
  };

  struct ExtremeScanner : Runs<Tensor, Tensor, Tensor> {
    explicit ExtremeScanner(const auto&...) { Refuse("ExtremeScanner"); }
  };

  struct Linearizer : Runs<base::LinearLayout::Pointers, void*> {
    explicit Linearizer(const base::LinearLayout&) { Refuse("Linearizer"); }
  };

  struct Searcher : Runs<base::SearchProblem::Data> {
    explicit Searcher(const auto&...) { Refuse("Searcher"); }
  };

  struct Membership : Runs<base::MembershipProblem::Data> {
    explicit Membership(const auto&...) { Refuse("Membership"); }
  };

  struct Sampler : Runs<base::SamplingData> {
    explicit Sampler(const auto&...) { Refuse("Sampler"); }
  };

  struct RowSoftmax : Runs<base::SoftmaxProblem::Data> {
    explicit RowSoftmax(const auto&...) { Refuse("RowSoftmax"); }
  };

  struct RowNorm : Runs<base::NormProblem::Data> {
    explicit RowNorm(const auto&...) { Refuse("RowNorm"); }
  };

  struct ExpertRouter : Runs<base::RoutingProblem::Data> {
    explicit ExpertRouter(const auto&...) { Refuse("ExpertRouter"); }
  };

  struct Partitioner : Runs<base::PartitionProblem::Data> {
    explicit Partitioner(const auto&...) { Refuse("Partitioner"); }
  };

  struct Permuter : Runs<base::PermuteProblem::Data> {
    explicit Permuter(const auto&...) { Refuse("Permuter"); }
  };

  struct Combiner : Runs<base::CombineProblem::Data> {
    explicit Combiner(const auto&...) { Refuse("Combiner"); }
  };

  struct Histogram {
    explicit Histogram(const auto&...) { Refuse("Histogram"); }
    math::KeyBounds Bounds(Context, const void*) const { return {}; }
    void CheckBins(Context, const void*, std::int64_t, const base::CountCheck&) const {}
    void Count(Context, const void*, std::int64_t, std::int64_t*) const {}
    void CountBetween(Context, const void*, double, double, std::int64_t, core::Operand) const {}
    static bool CountsInto(DataType) { return true; }
    void Encode(Context, const void*, const math::DigitCode&, std::int64_t*) const {}
  };

  struct WeightedHistogram : Runs<const void*, const void*, Tensor> {
    explicit WeightedHistogram(const auto&...) { Refuse("WeightedHistogram"); }
  };

  struct RunEncoder : Runs<const void*, const std::int64_t*, base::GroupSink> {
    explicit RunEncoder(const auto&...) { Refuse("RunEncoder"); }
  };

  struct Distinct : Runs<const void*, base::GroupSink> {
    explicit Distinct(const auto&...) { Refuse("Distinct"); }
  };

  struct SliceSorter : Runs<const void*, std::int64_t*, std::uint8_t*> {
    explicit SliceSorter(const auto&...) { Refuse("SliceSorter"); }
  };

  struct Roller : Runs<const void*, void*> {
    explicit Roller(const base::RollLayout&) { Refuse("Roller"); }
  };

  struct SegmentReducer : Runs<base::SegmentLayout::Data> {
    SegmentReducer(const base::SegmentLayout&, core::Workspace&) { Refuse("SegmentReducer"); }
  };

  struct Repeater : Runs<base::RepeatProblem> {
    Repeater() { Refuse("Repeater"); }
    void Check(Context, const base::Segments&, std::int64_t*) const {}
    std::int64_t CheckAndWait(Context, const base::Segments&) const { return 0; }
  };

  struct BagInverter {
    BagInverter() { Refuse("BagInverter"); }
    void WriteKeys(Context, const base::BagInversion&) const {}
    void WriteLists(Context, const base::BagInversion&) const {}
  };

  struct Matmul : Runs<base::MatmulData> {
    explicit Matmul(const auto&...) { Refuse("Matmul"); }
  };

  struct GroupedMatmul : Runs<base::MatmulData, base::Segments> {
    explicit GroupedMatmul(const auto&...) { Refuse("GroupedMatmul"); }
  };

  struct SmallMatrices : Runs<base::SmallBatch::Data> {
    explicit SmallMatrices(const auto&...) { Refuse("SmallMatrices"); }
    // So a backend's own `Solver` gets `Eigh` and `Svd` of every size.
    static bool PrefersJacobi(std::size_t, std::size_t) { return false; }
  };

  struct Solver : Runs<std::size_t, base::Task> {
    explicit Solver(const auto&...) { Refuse("Solver"); }
    void Plan(const base::Task&) {}
    void Reserve(core::Workspace&) {}
    bool IsSet(Context, const int*) const { return false; }
    static base::Routine FastestSvd() { return base::Routine::kGesvd; }
  };

  struct Attention : Runs<base::attention::Problem> {
    explicit Attention(const auto&...) { Refuse("Attention"); }
  };

  struct Rotary : Runs<base::attention::RotaryData> {
    explicit Rotary(const base::attention::RotaryLayout&) { Refuse("Rotary"); }
  };

  struct CacheWriter : Runs<base::attention::CacheWriteData> {
    explicit CacheWriter(const base::attention::CacheWriteLayout&) { Refuse("CacheWriter"); }
  };

  static void Iota(Context, Operand, std::int64_t, std::int64_t, math::Progression) {
    Refuse("Iota");
  }

  static void StageValue(Context, Operand, DataType, std::uint64_t*) { Refuse("StageValue"); }
};

}  // namespace infini::ops::inline triops_abi::lowering
