// Finds all pairs of particles that are closer than a cutoff, by a cell list, as one graph. Space
// is cut into cells as wide as the cutoff, so a particle's neighbours lie in the 27 cells around
// it. Once the particles are sorted by cell, `Searchsorted` finds those of any cells. No size
// depends on the data, so a simulator can launch the same graph after every step.
//
// It runs on the best device there is, or on the one that its first argument names. A second
// argument gives the number of particles, which is otherwise a million.

#include <infini/ops.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <random>
#include <vector>

#include "pipeline.h"

using namespace infini::ops;
using namespace example;

namespace {

using enum DataType;
using Position = std::array<float, 3>;  // In units of the cutoff.

// Each pair is found once, by the particle that comes first. That one looks at its own row of three
// cells, and at the four rows of three that come later.
constexpr std::size_t kRows = 5;

// The room for each particle. With one in each cell, there are 13.5 candidates and 2.1 pairs.
constexpr std::size_t kCandidatesEach = 15;
constexpr std::size_t kPairsEach = 3;

// The particles `order[begins[i][r]]` up to `order[ends[i][r]]` are in row `r` of `order[i]`.
struct CellList {
  Tensor order, begins, ends;
};

// Some pairs of particles. Only the first `count` are real.
struct Pairs {
  Tensor first, second, count;
};

Tensor Reshaped(const Tensor& contiguous, const Tensor::Shape& shape) {
  return {contiguous.data(), shape, contiguous.dtype(), contiguous.device()};
}

Tensor Integers(Pipeline& p, std::vector<std::int64_t> values) {
  return p.Upload(values.data(), {{values.size()}, kInt64});
}

CellList AddCellList(Pipeline& p, const Tensor& positions, std::int64_t side) {
  const std::size_t particles = positions.size(0);
  // Cells are numbered with a spare layer, so that the neighbours beyond an edge are empty.
  const std::int64_t row = side + 1;
  const std::int64_t plane = row * row;
  const Tensor coordinates = p.Allocate({positions.shape(), kInt64});
  p.Add<Copy>(positions, coordinates);
  const Tensor cells = p.Then<Sum>(p.Then<Mul>(coordinates, Integers(p, {plane, row, 1})), 1);

  const Tensor sorted = p.Allocate({{particles}, kInt64});
  const Tensor order = p.Allocate({{particles}, kInt64});
  p.Add<Sort>(cells, sorted, order);

  // The cells of a row have consecutive numbers, so their particles are consecutive too.
  const Tensor middles = p.Then<Add>(Reshaped(sorted, {particles, 1}),
                                     Integers(p, {0, row, plane - row, plane, plane + row}));
  const Tensor begins = p.Then<Searchsorted>(sorted, p.Then<Sub>(middles, 1));
  const Tensor ends = p.Then<Searchsorted>(sorted, p.Then<Add>(middles, 2));
  // In its own row, a particle looks only at those after it.
  p.Add<Arange>(1, particles + 1, begins.Select(1, 0));
  return {order, begins, ends};
}

// Lays the ranges of the cell list end to end, and finds the range in which each slot lies.
Pairs AddCandidates(Pipeline& p, const CellList& list) {
  const std::size_t particles = list.order.numel();
  const Tensor lengths = Reshaped(p.Then<Sub>(list.ends, list.begins), {particles * kRows});
  const Tensor totals = p.Then<Cumsum>(lengths, 0);
  const Tensor slots = p.Then<Arange>(particles * kCandidatesEach);
  // Spare slots fall to the last range, and are clamped to the last particle.
  const Tensor ranges = p.Then<Bucketize>(slots, totals.Slice(0, 0, -1), false, /*right=*/true);
  const Tensor shifts = p.Then<Sub>(Reshaped(list.ends, totals.shape()), totals);
  const Tensor partners = p.Then<Take>(shifts, ranges);
  p.Add<Add>(partners, slots, partners);
  p.Add<ClampMax>(partners, particles - 1, partners);
  const Tensor owners = Reshaped(list.order, {particles, 1}).Expand({particles, kRows});
  return {p.Then<Take>(owners, ranges), p.Then<Take>(list.order, partners), totals.Select(0, -1)};
}

Pairs AddClosePairs(Pipeline& p, const Tensor& positions, const Pairs& candidates) {
  const Tensor gaps = p.Then<IndexSelect>(positions, candidates.first, 0);
  p.Add<Sub>(gaps, p.Then<IndexSelect>(positions, candidates.second, 0), gaps);
  p.Add<Mul>(gaps, gaps, gaps);
  const Tensor is_real = p.Then<Lt>(p.Then<Arange>(gaps.size(0)), candidates.count);
  const Tensor is_close = p.Then<LogicalAnd>(is_real, p.Then<Lt>(p.Then<Sum>(gaps, 1), 1));

  const TensorSpec room{{positions.size(0) * kPairsEach}, kInt64};
  Pairs pairs{p.Allocate(room), p.Allocate(room), p.Allocate({{}, kInt64})};
  p.Add<MaskedSelect>(candidates.first, is_close, pairs.first, pairs.count);
  p.Add<MaskedSelect>(candidates.second, is_close, pairs.second, pairs.count);
  return pairs;
}

// Multiples of 1/1024 have exact squared distances near the cutoff, on every device.
std::vector<Position> MakePositions(std::size_t particles, std::int64_t side) {
  std::mt19937 random(0);
  std::vector<Position> positions(particles);
  for (Position& position : positions) {
    for (float& x : position) x = static_cast<float>(random() % (side * 1024)) / 1024;
  }
  return positions;
}

using Neighbours = std::vector<std::size_t>;

Neighbours ByPlainLoop(const std::vector<Position>& positions, std::size_t i) {
  Neighbours neighbours;
  for (std::size_t j = 0; j < positions.size(); ++j) {
    const auto [x, y, z] = positions[j];
    const Position gap{x - positions[i][0], y - positions[i][1], z - positions[i][2]};
    if (gap[0] * gap[0] + gap[1] * gap[1] + gap[2] * gap[2] < 1 && j != i) neighbours.push_back(j);
  }
  return neighbours;
}

std::size_t CountOf(const Pairs& pairs) { return Download<std::size_t>(pairs.count)[0]; }

// The neighbours of the first `particles`, in order.
std::vector<Neighbours> NeighboursIn(const Pairs& pairs, std::size_t particles) {
  const auto first = Download<std::size_t>(pairs.first);
  const auto second = Download<std::size_t>(pairs.second);
  std::vector<Neighbours> neighbours(particles);
  for (std::size_t k = 0, count = CountOf(pairs); k < count; ++k) {
    if (first[k] < particles) neighbours[first[k]].push_back(second[k]);
    if (second[k] < particles) neighbours[second[k]].push_back(first[k]);
  }
  for (Neighbours& each : neighbours) std::ranges::sort(each);
  return neighbours;
}

bool Run(Device device, std::size_t particles) {
  if (particles < 2) throw Error("the number of particles must be 2 or more");
  const auto side = static_cast<std::int64_t>(std::ceil(std::cbrt(particles)));
  std::vector<Position> positions = MakePositions(particles, side);

  Pipeline pipeline(device);
  const Tensor x = pipeline.Upload(positions.data(), {{particles, 3}, kFloat32});
  const Pairs candidates = AddCandidates(pipeline, AddCellList(pipeline, x, side));
  const Pairs pairs = AddClosePairs(pipeline, x, candidates);

  const Stream stream(device);
  const Graph graph(stream, std::cref(pipeline));
  double seconds = INFINITY;
  for (int run = 0; run < 2; ++run)
    seconds = std::min(seconds, stream.Time([&](const Handle&) { graph.Launch(stream); }));
  stream.Synchronize();
  if (CountOf(candidates) > candidates.first.numel() || CountOf(pairs) > pairs.first.numel())
    throw Error("the particles are too crowded for kCandidatesEach or kPairsEach");

  // The plain loop reads every position for each particle, so it checks only some.
  const std::size_t checked = std::min<std::size_t>(particles, 1000);
  const std::vector<Neighbours> found = NeighboursIn(pairs, checked);
  std::size_t same = 0;
  for (std::size_t i = 0; i < checked; ++i) same += found[i] == ByPlainLoop(positions, i) ? 1 : 0;

  PrintDevice(device);
  std::printf("%zu particles in %ld^3 cells: %zu candidates, of which %zu pairs are neighbours\n",
              particles, side, CountOf(candidates), CountOf(pairs));
  std::printf("%zu of %zu particles have the neighbours that a plain loop finds\n", same, checked);
  std::printf("time: %.0f us, the better of 2 launches\n", seconds * 1e6);
  return same == checked;
}

}  // namespace

int main(int argc, char** argv) {
  const std::size_t particles = argc > 2 ? std::strtoul(argv[2], nullptr, 10) : 1'000'000;
  return Main(argc, argv, [&](Device device) { return Run(device, particles); });
}
