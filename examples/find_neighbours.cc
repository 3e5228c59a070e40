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
#include <random>
#include <vector>

#include "example.h"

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

Tensor Integers(Program& p, const std::vector<std::int64_t>& values) {
  return p.Keep(OwnedTensor::From(values, p.device()));
}

CellList AddCellList(Program& p, const Tensor& positions, std::int64_t side) {
  const std::size_t particles = positions.size(0);
  // Cells are numbered with a spare layer, so that the neighbours beyond an edge are empty.
  const std::int64_t row = side + 1;
  const std::int64_t plane = row * row;
  const Tensor coordinates = p.Allocate(positions.shape(), kInt64);
  Append<Copy>(p, positions, coordinates);
  const Tensor cells = New<Sum>(p, New<Mul>(p, coordinates, Integers(p, {plane, row, 1})), 1);
  const auto [sorted, order] = New<Sort>(p, cells);

  // The cells of a row have consecutive numbers, so their particles are consecutive too.
  const Tensor middles =
      New<Add>(p, sorted.Unsqueeze(1), Integers(p, {0, row, plane - row, plane, plane + row}));
  const Tensor begins = New<Searchsorted>(p, sorted, New<Sub>(p, middles, 1));
  const Tensor ends = New<Searchsorted>(p, sorted, New<Add>(p, middles, 2));
  // In its own row, a particle looks only at those after it.
  Append<Arange>(p, 1, particles + 1, begins.Select(1, 0));
  return {order, begins, ends};
}

// Lays the ranges of the cell list end to end, and finds the range in which each slot lies.
Pairs AddCandidates(Program& p, const CellList& list) {
  const std::size_t particles = list.order.numel();
  const Tensor lengths = New<Sub>(p, list.ends, list.begins).Reshape({Tensor::kRest});
  const Tensor totals = New<Cumsum>(p, lengths, 0);
  const Tensor slots = New<Arange>(p, particles * kCandidatesEach);
  // Spare slots fall to the last range, and are clamped to the last particle.
  const Tensor ranges = New<Bucketize>(p, slots, totals.Slice(0, 0, -1), false, /*right=*/true);
  const Tensor shifts = New<Sub>(p, list.ends.Reshape(totals.shape()), totals);
  const Tensor partners = New<Take>(p, shifts, ranges);
  Append<Add>(p, partners, slots, partners);
  Append<ClampMax>(p, partners, particles - 1, partners);
  const Tensor owners = list.order.Unsqueeze(1).Expand({particles, kRows});
  return {New<Take>(p, owners, ranges), New<Take>(p, list.order, partners), totals.Select(0, -1)};
}

Pairs AddClosePairs(Program& p, const Tensor& positions, const Pairs& candidates) {
  const Tensor gaps = New<IndexSelect>(p, positions, candidates.first, 0);
  Append<Sub>(p, gaps, New<IndexSelect>(p, positions, candidates.second, 0), gaps);
  Append<Mul>(p, gaps, gaps, gaps);
  const Tensor is_real = New<Lt>(p, New<Arange>(p, gaps.size(0)), candidates.count);
  const Tensor is_close = New<LogicalAnd>(p, is_real, New<Lt>(p, New<Sum>(p, gaps, 1), 1));

  const Tensor::Shape room{positions.size(0) * kPairsEach};
  Pairs pairs{p.Allocate(room, kInt64), p.Allocate(room, kInt64), p.Allocate({}, kInt64)};
  Append<MaskedSelect>(p, candidates.first, is_close, pairs.first, pairs.count);
  Append<MaskedSelect>(p, candidates.second, is_close, pairs.second, pairs.count);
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

std::size_t CountOf(const Pairs& pairs) { return ToVector<std::size_t>(pairs.count)[0]; }

// The neighbours of the first `particles`, in order.
std::vector<Neighbours> NeighboursIn(const Pairs& pairs, std::size_t particles) {
  const auto first = ToVector<std::size_t>(pairs.first);
  const auto second = ToVector<std::size_t>(pairs.second);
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
  const std::vector<Position> positions = MakePositions(particles, side);

  const OwnedTensor x =
      OwnedTensor::From(Tensor(positions.data(), {particles, 3}, kFloat32), device);
  Program program(device);
  const Pairs candidates = AddCandidates(program, AddCellList(program, x, side));
  const Pairs pairs = AddClosePairs(program, x, candidates);

  const Stream stream(device);
  double seconds = INFINITY;
  for (int run = 0; run < 3; ++run)
    seconds = std::min(seconds, stream.Time([&](const Handle&) { program.Launch(stream); }));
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
  std::printf("time: %.0f us, the best of 3 launches\n", seconds * 1e6);
  return same == checked;
}

}  // namespace

int main(int argc, char** argv) {
  const std::size_t particles = argc > 2 ? std::strtoul(argv[2], nullptr, 10) : 1'000'000;
  return Main(argc, argv, [&](Device device) { return Run(device, particles); });
}
