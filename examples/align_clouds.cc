// Aligns many pairs of point clouds at once, as a graph, by Kabsch's method: the rotation that best
// takes one cloud to the other is U Vh, from the SVD of their 3 × 3 covariance. It runs on the best
// device there is, or on the one that its argument names.

#include <infini/ops.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <numbers>
#include <random>
#include <vector>

#include "example.h"

using namespace infini::ops;
using namespace example;

namespace {

using enum DataType;

constexpr std::size_t kClouds = 256;
constexpr std::size_t kPoints = 16;

// Points are rows, so a cloud moves to `cloud` R + shift.
Tensor AddRotations(Program& p, const Tensor& from, const Tensor& to) {
  const auto centred = [&](const Tensor& clouds) {
    return New<Sub>(p, clouds, New<Mean>(p, clouds, 1, /*keepdim=*/true));
  };
  const Tensor covariances = New<Bmm>(p, centred(from).Transpose(1, 2), centred(to));
  const auto [u, s, vh] = New<linalg::Svd>(p, covariances);

  // For a flat cloud, U Vh may be a reflection. Replacing the third column of U and the third row
  // of Vh by the cross product of the other two makes it a rotation.
  Append<Cross>(p, u.Select(2, 0), u.Select(2, 1), 1, u.Select(2, 2));
  Append<Cross>(p, vh.Select(1, 0), vh.Select(1, 1), 1, vh.Select(1, 2));
  return New<Bmm>(p, u, vh);
}

double Degrees(std::size_t cloud) { return static_cast<double>(10 + 25 * cloud % 160); }

// One element of the true rotation of `cloud`, which is about the axis (1, 1, 1).
double Rotation(std::size_t cloud, std::size_t row, std::size_t column) {
  const double third = 2 * std::numbers::pi / 3;
  const double angle = Degrees(cloud) * std::numbers::pi / 180;
  return (1 + 2 * std::cos(angle + third * static_cast<double>(3 + row - column))) / 3;
}

// Every second cloud is flat.
std::vector<float> MakeClouds() {
  std::mt19937 random(0);
  std::vector<float> points(kClouds * kPoints * 3);
  for (std::size_t i = 0; i < points.size(); ++i) {
    const bool is_flat = i / (kPoints * 3) % 2 == 1 && i % 3 == 2;
    points[i] = is_flat ? 0 : static_cast<float>(random() >> 8) * 0x1p-24F;
  }
  return points;
}

std::vector<float> Moved(const std::vector<float>& points) {
  constexpr std::array kShift{1.0, -2.0, 0.5};
  std::vector<float> moved(points.size());
  for (std::size_t i = 0; i < points.size(); ++i) {
    double sum = kShift[i % 3];
    for (std::size_t row = 0; row < 3; ++row)
      sum += points[i - i % 3 + row] * Rotation(i / (kPoints * 3), row, i % 3);
    moved[i] = static_cast<float>(sum);
  }
  return moved;
}

bool Run(Device device) {
  const std::vector<float> points = MakeClouds();
  const OwnedTensor from = OwnedTensor::From(points, device).Reshape({kClouds, kPoints, 3});
  const OwnedTensor to = OwnedTensor::From(Moved(points), device).Reshape(from.shape());
  Program program(device);
  const Tensor rotations = AddRotations(program, from, to);

  const Stream stream(device);
  double seconds = INFINITY;
  for (int run = 0; run < 3; ++run)
    seconds = std::min(seconds, stream.Time([&](const Handle&) { program.Launch(stream); }));
  stream.Synchronize();

  const std::vector<float> found = ToVector<float>(rotations);
  std::size_t right = 0;
  for (std::size_t cloud = 0; cloud < kClouds; ++cloud) {
    double error = 0;
    for (std::size_t i = 0; i < 9; ++i)
      error += std::abs(found[9 * cloud + i] - Rotation(cloud, i / 3, i % 3));
    right += error < 1e-4 ? 1 : 0;
  }

  PrintDevice(device);
  std::printf("%zu pairs of clouds of %zu points; the first are turned by:\n ", kClouds, kPoints);
  for (std::size_t cloud = 0; cloud < 6; ++cloud) {
    const float trace = found[9 * cloud] + found[9 * cloud + 4] + found[9 * cloud + 8];
    std::printf(" %.1f", std::acos((trace - 1) / 2) * 180 / std::numbers::pi);
  }
  std::printf(" degrees\n%zu rotations are the true ones, within 0.0001\n", right);
  std::printf("time: %.0f us, the best of 3 runs\n", seconds * 1e6);
  return right == kClouds;
}

}  // namespace

int main(int argc, char** argv) { return Main(argc, argv, Run); }
