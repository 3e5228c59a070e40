// Two strided views share a byte if `sum(step[k] * x[k]) = distance` has a solution with
// `0 <= x[k] <= last[k]`, where the steps are the byte strides of both. That is hard in general,
// but the views that people make leave only a few candidates for each step, largest first.

#include "core/tensor/overlap.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/tensor/layout.h"
#include "infini/ops/inline_vector.h"

namespace infini::ops::inline triops_abi::core {
namespace {

// Two spans of 63 bits each may be added.
using Wide = __int128_t;

struct Term {
  std::int64_t step;
  Wide last;
  Wide reach = 0;            // The largest sum of this term and the smaller ones.
  std::int64_t lattice = 0;  // The common divisor of their steps, apart from the step 1.
};
using Terms = InlineVector<Term, 2 * Tensor::kMaxRank + 2>;

void AddTerms(const Tensor& tensor, Terms& terms) {
  const auto size = static_cast<std::int64_t>(tensor.element_size());
  terms.push_back({1, size - 1});
  for (std::size_t d = 0; d < tensor.ndim(); ++d) {
    if (tensor.shape()[d] == 1 || tensor.strides()[d] == 0) continue;
    terms.push_back({std::abs(tensor.strides()[d]) * size, tensor.shape()[d] - 1});
  }
}

// Sorts by step, and folds a term into a smaller one that leaves no gap between its multiples.
Terms Simplify(Terms terms) {
  std::sort(terms.begin(), terms.end(),
            [](const Term& a, const Term& b) { return a.step < b.step; });
  Terms merged;
  for (const Term& term : terms) {
    Term* host = std::find_if(merged.begin(), merged.end(), [&](const Term& smaller) {
      return term.step % smaller.step == 0 && term.step / smaller.step <= smaller.last + 1;
    });
    if (host == merged.end()) {
      merged.push_back(term);
    } else {
      host->last += term.last * (term.step / host->step);
    }
  }
  merged[0].reach = merged[0].last;
  for (std::size_t k = 1; k < merged.size(); ++k) {
    merged[k].reach = merged[k - 1].reach + merged[k].step * merged[k].last;
    merged[k].lattice = std::gcd(merged[k - 1].lattice, merged[k].step);
  }
  return merged;
}

bool MayReach(const Terms& terms, std::size_t k, Wide distance, int& budget) {
  const Term& term = terms[k];
  if (distance < 0 || distance > term.reach) return false;
  if (k == 0) return true;
  if (distance % term.lattice > terms[0].last) return false;
  for (Wide x = std::min(term.last, distance / term.step);
       x >= 0 && distance - x * term.step <= terms[k - 1].reach; --x) {
    if (--budget < 0 || MayReach(terms, k - 1, distance - x * term.step, budget)) return true;
  }
  return false;
}

Wide AddressOf(const Tensor& tensor) { return reinterpret_cast<std::uintptr_t>(tensor.data()); }

}  // namespace

Extent ExtentOf(const Tensor& tensor) {
  if (tensor.numel() == 0) return {};
  const auto size = static_cast<std::int64_t>(tensor.element_size());
  Extent extent{0, size};
  for (std::size_t d = 0; d < tensor.ndim(); ++d) {
    const auto reach =
        static_cast<std::int64_t>(tensor.shape()[d] - 1) * tensor.strides()[d] * size;
    (reach < 0 ? extent.begin : extent.end) += reach;
  }
  return extent;
}

bool MayOverlapItself(const Tensor& tensor) {
  if (tensor.IsContiguous()) return false;
  const Layout layout = Layout::AnyOrder(tensor.shape(), {tensor.strides()});
  std::int64_t reach = 0;
  for (const Axis& axis : layout.axes()) {
    if (std::abs(axis.strides[0]) <= reach) return true;
    reach += (axis.size - 1) * std::abs(axis.strides[0]);
  }
  return false;
}

bool MayOverlap(const Tensor& a, const Tensor& b) {
  if (a.numel() == 0 || b.numel() == 0) return false;
  Terms terms;
  AddTerms(a, terms);
  AddTerms(b, terms);
  terms = Simplify(terms);
  // Counting `a` up from its first byte and `b` down from its last makes every step positive.
  const Wide distance = AddressOf(b) + ExtentOf(b).end - 1 - (AddressOf(a) + ExtentOf(a).begin);
  int budget = 1000;
  return MayReach(terms, terms.size() - 1, distance, budget);
}

bool IsSameView(const Tensor& a, const Tensor& b) {
  if (a.data() != b.data() || a.element_size() != b.element_size()) return false;
  const std::size_t rank = std::max(a.ndim(), b.ndim());
  for (std::size_t back = 1; back <= rank; ++back) {
    const auto size = [back](const Tensor& t) {
      return back <= t.ndim() ? t.shape()[t.ndim() - back] : 1;
    };
    if (size(a) != size(b)) return false;
    if (size(a) > 1 && a.strides()[a.ndim() - back] != b.strides()[b.ndim() - back]) return false;
  }
  return true;
}

}  // namespace infini::ops::inline triops_abi::core
