#pragma once

// What the algorithms for small matrices are asked to do. See README.md.

#include <cstdint>
#include <limits>
#include <type_traits>

#include "math/exponents.h"

namespace infini::ops::inline triops_abi::math::small {

inline constexpr int kMaxOrder = 32;

enum class Algorithm : std::uint8_t { kSolve, kCholesky, kQr, kEigh, kSvd };

// The matrix of a system. A triangle or a factor is the lower one, and the rest is not read.
enum class System : std::uint8_t { kGeneral, kTriangle, kUnitTriangle, kCholeskyFactor };

// What a QR factorisation leaves: LAPACK's reflectors with R above them, R, or R and Q.
enum class QrForm : std::uint8_t { kPacked, kR, kQAndR };

struct Job {
  Algorithm algorithm;
  System system = System::kGeneral;
  bool inverts = false;  // The right-hand sides are those of the identity.
  QrForm form = QrForm::kQAndR;
  int lines = 0;    // The number of lines of the input.
  int length = 0;   // The elements in each line.
  int results = 0;  // The right-hand sides that a group solves for, or the columns of Q or U.
};

enum class Tile : std::uint8_t { kFirst, kSecond, kValues };

// The buffers through which an algorithm reads and writes a matrix. The input is in the first. The
// padding column of the second holds one value for each line, such as an eigenvalue.
template <class Real, int kOrder>
struct Tiles {
  // Odd, so that the lines begin in different banks or cache sets.
  static constexpr int kPitch = kOrder + 1;
  static constexpr int kSize = kOrder * kPitch;

  constexpr Real& First(int line, int i) const { return first[line * kPitch + i]; }
  constexpr Real& Second(int line, int i) const { return second[line * kPitch + i]; }
  constexpr Real& Value(int line) const { return Second(line, kOrder); }
  // The first tile with its upper triangle taken from the lower.
  constexpr Real& Mirrored(int line, int i) const {
    return first[i > line ? i * kPitch + line : line * kPitch + i];
  }

  constexpr Real* Start(Tile tile) const {
    return tile == Tile::kFirst ? first : second + (tile == Tile::kValues ? kOrder : 0);
  }

  Real* first;
  Real* second;
};

template <Algorithm kAlgorithm>
using AlgorithmConstant = std::integral_constant<Algorithm, kAlgorithm>;

template <class Visitor>
void VisitAlgorithm(Algorithm algorithm, const Visitor& visitor) {
  switch (algorithm) {
    case Algorithm::kSolve:
      return visitor(AlgorithmConstant<Algorithm::kSolve>{});
    case Algorithm::kCholesky:
      return visitor(AlgorithmConstant<Algorithm::kCholesky>{});
    case Algorithm::kQr:
      return visitor(AlgorithmConstant<Algorithm::kQr>{});
    case Algorithm::kEigh:
      return visitor(AlgorithmConstant<Algorithm::kEigh>{});
    case Algorithm::kSvd:
      return visitor(AlgorithmConstant<Algorithm::kSvd>{});
  }
}

}  // namespace infini::ops::inline triops_abi::math::small
