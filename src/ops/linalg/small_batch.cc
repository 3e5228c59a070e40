#include "ops/linalg/small_batch.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>

#include "math/divider.h"
#include "ops/linalg/task.h"

namespace infini::ops::inline triops_abi::base {
namespace {

using math::small::Algorithm;
using math::small::Job;
using math::small::QrForm;
using math::small::System;
using math::small::Tile;

// A batch of matrices whose lines are rows, or with `is_vector` a batch of single columns.
class View {
 public:
  View(const Tensor& tensor, Tile tile, bool is_vector = false)
      : tensor_(&tensor),
        tile_(tile),
        batch_rank_(tensor.ndim() - (is_vector ? 1 : 2)),
        lines_{static_cast<std::int64_t>(tensor.shape()[batch_rank_]),
               tensor.strides()[batch_rank_]} {
    if (!is_vector) elements_ = {static_cast<std::int64_t>(tensor.size(-1)), tensor.stride(-1)};
  }

  View Transposed(bool is_wanted = true) const {
    View view = *this;
    if (is_wanted) std::swap(view.lines_, view.elements_);
    return view;
  }

  View LinesReversed(bool is_wanted = true) const {
    View view = *this;
    if (!is_wanted) return view;
    view.start_ += (lines_.size - 1) * lines_.stride;
    view.lines_.stride = -lines_.stride;
    return view;
  }

  View Reversed(bool is_wanted = true) const {
    return LinesReversed(is_wanted).Transposed().LinesReversed(is_wanted).Transposed();
  }

  // `depth` counts the batch dimensions from the last one.
  std::int64_t BatchSize(std::size_t depth) const {
    return depth < batch_rank_
               ? static_cast<std::int64_t>(tensor_->shape()[batch_rank_ - 1 - depth])
               : 1;
  }
  std::int64_t BatchStride(std::size_t depth) const {
    return BatchSize(depth) == 1 ? 0 : tensor_->strides()[batch_rank_ - 1 - depth];
  }

  SmallBatch::Operand AsOperand() const {
    const auto length = std::min<std::int64_t>(elements_.size, math::small::kMaxOrder);
    return {tile_,
            static_cast<int>(lines_.size),
            static_cast<int>(length),
            lines_.stride,
            elements_.stride,
            start_};
  }

  DataType dtype() const { return tensor_->dtype(); }
  std::size_t batch_rank() const { return batch_rank_; }
  std::int64_t length() const { return elements_.size; }

 private:
  struct Dimension {
    std::int64_t size = 1;
    std::int64_t stride = 0;
  };

