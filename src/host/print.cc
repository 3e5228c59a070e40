// Prints a tensor as NumPy does. Only the elements that are shown are copied to the host.

#include <fmt/format.h>

#include <algorithm>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "infini/ops/owned_tensor.h"

namespace infini::ops::inline triops_abi {
namespace {

// NumPy's limits: a larger tensor shows this many slices at each end of a dimension.
constexpr std::size_t kMaxWholeElements = 1000;
constexpr std::int64_t kEdgeSlices = 3;

class Printer {
 public:
  Printer(const Tensor& tensor, int precision)
      : is_abridged_(tensor.numel() > kMaxWholeElements), precision_(precision) {
    tensor.ndim() == 0 ? AddElements(tensor) : AddList(tensor, 1);
  }

  // With all elements as wide as the widest.
  std::string Text() const {
    std::size_t width = 0;
    for (const Cell& cell : cells_) width = std::max(width, cell.element.size());
    std::string text;
    for (const Cell& cell : cells_)
      text += fmt::format("{}{:>{}}", cell.before, cell.element, width);
    return text + pending_;
  }

 private:
  struct Cell {
    std::string before, element;
  };

  void AddList(const Tensor& tensor, std::size_t depth) {
    const std::string separator =
        tensor.ndim() == 1 ? ", " : fmt::format(",{:\n<{}}{:{}}", "", tensor.ndim() - 1, "", depth);
    const auto add = [&](const Tensor& part) {
      if (part.ndim() == 1) return AddElements(part);
      for (std::int64_t i = 0; std::cmp_less(i, part.size(0)); ++i) {
        if (i > 0) pending_ += separator;
        AddList(part.Select(0, i), depth + 1);
      }
    };
    const auto size = static_cast<std::int64_t>(tensor.size(0));
    pending_ += '[';
    if (is_abridged_ && size > 2 * kEdgeSlices) {
      add(tensor.Slice(0, 0, kEdgeSlices));
      pending_ += separator + "..." + separator;
      add(tensor.Slice(0, size - kEdgeSlices, size));
    } else {
      add(tensor);
    }
    pending_ += ']';
  }

  void AddElements(const Tensor& tensor) {
    const auto add = [&](const auto& values, const auto& to_text) {
      for (std::size_t i = 0; i < values.size(); ++i)
        cells_.push_back({i > 0 ? ", " : std::exchange(pending_, {}), to_text(values[i])});
    };
    const auto whole = [](auto x) { return fmt::to_string(x); };
    if (IsFloatingPoint(tensor.dtype())) {
      add(ToVector<double>(tensor),
          [&](double x) { return fmt::format("{:.{}g}", x, precision_); });
    } else if (IsUnsigned(tensor.dtype())) {
      add(ToVector<std::uint64_t>(tensor), whole);
    } else if (IsInteger(tensor.dtype())) {
      add(ToVector<std::int64_t>(tensor), whole);
    } else {
      add(ToVector<std::uint8_t>(tensor), [](std::uint8_t x) { return fmt::to_string(x != 0); });
    }
  }

  bool is_abridged_;
  int precision_;
  std::vector<Cell> cells_;
  std::string pending_;  // The brackets and commas since the last element.
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  if (tensor.numel() == 0 || tensor.data() == nullptr) return out << tensor.ToString();
  return out << tensor.ToString() << '\n'
             << Printer(tensor, static_cast<int>(out.precision())).Text();
}

}  // namespace infini::ops::inline triops_abi
