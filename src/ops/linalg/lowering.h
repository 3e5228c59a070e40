#pragma once

// Lowers the solvers and factorisations. Each operator describes itself as a `Program` for a
// library, and most also as a `SmallBatch`, for matrices up to 32 × 32. Both take the pointers of
// the operator's tensors in the order of its parameters, except that the one at `kSwapped` changes
// places with the next.

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>

#include "base/cholesky.h"
#include "base/eig.h"
#include "base/lstsq.h"
#include "base/qr.h"
#include "base/solve.h"
#include "base/svd.h"
#include "core/dispatch/context.h"
#include "infini/ops/registry.h"
#include "ops/linalg/engine.h"
#include "ops/linalg/interpreter.h"
#include "ops/linalg/programs.h"
#include "ops/linalg/small_batch.h"

namespace infini::ops::inline triops_abi::lowering {
namespace linalg_ops {

using base::IsSmall;
using base::Program;
using base::SmallBatch;
using math::small::System;

// Whether `Key` is an operator whose small matrices go through Jacobi's method.
template <class Key>
inline constexpr bool kIsSpectral =
    std::is_same_v<Key, linalg::Eigh> || std::is_same_v<Key, linalg::Svd>;

struct Solve : linalg::Solve {
  using linalg::Solve::Solve;
  static bool UsesSmallMatrices(const Tensor& a, const Tensor& /*b*/, bool /*left*/,
                                const Tensor& out) {
    return IsSmall(a) && out.numel() > 0;
  }
  SmallBatch MakeBatch() const {
    return SmallBatch::Solve(System::kGeneral, a_, b_, false, left_, out_);
  }
  Program MakeProgram() const { return base::SolveProgram(a_, b_, out_, left_); }
};

struct SolveTriangular : linalg::SolveTriangular {
  using linalg::SolveTriangular::SolveTriangular;
  static bool UsesSmallMatrices(const Tensor& input, const Tensor& b, const auto&... /*rest*/) {
    return IsSmall(input) && b.numel() > 0;
  }
  SmallBatch MakeBatch() const {
    return SmallBatch::Solve(unitriangular_ ? System::kUnitTriangle : System::kTriangle, input_, b_,
                             upper_, left_, out_);
  }
  Program MakeProgram() const {
    return base::SolveTriangularProgram(input_, b_, out_, upper_, left_, unitriangular_);
  }
};

struct Inv : linalg::Inv {
  using linalg::Inv::Inv;
  SmallBatch MakeBatch() const { return SmallBatch::Invert(System::kGeneral, a_, false, out_); }
  Program MakeProgram() const { return base::InvProgram(a_, out_); }
};

struct Cholesky : linalg::Cholesky {
  using linalg::Cholesky::Cholesky;
  SmallBatch MakeBatch() const { return SmallBatch::Cholesky(input_, upper_, out_); }
  Program MakeProgram() const { return base::CholeskyProgram(input_, out_, upper_); }
};

struct CholeskySolve : ops::CholeskySolve {
  using ops::CholeskySolve::CholeskySolve;
  static constexpr std::size_t kSwapped = 0;
  static bool UsesSmallMatrices(const Tensor& input, const Tensor& input2,
                                const auto&... /*rest*/) {
    return IsSmall(input2) && input.numel() > 0;
  }
  SmallBatch MakeBatch() const {
    return SmallBatch::Solve(System::kCholeskyFactor, input2_, input_, upper_, true, out_);
  }
  Program MakeProgram() const { return base::CholeskySolveProgram(input2_, input_, out_, upper_); }
};

struct CholeskyInverse : ops::CholeskyInverse {
  using ops::CholeskyInverse::CholeskyInverse;
  SmallBatch MakeBatch() const {
    return SmallBatch::Invert(System::kCholeskyFactor, input_, upper_, out_);
  }
  Program MakeProgram() const { return base::CholeskyInverseProgram(input_, out_, upper_); }
};

struct Qr : linalg::Qr {
  using linalg::Qr::Qr;
  static constexpr std::size_t kSwapped = 1;
  SmallBatch MakeBatch() const { return SmallBatch::Qr(a_, r_, q_); }
  Program MakeProgram() const { return base::QrProgram(a_, r_, q_); }
};

struct Geqrf : ops::Geqrf {
  using ops::Geqrf::Geqrf;
  SmallBatch MakeBatch() const { return SmallBatch::Geqrf(input_, a_, tau_); }
  Program MakeProgram() const { return base::GeqrfProgram(input_, a_, tau_); }
};

struct Lstsq : linalg::Lstsq {
  using linalg::Lstsq::Lstsq;
  Program MakeProgram() const {
    return base::LstsqProgram(input_, b_, solution_, residuals_, rank_, singular_values_,
                              {driver_, has_driver_, rcond_, has_rcond_});
  }
};

struct Eigh : linalg::Eigh {
  using linalg::Eigh::Eigh;
  SmallBatch MakeBatch() const { return SmallBatch::Eigh(input_, upper_, eigvals_, eigvecs_); }
  Program MakeProgram() const { return base::EighProgram(input_, eigvals_, eigvecs_, upper_); }
};

struct Eig : linalg::Eig {
  using linalg::Eig::Eig;
  Program MakeProgram() const { return base::EigProgram(input_, eigenvalues_, eigenvectors_); }
};

template <SolverEngine Solver>
struct Svd : linalg::Svd {
  using linalg::Svd::Svd;
  SmallBatch MakeBatch() const { return SmallBatch::Svd(a_, u_, s_, vh_); }
  Program MakeProgram() const {
    return base::SvdProgram(
        a_, u_, s_, vh_, driver_ == Driver::kGesvd ? base::Routine::kGesvd : Solver::FastestSvd());
  }
};

inline bool HasElements(const Tensor& tensor) { return tensor.numel() > 0; }
bool HasElements(const auto& /*attribute*/) { return false; }

template <class Op, std::size_t kCount, class... Arguments>
std::array<void*, kCount> PointersOf(const Arguments&... arguments) {
  std::array<void*, kCount> pointers{};
  std::size_t count = 0;
  const auto add = [&]<class T>(const T& argument) {
    if constexpr (std::is_same_v<T, Tensor>) pointers[count++] = argument.data();
  };
  (add(arguments), ...);
  if constexpr (requires { Op::kSwapped; })
    std::swap(pointers[Op::kSwapped], pointers[Op::kSwapped + 1]);
  return pointers;
}

// The two concrete operators of an `Op`: on `SmallMatrices`, and on `Solver`. `Call` is there to
// deduce the signature.
template <class Engines, class Op, class Call = decltype(&Op::operator())>
class SmallOp;
template <class Engines, class Op, class Call = decltype(&Op::operator())>
class LibraryOp;

template <class Engines, class Op, class Key, class... Rest>
class SmallOp<Engines, Op, void (Key::*)(const Tensor&, Rest...) const> final : public Op {
 public:
  using Op::Op;

