// Writing by index.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "job.h"
#include "workloads.h"

#include "base/argsort.h"
#include "base/index_add.h"
#include "base/index_copy.h"
#include "base/put.h"
#include "base/scatter.h"
#include "base/zero.h"

namespace infini::ops::bench {
namespace {

using enum DataType;

enum class Spread { kDistinct, kUniform, kZipf, kSingle };

// One way to run a shape.
class Writes {
 public:
  Writes(Inputs& g, Spread spread, bool is_deterministic) : g_(g), spread_(spread) {
    config_.set_deterministic(is_deterministic);
  }

  // `count` indices for each line along `dim`.
  template <class Key>
  Job Elements(const Tensor::Shape& shape, DataType dtype, std::size_t dim, std::size_t count,
               const auto&... attributes) const {
    const Tensor::Shape from = Resized(shape, dim, count);
    return Plan<Key>(shape, dtype, Index(shape[dim], from), from, dim, attributes...);
  }

  // `count` indices, each expanded along its row.
  template <class Key>
  Job Rows(const Tensor::Shape& shape, DataType dtype, std::size_t count,
           const auto&... attributes) const {
    const Tensor::Shape from = Resized(shape, 0, count);
    return Plan<Key>(shape, dtype, Index(shape[0], {count, 1}).Expand(from), from, 0,
                     attributes...);
  }

  template <class Key>
  Job Slices(const Tensor::Shape& shape, DataType dtype, std::size_t dim, std::size_t count) const {
    return Plan<Key>(shape, dtype, Index(shape[dim], {count}), Resized(shape, dim, count), dim);
  }

  Job Flat(std::size_t size, std::size_t count, bool accumulate) const {
    return Plan<Put>({size}, kFloat32, Index(size, {count}), {count}, accumulate);
  }

  // Its bytes are those of the rows alone.
  template <class Key>
  Job RowsInPlace(const Tensor::Shape& shape, DataType dtype, std::size_t count) const {
    const Tensor table = g_.Empty({shape, dtype});
    Zero::Call(table);
    const Tensor rows = g_.Floats(Resized(shape, 0, count), dtype);
    Job job = Planned<Key>(g_, config_, table, Index(shape[0], {count}), rows, 0, table);
    job.bytes = (std::is_same_v<Key, IndexCopy> ? 2 : 3) * StoredBytes(rows);
    return job;
  }

 private:
  static Tensor::Shape Resized(Tensor::Shape shape, std::size_t dim, std::size_t size) {
    shape[dim] = size;
    return shape;
  }

  // Distinct indices are a vector, or a permutation for each row.
  Tensor Index(std::size_t limit, const Tensor::Shape& shape) const {
    if (spread_ == Spread::kZipf) return g_.Zipf(limit, shape);
    if (spread_ != Spread::kDistinct)
      return g_.Integers(spread_ == Spread::kSingle ? 1 : limit, shape);
    if (shape.size() == 1) return g_.Distinct(limit, shape[0]);
    const Tensor index = g_.Empty({shape, kInt64});
    Argsort::Call(g_.Floats(shape), index);
    return index;
  }

  template <class Key>
  Job Plan(const Tensor::Shape& shape, DataType dtype, const Tensor& index,
           const Tensor::Shape& from, const auto&... attributes) const {
    return Planned<Key>(g_, config_, g_.Floats(shape, dtype), index, g_.Floats(from, dtype),
                        attributes..., g_.Empty({shape, dtype}));
  }

