// Masks, comparisons, and reading and filling by index.

#include <cmath>

#include "job.h"
#include "workloads.h"

#include "base/compare.h"
#include "base/copy.h"
#include "base/count_nonzero.h"
#include "base/fill.h"
#include "base/fill_slice_with_index.h"
#include "base/gather.h"
#include "base/index_fill.h"
#include "base/index_select.h"
#include "base/masked_fill.h"
#include "base/masked_scatter.h"
#include "base/masked_select.h"
#include "base/nonzero.h"
#include "base/take.h"
#include "base/where.h"

namespace infini::ops::bench {
namespace {

using enum DataType;

// Of `input`, only as much is read as `out` holds.
Job Picking(Job job, const Tensor& input, const Tensor& out) {
  job.bytes += StoredBytes(out) - StoredBytes(input);
  return job;
}

Job MaskedFillJob(Inputs& g, const Tensor& x, const Tensor& mask) {
  return Planned<MaskedFill>(g, x, mask, -INFINITY, g.Empty(MaskedFill::InferOutput(x, mask)));
}

Job MaskedSelectJob(Inputs& g, const Tensor& x, const Tensor& mask) {
  const Tensor out = g.Empty({{g.CountTrue(mask.Expand(x.shape()))}, x.dtype()});
  const Job job = Planned<MaskedSelect>(g, x, mask, out);
  return mask.size(-1) == 1 ? Picking(job, x, out) : job;
}

Job MaskedScatterJob(Inputs& g, const Tensor& x, const Tensor& mask) {
  const Tensor source = g.Floats({g.CountTrue(mask.Expand(x.shape()))}, x.dtype());
  return Planned<MaskedScatter>(g, x, mask, source, g.Empty({x.shape(), x.dtype()}));
}

Job NonzeroJob(Inputs& g, const Tensor& x) {
  return Planned<Nonzero>(g, x, g.Empty({{g.CountTrue(x), x.ndim()}, kInt64}));
}

Job CountJob(Inputs& g, const Tensor& x, const Dims& dim) {
  return Planned<CountNonzero>(g, x, dim, g.Empty(CountNonzero::InferOutput(x, dim)));
}

template <class Key>
Job CompareJob(Inputs& g, const Tensor& x, const auto& other) {
  return Planned<Key>(g, x, other, g.Empty(Key::InferOutput(x, other)));
}

template <class Key>
Job ReadJob(Inputs& g, const Tensor& x, std::int64_t dim, const Tensor& index) {
  const Tensor out = g.Empty(Key::InferOutput(x, index, dim));
  return Picking(Planned<Key>(g, x, index, dim, out), x, out);
}

Job IndexFillJob(Inputs& g, const Tensor& x, std::int64_t dim, std::size_t count) {
  return Planned<IndexFill>(g, x, g.Distinct(x.size(dim), count), 0.0, dim,
                            g.Empty({x.shape(), x.dtype()}));
}

// Its bytes are those of the whole tensor, whose every cache line it reads and writes. The value
// alternates, as a kernel may skip a store that changes nothing.
Job InPlaceFillJob(Inputs& g, const Tensor& x, std::int64_t dim, std::size_t count) {
  const Tensor index = g.Distinct(x.size(dim), count);
  const Job zeros = Planned<IndexFill>(g, x, index, 0.0, dim, x);
  const Job ones = Planned<IndexFill>(g, x, index, 1.0, dim, x);
  return {[=, calls = 0](void* stream) mutable { (++calls % 2 == 0 ? zeros : ones).run(stream); },
          zeros.bytes};
}

Job CopyJob(Inputs& g, const Tensor& x, DataType dtype) {
  return Planned<Copy>(g, x, g.Empty({x.shape(), dtype}));
}

Tensor Shifted(const Tensor& vector) { return vector.Slice(0, 1, INT64_MAX); }

}  // namespace

// clang-format off
std::vector<Workload> MovingWorkloads() {
  return {
      // Shapes from real pipelines.
      {"masked_fill.attention", 362, JOB(MaskedFillJob(g, g.Floats({16, 16, 1024, 1024}, kBFloat16), g.CausalMask(1024)))},
      {"masked_fill.flat", 200, JOB(MaskedFillJob(g, g.Floats({64 * kM}), g.Mask(0.5, {64 * kM})))},
      {"masked_fill.logits", 88, JOB(MaskedFillJob(g, g.Floats({256, kVocabulary}), g.Mask(0.9, {kVocabulary})))},
      {"masked_select.half", 290, JOB(MaskedSelectJob(g, g.Floats({64 * kM}), g.Mask(0.5, {64 * kM})))},
      {"masked_select.rows", 100, JOB(MaskedSelectJob(g, g.Floats({16384, 4096}, kBFloat16), g.Mask(0.7, {16384, 1})))},
      {"masked_scatter.image_tokens", 120, JOB(MaskedScatterJob(g, g.Floats({16384, 4096}, kBFloat16), g.Mask(0.3, {16384, 1})))},
      {"masked_scatter.flat", 310, JOB(MaskedScatterJob(g, g.Floats({64 * kM}), g.Mask(0.5, {64 * kM})))},
      {"nonzero.flat", 150, JOB(NonzeroJob(g, g.Mask(0.1, {128 * kM})))},
      {"nonzero.volume", 130, JOB(NonzeroJob(g, g.Mask(0.1, {256, 512, 512})))},
      {"gather.last_dim", 190, JOB(ReadJob<Gather>(g, g.Floats({8192, 4096}), 1, g.Integers(4096, {8192, 4096})))},
      {"gather.rows", 88, JOB(ReadJob<Gather>(g, g.Floats({65536, 1024}, kBFloat16), 0, g.Integers(65536, {65536, 1}).Expand({65536, 1024})))},
      {"index_fill.rows", 185, JOB(IndexFillJob(g, g.Floats({16384, 4096}), 0, 4096))},
      {"index_fill.columns", 195, JOB(IndexFillJob(g, g.Floats({16384, 4096}), 1, 1024))},
      {"index_fill.banned_tokens", 55, JOB(IndexFillJob(g, g.Floats({256, kVocabulary}, kBFloat16), 1, 30000))},
      {"index_select.embedding", 180, JOB(ReadJob<IndexSelect>(g, g.Floats({kVocabulary, 4096}, kBFloat16), 0, g.Integers(kVocabulary, {32768})))},
      {"index_select.narrow_rows", 225, JOB(ReadJob<IndexSelect>(g, g.Floats({8 * kM, 16}), 0, g.Integers(8 * kM, {4 * kM})))},
      {"index_select.columns", 115, JOB(ReadJob<IndexSelect>(g, g.Floats({16384, 4096}, kFloat16), 1, g.Distinct(4096, 4096)))},
      {"take.random", 290, JOB(Planned<Take>(g, g.Floats({4 * kM}), g.Integers(4 * kM, {32 * kM}), g.Empty({{32 * kM}, kFloat32})))},
      {"lt.flat", 196, JOB(CompareJob<Lt>(g, g.Floats({64 * kM}), g.Floats({64 * kM})))},
      {"eq.token_ids", 99, JOB(CompareJob<Eq>(g, g.Integers(1000, {32 * kM}), 7))},
      {"ge.row_threshold", 127, JOB(CompareJob<Ge>(g, g.Floats({1024, kVocabulary}, kBFloat16), g.Floats({1024, 1}, kBFloat16)))},
      {"le.outer", 110, JOB(CompareJob<Le>(g, g.Integers(kM, {16384, 1}), g.Integers(kM, {1, 16384})))},
      {"gt.transposed", 200, JOB(CompareJob<Gt>(g, g.Floats({8192, 8192}), g.Floats({8192, 8192}).Transpose(0, 1)))},

      // The other operators, and awkward shapes.
      {"masked_fill.odd_rows", 0, JOB(MaskedFillJob(g, g.Floats({1024, 50257}, kBFloat16), g.Mask(0.5, {50257})))},
      {"masked_fill.shifted", 0, JOB(MaskedFillJob(g, Shifted(g.Floats({64 * kM}, kFloat16)), Shifted(g.Mask(0.5, {64 * kM}))))},
      {"masked_fill.points", 0, JOB(MaskedFillJob(g, g.Floats({16 * kM, 3}), g.Mask(0.5, {16 * kM, 1})))},
      {"masked_select.sparse", 0, JOB(MaskedSelectJob(g, g.Floats({64 * kM}, kFloat16), g.Mask(0.01, {64 * kM})))},
      {"masked_select.points", 0, JOB(MaskedSelectJob(g, g.Floats({16 * kM, 3}), g.Mask(0.5, {16 * kM, 1})))},
      {"masked_scatter.halves", 0, JOB(MaskedScatterJob(g, g.Floats({64 * kM}, kFloat16), g.Mask(0.5, {64 * kM})))},
      {"nonzero.floats", 0, JOB(NonzeroJob(g, g.Integers(2, {8192, 4097}, kFloat32)))},
      {"count_nonzero.all", 0, JOB(CountJob(g, g.Mask(0.5, {256 * kM + 1}), {}))},
      {"count_nonzero.rows", 0, JOB(CountJob(g, g.Floats({131072, 1000}, kBFloat16), 1))},
      {"count_nonzero.columns", 0, JOB(CountJob(g, g.Mask(0.5, {65536, 4096}), 0))},
      {"count_nonzero.short_rows", 0, JOB(CountJob(g, g.Floats({8 * kM, 5}), 1))},
      {"where.flat", 0, JOB(Planned<Where>(g, g.Mask(0.5, {64 * kM}), g.Floats({64 * kM}, kBFloat16), g.Floats({64 * kM}, kBFloat16), g.Empty({{64 * kM}, kBFloat16})))},
      {"lt.halves", 0, JOB(CompareJob<Lt>(g, g.Floats({64 * kM}, kFloat16), g.Floats({64 * kM}, kFloat16)))},
      {"lt.mixed", 0, JOB(CompareJob<Lt>(g, g.Floats({64 * kM}), g.Floats({64 * kM}, kBFloat16)))},
      {"ne.bytes", 0, JOB(CompareJob<Ne>(g, g.Integers(4, {128 * kM}, kUInt8), 2))},
      {"gather.vocabulary", 0, JOB(ReadJob<Gather>(g, g.Floats({128, kVocabulary}), 1, g.Integers(kVocabulary, {128, kVocabulary})))},
      {"gather.short_rows", 0, JOB(ReadJob<Gather>(g, g.Floats({kM / 2, 64}), 1, g.Integers(64, {kM / 2, 64})))},
      {"index_select.odd_rows", 0, JOB(ReadJob<IndexSelect>(g, g.Floats({65536, 1001}, kBFloat16), 0, g.Integers(65536, {65536})))},
      {"index_fill.sparse", 0, JOB(IndexFillJob(g, g.Floats({32 * kM}), 0, 1000))},
      {"index_fill.columns_in_place", 0, JOB(InPlaceFillJob(g, g.Floats({16384, 4096}), 1, 1024))},
      {"copy.to_bfloat16", 0, JOB(CopyJob(g, g.Floats({64 * kM}), kBFloat16))},
      {"copy.to_int64", 0, JOB(CopyJob(g, g.Integers(kM, {32 * kM}, kInt32), kInt64))},
      {"copy.transposed", 0, JOB(CopyJob(g, g.Floats({8191, 8192 + 1}, kFloat16).Transpose(0, 1), kFloat16))},
      {"copy.heads", 0, JOB(CopyJob(g, g.Floats({16, 1024, 32, 128}, kBFloat16).Transpose(1, 2), kBFloat16))},
      {"copy.channels_first", 0, JOB(CopyJob(g, g.Floats({64, 262144, 3}).Transpose(1, 2), kFloat32))},
      {"fill.flat", 0, JOB(Planned<Fill>(g, 1.0, g.Empty({{128 * kM}, kFloat16})))},
      {"fill_slice_with_index.rows", 0, JOB(Planned<FillSliceWithIndex>(g, 1, g.Empty({{256, kVocabulary}, kInt64})))},
  };
}
// clang-format on

}  // namespace infini::ops::bench