  static bool Serves(const Tensor& first, Rest... rest) {
    if constexpr (requires { Op::UsesSmallMatrices(first, rest...); }) {
      return Op::UsesSmallMatrices(first, rest...);
    } else {
      if (!IsSmall(first)) return false;
      const std::size_t order = std::min(first.size(-1), first.size(-2));
      const std::size_t count = first.numel() / (first.size(-1) * first.size(-2));
      return !kIsSpectral<Key> || Engines::SmallMatrices::PrefersJacobi(order, count);
    }
  }

  void operator()(const Tensor& first, Rest... rest) const override {
    engine_.Run({Key::kName, first.device(), Key::handle()},
                PointersOf<Op, core::kMaxOperands>(first, rest...));
  }

 private:
  typename Engines::SmallMatrices engine_{Op::MakeBatch()};
};

template <class Engines, class Op, class Key, class... Rest>
class LibraryOp<Engines, Op, void (Key::*)(const Tensor&, Rest...) const> final : public Op {
 public:
  LibraryOp(const Tensor& first, Rest... rest)
      : Op(first, rest...),
        // However many empty matrices there are, they need no steps and no workspace.
        program_((HasElements(first) || ... || HasElements(rest)) ? Op::MakeProgram()
                                                                  : Program(Key::kName),
                 first.device()) {
    if constexpr (kMayUseJacobi) {
      if (IsSmall(first)) jacobi_.emplace(Op::MakeBatch());
    }
  }

  std::size_t workspace_size_in_bytes() const override {
    return program_.workspace_size_in_bytes();
  }

  void operator()(const Tensor& first, Rest... rest) const override {
    if constexpr (kMayUseJacobi) {
      if (jacobi_ && jacobi_->batch.HasGraded(first.data())) {
        return jacobi_->engine.Run({Key::kName, first.device(), Key::handle()},
                                   PointersOf<Op, core::kMaxOperands>(first, rest...));
      }
    }
    program_.Run(Key::handle(), PointersOf<Op, 1 + sizeof...(Rest)>(first, rest...));
  }

 private:
  // The host gives some small matrices to LAPACK for speed. That would lose the small values of a
  // graded matrix, so each call looks for one, and then runs Jacobi's method after all.
  static constexpr bool kMayUseJacobi = Engines::kIsHost && kIsSpectral<Key>;
  struct Jacobi {
    explicit Jacobi(const SmallBatch& batch) : batch(batch), engine(batch) {}

    SmallBatch batch;
    typename Engines::SmallMatrices engine;
  };

  Interpreter<Engines> program_;
  std::optional<Jacobi> jacobi_;
};

template <class Engines, class Op, class Key, class Call>
void Add(Registry& registry, Device::Type type, Call Key::* /*call*/) {
  if constexpr (requires(const Op& op) { op.MakeBatch(); }) {
    registry.AddEither<Key, SmallOp<Engines, Op>, LibraryOp<Engines, Op>>(type);
  } else {
    registry.Add<Key, LibraryOp<Engines, Op>>(type);
  }
}

template <class Engines, class... Op>
void AddEach(Registry& registry, Device::Type type) {
  (Add<Engines, Op>(registry, type, &Op::operator()), ...);
}

}  // namespace linalg_ops

template <class Engines>
void AddLinalg(Registry& registry, Device::Type type) {
  linalg_ops::AddEach<Engines, linalg_ops::Solve, linalg_ops::SolveTriangular, linalg_ops::Inv,
                      linalg_ops::Cholesky, linalg_ops::CholeskySolve, linalg_ops::CholeskyInverse,
                      linalg_ops::Qr, linalg_ops::Geqrf, linalg_ops::Lstsq, linalg_ops::Eigh,
                      linalg_ops::Eig, linalg_ops::Svd<typename Engines::Solver>>(registry, type);
}

}  // namespace infini::ops::inline triops_abi::lowering