  Inputs& g_;
  Spread spread_;
  Config config_;
};

struct Shape {
  const char* name;
  double h100_target_us;
  Spread spread;
  Job (*make)(const Writes& w);
};

#define WRITE(call) [](const Writes& w) { return w.call; }

// clang-format off
constexpr Shape kShapes[] = {
    // Shapes from real pipelines.
    {"scatter.unsort_logits", 300, Spread::kDistinct, WRITE(Elements<Scatter>({128, kVocabulary}, kFloat32, 1, kVocabulary))},
    {"scatter_add.graph", 380, Spread::kUniform, WRITE(Rows<ScatterAdd>({200000, 64}, kFloat32, 2 * kM))},
    {"scatter_add.graph_f16", 225, Spread::kUniform, WRITE(Rows<ScatterAdd>({200000, 64}, kFloat16, 2 * kM))},
    {"scatter_add.histogram", 400, Spread::kUniform, WRITE(Elements<ScatterAdd>({256}, kFloat32, 0, 32 * kM))},
    {"index_add.embedding_grad", 330, Spread::kZipf, WRITE(Slices<IndexAdd>({50257, 768}, kFloat32, 0, 131072))},
    {"index_add.moe_combine", 280, Spread::kUniform, WRITE(Slices<IndexAdd>({8192, 4096}, kBFloat16, 0, 65536))},
    {"index_copy.rows", 120, Spread::kDistinct, WRITE(Slices<IndexCopy>({65536, 1024}, kBFloat16, 0, 32768))},

    // A table of 10 GB, the other operators, and awkward shapes.
    {"index_add.few_rows_in_place", 0, Spread::kUniform, WRITE(RowsInPlace<IndexAdd>({2500000, 1000}, kFloat32, 16))},
    {"index_copy.few_rows_in_place", 0, Spread::kUniform, WRITE(RowsInPlace<IndexCopy>({2500000, 1000}, kFloat32, 16))},
    {"scatter.top_k", 0, Spread::kUniform, WRITE(Elements<Scatter>({65536, 256}, kBFloat16, 1, 8))},
    {"scatter_add.short_rows", 0, Spread::kUniform, WRITE(Elements<ScatterAdd>({262144, 64}, kFloat32, 1, 64))},
    {"scatter_add.columns", 0, Spread::kUniform, WRITE(Elements<ScatterAdd>({4096, 1024}, kFloat32, 0, 16384))},
    {"scatter_add.points", 0, Spread::kUniform, WRITE(Rows<ScatterAdd>({kM, 3}, kFloat32, 8 * kM))},
    {"scatter_reduce.graph_max", 0, Spread::kUniform, WRITE(Rows<ScatterReduce>({200000, 64}, kFloat32, 2 * kM, std::string_view("amax"), false))},
    {"scatter_reduce.segment_mean", 0, Spread::kUniform, WRITE(Elements<ScatterReduce>({65536}, kFloat32, 0, 16 * kM, std::string_view("mean"), false))},
    {"index_add.columns", 0, Spread::kUniform, WRITE(Slices<IndexAdd>({8192, 1024}, kFloat32, 1, 4096))},
    {"put.random", 0, Spread::kUniform, WRITE(Flat(16 * kM, 16 * kM, false))},
    {"put.accumulate", 0, Spread::kUniform, WRITE(Flat(4 * kM, 16 * kM, true))},
};
// clang-format on

}  // namespace

std::vector<Workload> ScatteringWorkloads(bool with_patterns) {
  constexpr std::pair<Spread, const char*> kSpreads[] = {
      {Spread::kUniform, "/uniform"}, {Spread::kZipf, "/zipf"}, {Spread::kSingle, "/single_bin"}};
  std::vector<Workload> all;
  for (const Shape& shape : kShapes) {
    const auto add = [&](const std::string& name, Spread spread, double target) {
      for (const bool is_deterministic : {true, false}) {
        all.push_back({name + (is_deterministic ? "" : "/atomics"), is_deterministic ? target : 0,
                       [=](Inputs& g) { return shape.make({g, spread, is_deterministic}); }});
      }
    };
    add(shape.name, shape.spread, shape.h100_target_us);
    for (const auto& [spread, suffix] : kSpreads) {
      if (with_patterns && spread != shape.spread) add(shape.name + std::string(suffix), spread, 0);
    }
  }
  return all;
}

}  // namespace infini::ops::bench