  const Tensor* tensor_;
  Tile tile_;
  std::size_t batch_rank_;
  Dimension lines_;
  Dimension elements_;
  std::int64_t start_ = 0;
};

View Values(const Tensor& tensor) { return {tensor, Tile::kValues, true}; }

// The last view is an output, and so has the whole batch.
SmallBatch Describe(Job job, std::initializer_list<View> views) {
  const View& out = views.end()[-1];
  core::Layout::Axes axes;
  for (std::size_t depth = 0; depth < out.batch_rank(); ++depth) {
    core::Axis axis{.size = out.BatchSize(depth)};
    for (std::size_t k = 0; k < views.size(); ++k)
      axis.strides[k] = views.begin()[k].BatchStride(depth);
    axes.push_back(axis);
  }
  SmallBatch batch{job, out.dtype(), core::Layout(axes)};
  for (const View& view : views) batch.operands.push_back(view.AsOperand());
  batch.job.lines = batch.operands[0].lines;
  batch.job.length = batch.operands[0].length;
  return batch;
}

int ToInt(Tensor::Size size) { return static_cast<int>(size); }

}  // namespace

bool IsSmall(const Tensor& a) {
  return a.ndim() >= 2 && a.numel() > 0 &&
         std::max(a.size(-2), a.size(-1)) <= math::small::kMaxOrder;
}

SmallBatch SmallBatch::Solve(System system, const Tensor& a, const Tensor& b, bool upper, bool left,
                             const Tensor& out) {
  const bool is_factor = system == System::kCholeskyFactor;
  const bool is_backwards = !is_factor && system != System::kGeneral && upper == left;
  const bool are_vectors = b.ndim() == 1 || out.ndim() < a.ndim();
  const auto rhs = [&](const Tensor& tensor) {
    return View(tensor, Tile::kSecond, are_vectors).Transposed(!left).LinesReversed(is_backwards);
  };
  const View matrix = View(a, Tile::kFirst).Transposed(is_factor ? upper : !left);
  SmallBatch batch = Describe({.algorithm = Algorithm::kSolve, .system = system},
                              {matrix.Reversed(is_backwards), rhs(b), rhs(out)});
  batch.inputs = 2;
  batch.num_rhs = rhs(out).length();
  return batch;
}

SmallBatch SmallBatch::Invert(System system, const Tensor& a, bool upper, const Tensor& out) {
  return Describe({.algorithm = Algorithm::kSolve,
                   .system = system,
                   .inverts = true,
                   .results = ToInt(a.size(-1))},
                  {View(a, Tile::kFirst).Transposed(upper), View(out, Tile::kSecond)});
}

SmallBatch SmallBatch::Cholesky(const Tensor& a, bool upper, const Tensor& out) {
  return Describe({.algorithm = Algorithm::kCholesky}, {View(a, Tile::kFirst).Transposed(upper),
                                                        View(out, Tile::kFirst).Transposed(upper)});
}

SmallBatch SmallBatch::Qr(const Tensor& a, const Tensor& r, const Tensor& q) {
  const View from = View(a, Tile::kFirst).Transposed();
  const View triangle = View(r, Tile::kSecond).Transposed();
  if (q.numel() == 0)
    return Describe({.algorithm = Algorithm::kQr, .form = QrForm::kR}, {from, triangle});
  return Describe({.algorithm = Algorithm::kQr, .results = ToInt(q.size(-1))},
                  {from, triangle, View(q, Tile::kFirst).Transposed()});
}

SmallBatch SmallBatch::Geqrf(const Tensor& a, const Tensor& packed, const Tensor& tau) {
  return Describe(
      {.algorithm = Algorithm::kQr, .form = QrForm::kPacked},
      {View(a, Tile::kFirst).Transposed(), View(packed, Tile::kSecond).Transposed(), Values(tau)});
}

// Jacobi's method gives the values in descending order and `Eigh` wants them ascending, so every
// view is reversed.
SmallBatch SmallBatch::Eigh(const Tensor& a, bool upper, const Tensor& values,
                            const Tensor& vectors) {
  return Describe({.algorithm = Algorithm::kEigh},
                  {View(a, Tile::kFirst).Transposed(!upper).Reversed(), Values(values).Reversed(),
                   View(vectors, Tile::kSecond).Transposed().Reversed()});
}

// A wide matrix is taken as its transpose, whose factors change places.
SmallBatch SmallBatch::Svd(const Tensor& a, const Tensor& u, const Tensor& s, const Tensor& vh) {
  const bool is_tall = a.size(-2) >= a.size(-1);
  return Describe(
      {.algorithm = Algorithm::kSvd, .results = ToInt(is_tall ? u.size(-1) : vh.size(-2))},
      {View(a, Tile::kFirst).Transposed(is_tall),
       View(u, is_tall ? Tile::kFirst : Tile::kSecond).Transposed(), Values(s),
       View(vh, is_tall ? Tile::kSecond : Tile::kFirst)});
}

SmallBatch SmallBatch::SplitRhs(int max_rhs) const {
  SmallBatch batch = *this;
  if (num_rhs == 0) return batch;
  batch.job.results = static_cast<int>(std::min<std::int64_t>(num_rhs, max_rhs));
  batch.groups_per_matrix = math::CeilDiv(num_rhs, max_rhs);
  batch.last_num_rhs = static_cast<int>(num_rhs - (batch.groups_per_matrix - 1) * max_rhs);
  core::Layout::Axes axes{{.size = batch.groups_per_matrix}};
  for (std::size_t k = 1; k < operands.size(); ++k) {
    batch.operands[k].length = batch.job.results;
    if (num_rhs > max_rhs) axes[0].strides[k] = max_rhs * operands[k].stride;
  }
  for (const core::Axis& axis : groups.axes()) axes.push_back(axis);
  batch.groups = core::Layout(axes);
  return batch;
}

bool SmallBatch::HasGraded(const void* input) const {
  // Up to this ratio, an error relative to the largest value costs the smallest less than a digit.
  constexpr double kMaxRatio = 8;
  using Scales = std::array<double, math::small::kMaxOrder>;
  const Operand& a = operands[0];
  for (std::int64_t matrix = 0; matrix < groups.count(); ++matrix) {
    const std::int64_t start = groups.OffsetsAt(matrix)[0] + a.start;
    const auto element = [&](int line, int i) -> double {
      if (job.algorithm == Algorithm::kEigh && i > line) std::swap(line, i);
      const std::int64_t at = start + line * a.line_stride + i * a.stride;
      return VisitReal(dtype,
                       [&]<class T>(T) -> double { return static_cast<const T*>(input)[at]; });
    };
    Scales along{};
    Scales across{};
    Scales diagonal{};
    for (int line = 0; line < a.lines; ++line) {
      diagonal[line] = element(line, line);
      for (int i = 0; i < a.length; ++i) {
        along[line] = std::max(along[line], std::fabs(element(line, i)));
        across[i] = std::max(across[i], std::fabs(element(line, i)));
      }
    }
    const auto are_apart = [](const Scales& scales, int count) {
      const auto [least, most] = std::ranges::minmax(std::span(scales).first(count));
      return least >= 0 && most > kMaxRatio * least;
    };
    if (are_apart(along, a.lines) || are_apart(across, a.length) || are_apart(diagonal, a.lines))
      return true;
  }
  return false;
}

core::Fault::Kind SmallBatch::fault() const {
  using Kind = core::Fault::Kind;
  if (job.algorithm == Algorithm::kSolve) return Kind::kSingular;
  return job.algorithm == Algorithm::kCholesky ? Kind::kNotPositiveDefinite : Kind::kNoConvergence;
}

}  // namespace infini::ops::inline triops_abi::base
